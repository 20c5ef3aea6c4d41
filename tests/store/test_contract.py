"""What the store promises, on every database."""

import threading

import polars as pl
import pytest

from alsolike.data.event_json import Event
from alsolike.errors import StoreError
from alsolike.service.home import Home
from alsolike.store.events import View
from alsolike.store.jobs import Job
from alsolike.store.lookups import Filter
from alsolike.store.models import ModelRow
from tests.helpers import change, named, stored


def history(store, user, view=View(1), limit=100):  # noqa: B008
    nobody, text, again = store.events.histories(view, [None, user, user], limit)
    assert (nobody, again) == (b"", text)
    cells = [cell.decode() for cell in text.split(b"\xff")[:-1]]
    count = len(cells) // 3
    return list(zip(cells[:count], cells[count:-count], map(int, cells[-count:]), strict=True))


def test_a_history_is_newest_first_and_keeps_repeats(store):
    store.events.add(
        1, [named("ana", "b", 1), named("ana", "c", -5, "view"), named("ana", "b", 1), named("bo", "x", 9)]
    )
    store.events.add(1, [named("ana", "a", 1), named("ana", "d", 7)])
    store.events.add(2, [named("ana", "other dataset", 8)])
    assert history(store, "ana") == [
        ("buy", "d", 7),
        ("buy", "a", 1),
        ("buy", "b", 1),
        ("buy", "b", 1),
        ("view", "c", -5),
    ]
    assert history(store, "ana", limit=2) == [("buy", "d", 7), ("buy", "a", 1)]
    assert history(store, "ana", View(1, after=1)) == [("buy", "d", 7)]
    assert history(store, "Ana") == history(store, "ana ") == []


def test_an_id_is_stored_once(store):
    assert store.events.add(1, [named("ana", "a", 1, id="e-1"), named("ana", "a", 2, id="e-1")]) == 1
    assert store.events.add(1, [named("ana", "a", 1, id="e-1"), named("ana", "a", 1, id="e-2")]) == 1
    assert store.events.add(2, [named("ana", "a", 1, id="e-1")]) == 1


def test_predictionio_sees_only_users_and_items(store):
    others = [Event("buy", "shop", "ana", "item", "a", 1), Event("buy", "user", "ana", "tag", "b", 1)]
    store.events.add(1, [*others, Event("login", "user", "ana", None, None, 1), named("ana", "c", 1)])
    assert [target for _, target, _ in history(store, "ana")] == ["a", "b", "c"]
    assert history(store, "ana", View(1, users_and_items_only=True)) == [("buy", "c", 1)]


@pytest.mark.parametrize("text", ["007", "1e5", "a\0b", "ÿ\n'\"", "😀", " ", "%_"])
def test_any_text_comes_back_as_it_was(store, text):
    event = Event(text, text, text, text, text, 5, text, '{"a":1}', text, 6)
    store.events.add(1, [event])
    (span,) = store.events.spans(1, 10)
    assert stored(store) == [store.lookups.get(1, text)] == [event]
    assert store.events.table(View(1), span).rows() == [(text, text, text, 5)]
    assert history(store, text) == [(text, text, 5)]


def test_spans_cover_every_event_once_and_cut_no_user(store):
    events = [named(f"u{number % 37}", "a", number) for number in range(500)]
    store.events.add(1, events)
    store.events.add(2, events[:50])
    tables = [store.events.table(View(1), span) for span in store.events.spans(1, 40)]
    assert len(tables) > 5
    assert sorted(pl.concat(tables)["time"]) == list(range(500))
    assert sum(table["entity"].n_unique() for table in tables) == 37
    assert store.events.table(View(1, after=999), next(store.events.spans(1, 40))).shape == (0, 4)


def test_a_load_adds_only_what_is_missing(store):
    table = pl.DataFrame({"entity": "ana", "time": range(700), "name": "buy", "target": "a", "repeat": 0})
    assert store.events.load(1, table[:600]) == (600, [])
    assert store.events.load(1, table, returns_new=True) == (100, [named("ana", "a", time) for time in range(600, 700)])


def test_a_transaction_is_whole_or_nothing(store):
    def write_and_fail():
        with store.writing():
            store.events.add(1, [named("ana", "a", 1)])
            store.changes.add(1, [change("$set", "a", 1, x=1)])
            store.database.run("INSERT INTO nowhere VALUES (1)")

    with pytest.raises(StoreError):
        write_and_fail()
    assert stored(store) == store.changes.states(1) == []


def test_writers_take_turns_and_readers_see_one_moment(store):
    def write(user):
        for time in range(50):
            store.events.add(1, [named(user, "a", time)])

    with store.reading():
        assert store.events.count(1) == 0
        threads = [threading.Thread(target=write, args=[user]) for user in "abcd"]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        assert store.events.count(1) == 0
    assert store.events.count(1) == 200


def test_changes_apply_by_time_and_then_by_arrival(store):
    def state():
        (only,) = store.changes.states(1)
        return only.exists, only.decoded()

    store.changes.add(
        1, [change("$set", "a", 5, x=1, y=1), change("$set", "a", 5, x=2), change("$set", "a", 1, y=0, z=0)]
    )
    assert state() == (True, {"x": 2, "y": 1, "z": 0})
    store.changes.add(1, [change("$delete", "a", 3)])
    assert state() == (True, {"x": 2, "y": 1})
    store.changes.add(1, [change("$unset", "a", 6, y=None), last := change("$delete", "a", 7, id="last")])
    assert state() == (False, {})
    assert store.lookups.remove(1, last.id)
    assert state() == (True, {"x": 2})


def test_states_since_a_revision(store):
    store.changes.add(1, [change("$set", "a", 1), change("$set", "b", 1)])
    revision = store.revisions().items
    store.changes.add(1, [change("$set", "b", 2), Event("$set", "user", "c", None, None, 1)])
    assert [state.item for state in store.changes.states(1, revision)] == ["b"]
    assert store.changes.states(1, store.revisions().items) == []


def test_an_event_without_an_id_can_be_found_and_removed(store):
    store.events.add(1, [named("ana", "a", 2), named("ana", "a", 2)])
    store.changes.add(1, [change("$set", "a", 1)])
    found = store.lookups.find(1, Filter(), 10)
    assert [event.name for event in found] == ["$set", "buy", "buy"]
    assert [store.lookups.get(1, event.id) for event in found] == found
    assert store.lookups.remove(1, found[1].id)
    assert store.lookups.find(1, Filter(target="a"), 10) == found[2:]
    assert store.lookups.get(1, "") is store.lookups.get(1, "_key_é") is store.lookups.get(2, found[2].id) is None


def test_a_dropped_dataset_takes_no_writes_and_is_swept(store):
    kept, dropped = (store.datasets.ensure(name).id for name in ("kept", "dropped"))
    for dataset in (kept, dropped):
        store.events.add(dataset, [named("ana", "a", 1)])
        store.changes.add(dataset, [change("$set", "a", 1)])
    store.datasets.drop(dropped)
    assert not store.datasets.note_write(dropped)
    assert store.datasets.ensure("dropped").id not in (kept, dropped)
    store.datasets.sweep()
    assert [len(stored(store, dataset)) + len(store.changes.states(dataset)) for dataset in (kept, dropped)] == [3, 0]


def test_only_the_newest_finished_jobs_stay(store):
    for number in range(14):
        store.jobs.add(Job(f"job {number}", 1, "train", "null", "queued", number))
    for number in range(1, 13):
        assert store.jobs.finish(f"job {number}", "successful", number)
    assert not store.jobs.finish("job 12", "failed", 20)
    assert [job.created for job in store.jobs.of_engine(1)] == [0, *range(3, 14)]


def test_a_model_takes_over_and_one_is_kept_to_go_back_to(store):
    models = [ModelRow(name, 1, "new", name, 0, 0) for name in "abc"]
    for model in [*models, models[1]]:
        if model.id not in {each.id for each in store.models.all()}:
            store.models.add(model, "{}")
        store.models.promote(model)
    assert {model.id: model.role for model in store.models.all()} == {"a": "retired", "b": "current", "c": "previous"}


def test_a_copy_is_a_whole_store(store, tmp_path):
    store.events.add(1, [named("ana", "a", 1)])
    (tmp_path / "copy").mkdir()
    store.database.copy_to(tmp_path / "copy/store.sqlite")
    with Home(tmp_path / "copy").open_store() as copy:
        copy.database.check()
        assert stored(copy) == stored(store) != []
