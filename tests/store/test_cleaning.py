import random

import polars as pl
import pytest
from msgspec.structs import astuple

from alsolike.config.engine import EventWindow
from alsolike.data.event_json import Event
from alsolike.progress import Progress
from alsolike.store import cleaning
from alsolike.store.changes import fold_of
from tests.helpers import change, named, stored

EVERYTHING = EventWindow(duration=60, compress_properties=True, remove_duplicates=True)


def clean(store, window=EVERYTHING, **options):
    return cleaning.Cleaner(store.database, 1, **options).clean(window, 100, Progress())


@pytest.mark.parametrize("seed", range(8))
def test_cleaning_matches_the_plain_rules(store, seed, monkeypatch):
    monkeypatch.setattr(cleaning, "_EVENTS_AT_ONCE", 20)
    monkeypatch.setattr(cleaning, "_ENTITIES_AT_ONCE", 3)
    rng, same = random.Random(seed), {'{"b":2,"a":1}': '{"a":1,"b":2}'}
    events = [
        Event(
            rng.choice(["buy", "view"]), rng.choice(["user", "shop"]), f"u{rng.randrange(9)}", "item", rng.choice("ab"),
            time, f"e{time}", rng.choice([None, None, *same, *same.values()]), rng.choice([None, None, "p"]),
        )
        for time in rng.sample(range(-50, 200), 200)
    ]  # fmt: skip
    changes = [
        change(
            rng.choice(["$set", "$set", "$unset", "$delete"]),
            f"i{rng.randrange(12)}",
            rng.randrange(20),
            **{rng.choice("xyz"): n},
        )
        for n in range(50)
    ]
    for dataset in (1, 2):
        store.events.add(dataset, events)
        store.changes.add(dataset, changes)
    before, other, states = stored(store), stored(store, 2), sorted(store.changes.states(1))

    predicted = clean(store, dry_run=True)
    assert stored(store) == before
    cleaned = clean(store)
    assert (cleaned.too_old, cleaned.duplicates, cleaned.folded_changes) == (
        predicted.too_old,
        predicted.duplicates,
        predicted.folded_changes,
    )

    recent = sorted((event for event in events if event.time > 40), key=lambda event: event.time)
    newest = {(*astuple(each)[:5], same.get(each.properties, each.properties), each.pr_id): each for each in recent}
    assert sorted(astuple(each) for each in stored(store) if not each.is_change) == sorted(
        map(astuple, newest.values())
    )
    assert len(before) - len(stored(store)) == cleaned.too_old + cleaned.duplicates + cleaned.folded_changes
    for state in states:
        (only,) = store.changes.of_entity(1, "item", state.item)
        assert (fold_of([only]).exists, fold_of([only]).properties) == (state.exists, state.decoded())
        assert only.time == max(each.time for each in changes if each.entity == state.item)
    assert sorted(store.changes.states(1)) == states

    once = stored(store)
    clean(store)
    assert (stored(store), stored(store, 2)) == (once, other)


def test_only_unsets_fold_into_one_unset_and_a_lone_change_keeps_its_id(store):
    store.changes.add(
        1, [change("$unset", "a", 1, x=1), change("$unset", "a", 2, y=1), change("$set", "b", 1, id="kept")]
    )
    clean(store)
    folded, lone = stored(store)
    assert (folded.name, folded.properties, lone.id) == ("$unset", '{"x":null,"y":null}', "kept")


def test_an_empty_window_does_nothing(store):
    store.events.add(1, [named("ana", "a", 1)] * 2)
    clean(store, EventWindow())
    assert len(stored(store)) == 2


def test_disk_space_comes_back(store, tmp_path):
    rows = pl.select(entity=(pl.int_range(100_000) // 10).cast(pl.String), time=pl.int_range(100_000) % 10 * 10 - 5)
    store.events.load(1, rows.with_columns(name=pl.lit("buy"), target=pl.lit("an item")).sort("entity"))
    store.database.scrub()

    def on_disk():
        return sum(file.stat().st_size for file in (tmp_path / "data").iterdir())

    before = on_disk()
    assert clean(store, EventWindow(duration=60)).too_old == 50_000
    assert on_disk() < 0.6 * before
