import json
import random

import polars as pl
import pytest

from alsolike.data.event_table import read_event_table, read_item_table
from alsolike.data.events import ReadOptions
from alsolike.errors import DataError
from alsolike.progress import Progress
from alsolike.service import importing
from alsolike.service.exporting import export_lines
from alsolike.service.importing import Destination, Imported, Importer
from alsolike.store.events import View
from tests.helpers import change, line, named, stored, write_lines


def load(store, source, name="shop", progress=None, items=False, only_once=False, **destination):
    imported, progress, options = Imported(), progress or Progress(), ReadOptions(default_event="buy")
    to = Destination(store.datasets.ensure(name).id, **destination)
    importer = Importer(store, to, imported, progress, only_once=only_once)
    if items:
        importer.load_items(read_item_table(source, options, imported.read, progress))
    else:
        importer.load(
            read_event_table(source, options, ["buy"] if to.follows_harness else None, imported.read, progress)
        )
    return imported


def random_lines(seed):
    rng = random.Random(seed)

    def one(number):
        time = rng.choice([None, "2026-01-01T00:00:00Z", f"2026-01-0{rng.randint(1, 9)}T10:00:00.123+0100"])
        more = rng.choice([{}, {}, {"eventId": f"e{number}"}, {"prId": "p", "creationTime": "2026-02-01T00:00:00Z"}])
        if rng.random() < 0.3:
            name, kind = rng.choice(["$set", "$set", "$unset", "$delete"]), rng.choice(["item", "item", "user", "shop"])
            return line(
                name, rng.choice("ab"), None, time, entityType=kind, properties={rng.choice("xy"): number}, **more
            )
        properties = rng.choice([{}, {}, {"a.b": [1, {"é\n": None}], "": 1.5}])
        return line(
            rng.choice(["buy", "view"]), rng.choice("uv"), rng.choice("ab"), time, properties=properties, **more
        )

    return [
        *map(one, range(120)),
        line("login", "u"),
        line("view", "u", "t", targetEntityType="tag", entityType="shop"),
    ]


@pytest.mark.parametrize("seed", range(4))
def test_again_adds_nothing_and_an_export_rebuilds_all(store, tmp_path, seed):
    lines = random_lines(seed)
    path = write_lines(tmp_path / "part-00000", lines)
    assert load(store, path).stored == len(lines) == len(first := stored(store))
    again = load(store, path)
    assert (again.stored, again.already_stored, stored(store)) == (0, len(lines), first)
    assert sorted(json.dumps(each["properties"]) for each in lines if each.get("properties")) == sorted(
        json.dumps(json.loads(event.properties)) for event in first if event.properties
    )

    (tmp_path / "export").write_bytes(b"".join(export_lines(store, View(1))))
    assert load(store, tmp_path / "export").stored == 0
    load(store, tmp_path / "export", "copy")
    assert (stored(store, 2), sorted(store.changes.states(2))) == (first, sorted(store.changes.states(1)))


def test_an_interrupted_import_resumes(store, monkeypatch):
    monkeypatch.setattr(importing, "_EVENTS_AT_ONCE", 10)
    table = pl.DataFrame({"user": [f"u{number % 7}" for number in range(95)], "item": "a"})

    class Interrupting(Progress):
        def advance(self, amount):
            if store.events.count(1) >= 30:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        load(store, table, progress=Interrupting())
    assert (load(store, table).stored, store.events.count(1)) == (65, 95)


@pytest.mark.parametrize("only_once", [False, True])
@pytest.mark.parametrize("time", [None, "2026-01-01"])
def test_a_file_that_has_grown_adds_its_new_rows(store, time, only_once):
    table = pl.DataFrame({"user": "u", "item": ["a", "a", "b", "a", "a"], "time": time})
    parts = (table[:2], table[:4], table[:2], table, table)
    assert [load(store, part, only_once=only_once).stored for part in parts] == [2, 2, 0, 1, 0]


def test_a_folder_with_one_more_file_adds_that_file(store, tmp_path):
    (folder := tmp_path / "days").mkdir()
    for name, rows in (("2.csv", "u,a\nu,b\n"), ("3.csv", "u,b\n"), ("1.csv", "v,a\nu,a\n")):
        (folder / name).write_text(f"user,item\n{rows}")
        assert load(store, folder).stored == rows.count("\n")


def test_what_was_erased_stays_so_if_rows_count_only_once(store):
    table = pl.DataFrame({"user": ["u", "v", "w"], "item": "a"})
    load(store, table[:2], only_once=True)
    store.events.erase(1, "u", 2**50, any_type=True)
    load(store, table, only_once=True)
    assert [event.entity for event in stored(store)] == ["v", "w"]


def test_the_newest_table_of_items_wins(store):
    def properties_after(stock, **options):
        load(store, pl.DataFrame({"item": ["a"], "stock": [stock]}, {"item": str, "stock": str}), items=True, **options)
        return store.changes.states(1)[0].decoded()

    assert [properties_after(stock, only_once=True).get("stock") for stock in ("yes", "no", "yes")] == [
        "yes",
        "no",
        "yes",
    ]
    store.changes.add(1, [change("$set", "a", 2**42, stock="posted", other=1)])
    assert properties_after("yes", only_once=True) == {"stock": "posted", "other": 1}
    assert properties_after(None) == {"other": 1}


def test_bad_lines_are_skipped_and_reported_by_number(store, tmp_path):
    lines = [line("buy", "u", "a"), line("buy", "u"), line("$drop", "u"), line("buy", "u" * 1001, "a")]
    path = write_lines(
        tmp_path / "lines", [*lines, line("view", "u", "a", properties=[1]), line("$set", "u", entityType="user")]
    )
    path.write_text(path.read_text() + "{oops\n")
    imported = load(store, path, follows_harness=True)
    assert (imported.stored, imported.read.left_out.total()) == (1, 6)
    assert [example.split(", ")[1].partition(":")[0] for example in imported.read.examples] == [
        f"line {n}" for n in (2, 3, 4, 5, 6)
    ]


def test_a_users_delete_erases_what_came_before_it(store, tmp_path):
    store.events.add(store.datasets.ensure("shop").id, [named("u", "old", 1), named("u", "after the line", 2**41)])
    erase = line("$delete", "u", None, "2026-01-01T00:00:00Z", entityType="user")
    path = write_lines(tmp_path / "lines", [line("buy", "u", "a"), line("buy", "v", "a"), erase, line("buy", "u", "b")])
    for _ in range(2):
        load(store, path, follows_harness=True)
        assert sorted((each.entity, each.target) for each in stored(store)) == [
            ("u", "after the line"),
            ("u", "b"),
            ("v", "a"),
        ]


def test_events_older_than_the_ttl_are_counted(store):
    table = pl.DataFrame({"user": "u", "item": ["a", "b"], "time": ["2001-01-01", None]})
    imported = load(store, table, ttl=10**9, retention=10**9)
    assert (imported.too_old, [event.target for event in stored(store)]) == (1, ["b"])


def test_nothing_is_stored_from_a_file_with_ambiguous_dates(store):
    with pytest.raises(DataError, match="day or the month"):
        load(store, pl.DataFrame({"user": "u", "item": "a", "time": ["03-04-2026 10:00"]}))
    assert stored(store) == []


def test_a_table_of_items_becomes_sets(store, tmp_path):
    (path := tmp_path / "items.csv").write_text(
        "item;tags;price;from\na;x|y;1.300;25/04/2026\nb;x;2,5;03/04/2026\nc;;;\n"
    )
    assert [load(store, path, items=True).stored for _ in range(2)] == [3, 0]
    assert {state.item: state.decoded() for state in store.changes.states(1)} == {
        "a": {"tags": ["x", "y"], "price": 1300, "from": "2026-04-25T00:00:00.000Z"},
        "b": {"tags": "x", "price": 2.5, "from": "2026-04-03T00:00:00.000Z"},
        "c": {},
    }
