import polars as pl
import pytest

import alsolike
from tests.helpers import algorithm, ids

# Purchases on each of six days.
SALES = {
    "fading": [3, 3, 1, 1, 0, 0],
    "new": [0, 0, 0, 0, 0, 2],
    "steady": [1, 1, 1, 1, 1, 1],
    "old": [1, 0, 0, 0, 0, 0],
}
EVENTS = pl.DataFrame(
    [
        {"user": "u", "item": item, "event": "buy", "time": f"2026-03-0{day + 1}T12:00:00Z"}
        for item, days in SALES.items()
        for day, count in enumerate(days)
        for _ in range(count)
    ]
    + [{"user": "w", "item": "seen", "event": "view", "time": "2026-03-02T00:00:00Z"}]
)


def ranks(*rankings, events=EVENTS, **settings):
    items = pl.DataFrame({"item": ["old", "new", "unsold"], "userRank": [5, -1, None]})
    model = alsolike.train(events, items=items, config=algorithm(["buy", "view"], rankings=rankings, **settings))
    return [(result.item, *result.ranks.values()) for result in model.recommend(with_ranks=True)]


@pytest.mark.parametrize(
    ("ranking", "expected"),
    [
        ({}, [("fading", 8), ("steady", 6), ("new", 2), ("old", 1), ("unsold",)]),
        ({"duration": "2 days"}, [("new", 2), ("steady", 2), ("fading",), ("old",), ("unsold",)]),
        ({"type": "trending"}, [("new", 2), ("steady", 0), ("old", -1), ("fading", -6), ("unsold",)]),
        (
            {"type": "hot", "duration": "6 days", "offsetDate": "2026-03-07"},
            [("fading", 2), ("new", 2), ("old", 1), ("steady", 0), ("unsold",)],
        ),
        ({"offsetDate": "2026-03-02T12:00:00Z"}, [("fading", 3), ("old", 1), ("steady", 1), ("new",), ("unsold",)]),
        ({"type": "userDefined"}, [("old", 5), ("new", -1), ("fading",), ("steady",), ("unsold",)]),
        ({"eventNames": ["view"]}, [("seen", 1), ("fading",), ("new",), ("old",), ("steady",), ("unsold",)]),
    ],
)
def test_each_ranking(ranking, expected):
    assert ranks(ranking) == expected


def test_later_rankings_break_ties():
    assert ranks({"duration": "2 days"}, {"type": "userDefined"})[:3] == [("new", 2, -1), ("steady", 2), ("old", 5)]


def test_random_ranks_are_drawn_again_unless_the_seed_is_set():
    drawn = ranks({"type": "random"})
    assert len(drawn) == 5
    assert all(0 <= rank < 1 for _, rank in drawn)
    assert drawn != ranks({"type": "random"})
    assert ranks({"type": "random"}, seed=3) == ranks({"type": "random"}, seed=3) != ranks({"type": "random"}, seed=4)


def test_without_times_a_trend_is_a_count_and_the_report_says_so():
    model = alsolike.train(EVENTS.drop("time"), config=algorithm(rankings=[{"type": "trending"}]))
    assert ids(model.recommend()) == ["fading", "steady", "new", "old"]
    assert any("no times" in warning for warning in model.report.warnings)
