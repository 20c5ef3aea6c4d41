"""A live model answers as one that had known everything at its training."""

import random

import polars as pl
import pytest

import alsolike
from alsolike.config.query import Query, parse_query
from alsolike.data.item_states import ItemState, encode_properties
from alsolike.model.live import LiveModel, without_users
from tests.helpers import algorithm, ids, rule, scored
from tests.test_against_reference import ITEMS, random_query, random_world, train
from tests.worlds import club_items, clubs

NOW = 2**50


def packed(events):
    """(event, target, time) rows, as the store gives them."""
    columns = zip(*sorted(events, key=lambda row: (-row[2], row[:2])), strict=True)
    return b"".join(str(cell).encode() + b"\xff" for column in columns for cell in column)


def live_of(model, settings=None):
    return LiveModel(without_users(model.parts), settings or model.parts.algorithm)


def ask(live, query, events=()):
    query = parse_query(query, {}, None)
    return live.recommend(query, live.read(query, [packed(events if query.user else ())], NOW), [query.item])[0]


def state(item, properties):
    return ItemState(item, properties is not None, encode_properties(properties))


@pytest.mark.parametrize("seed", range(6))
def test_live_histories_and_items_match_a_new_training(seed, tmp_path):
    events, properties, settings = random_world(seed)
    # A ranking by a property waits for training, and events at one moment may be read in another order.
    settings["rankings"] = [{"type": "popular"}]
    events = [(*event[:3], event[3] + number) for number, event in enumerate(events)]
    rng, stale = random.Random(seed), random_world(seed + 100)[1]
    old = {item: rng.choice([properties, stale])[item] for item in ITEMS[10:] if rng.random() < 0.8}
    expected, live = train(events, properties, settings, tmp_path), live_of(train(events, old, settings, tmp_path))
    changed = [item for item in properties if old.get(item) != properties[item]]
    for source in (stale, properties):
        rng.shuffle(changed)
        for start in range(0, len(changed), 7):
            live.change_items([state(item, source[item]) for item in changed[start : start + 7]])
            ask(live, random_query(rng))  # so that plans and dates are cached, and must be dropped

    for _ in range(150):
        query = random_query(rng) | {"from": 0, "num": 200}
        found = ask(live, query, [event[1:] for event in events if event[0] == query.get("user")])
        assert dict(scored(found)) == pytest.approx(dict(scored(expected.recommend(query))), rel=1e-6), query


@pytest.mark.parametrize("scoring", ["classic", "learned"])
def test_a_batch_gives_what_the_saved_model_gives_each_user(scoring):
    events = clubs()
    model = alsolike.train(events, "buy", items=club_items(), scoring=scoring)
    assert model.report.scoring == scoring
    rows, live = events.with_columns(pl.col("time").dt.epoch("ms")), live_of(model)
    live.change_items([state("newcomer", {})])
    queries = [Query(user=f"u{number}", item=["i3", "newcomer", "unknown"][number % 3], num=10) for number in range(40)]
    queries.append(Query(user="stranger", item="i7", num=10))
    histories = [packed(rows.filter(user=query.user).drop("user").rows()) for query in queries]
    pages = live.recommend(queries[0], live.read(queries[0], histories, NOW), [query.item for query in queries])
    for query, found in zip(queries, pages, strict=True):
        assert scored(found) == scored(model.recommend(user=query.user, item=query.item, num=10))


def test_newcomers_come_last_by_id_and_can_be_banned(shop):
    live = live_of(shop)
    for item in ("z", "F", "m"):
        live.change_items([state(item, {"cat": ["new"]})])
    assert ids(ask(live, {})) == [*"ABCDEF", "m", "z"]
    history = [("buy", "m", 2), ("buy", "E", 1), ("buy", "nowhere", 1)]
    assert ids(ask(live, {"user": "u", "item": "z", "blacklistItems": ["A"]}, history)) == [*"BCDF"]
    results = ask(live, {"rules": [rule("cat", ["new"], 3)], "withRanks": True, "explain": True})
    assert (results[0].item, results[0].ranks, results[0].explanation.source) == ("F", {}, "boost")


def test_deleting_and_reviving(shop):
    live = live_of(shop)
    live.change_items([state("B", None), state("F", None), ItemState("G", None, None), ItemState("C", None, None)])
    assert ids(ask(live, {})) == [*"ACDE"]
    live.change_items([state("B", {}), state("F", {})])
    assert ids(ask(live, {"item": "A"})) == [*"BCDEF"]
    assert ids(ask(live, {"rules": [rule("cat", ["tea"], -1)]})) == ["A"]


def test_events_on_unknown_targets_use_up_a_classic_history(shop_events):
    live = live_of(alsolike.train(shop_events, config=algorithm(maxQueryEvents=2)))
    assert ask(live, {"user": "u"}, [("buy", "A", 1), ("buy", "x", 2)])[0].score > 0
    assert scored(ask(live, {"user": "u"}, [("buy", "A", 1), ("buy", "x", 2), ("buy", "y", 3)]))[0] == ("B", 0)


@pytest.mark.parametrize(
    ("written", "is_shown"),
    [
        ("2026-01-01", True),
        ("25/12/2025", True),
        ("03/04/2025", False),
        (1_767_225_600, True),
        ("soon", False),
        ("2999-01-01", False),
    ],
)
def test_a_changed_date(shop_events, written, is_shown):
    live = live_of(alsolike.train(shop_events, config=algorithm(availableDateName="from")))
    live.change_items([state("A", {"from": written})])
    assert ids(ask(live, {"currentDate": "2026-06-01"})) == ["A"] * is_shown
