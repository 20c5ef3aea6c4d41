"""What learned scoring learns, and when an engine gets it."""

import re
from datetime import datetime

import numpy as np
import polars as pl
import pytest

import alsolike
from alsolike.model import learning
from tests.helpers import algorithm, contents, ids
from tests.worlds import CLUBS, club_of, clubs, with_visitors

with_and_without_times = pytest.mark.parametrize("timed", [True, False], ids=["timed", "untimed"])


def in_club(results, club):
    return sum(club_of(item) == club for item in ids(results))


@with_and_without_times
def test_auto_takes_learned_and_serves_newcomers(timed):
    visits = [("viewer", "view", "i123"), ("searcher", "search", "word 7"), ("buyer", "buy", "i17")]
    model = alsolike.train(with_visitors(clubs(timed=timed), *visits), "buy")
    learned, classic = map(float, re.findall(r"0\.\d+", model.report.scoring_reason))
    assert (model.report.scoring, learned > classic) == ("learned", True)
    assert "i123" in ids(model.recommend(user="viewer", num=2))
    for query, club in [
        ({"user": "viewer"}, 123 % CLUBS),
        ({"user": "searcher"}, 7),
        ({"user": "buyer"}, 17 % CLUBS),
        ({"item": "i2"}, 2),
        ({"itemSet": ["i4"]}, 4),
        ({"itemSet": ["i5", "i29", "unknown"]}, 5),
    ]:
        assert in_club(model.recommend(query, num=5), club) >= 4, query


def test_recent_events_count_for_more():
    events = clubs()
    old = pl.DataFrame({"user": "mover", "event": "view", "item": ["i1", "i13", "i25"], "time": events["time"].min()})
    events = with_visitors(
        pl.concat([events, old], how="vertical_relaxed"), *[("mover", "view", item) for item in ("i2", "i14", "i26")]
    )
    assert in_club(alsolike.train(events, "buy").recommend(user="mover", num=3), 2) == 3


@with_and_without_times
def test_a_disliked_item_is_not_offered(timed):
    events = clubs(timed=timed, viewed_first=0)
    bought = events.filter(event="buy").select("user", "item")
    dislikes = events.filter(event="view").join(bought, on=["user", "item"], how="anti")
    events = pl.concat([events.filter(event="buy"), dislikes.with_columns(event=pl.lit("dislike"))])

    def disliked_share(scoring):
        top = alsolike.train(events, "buy", scoring=scoring).recommend_many(True, num=5)
        return len(top.join(dislikes, on=["user", "item"], how="semi")) / len(top)

    assert disliked_share("auto") < 0.01 < 0.05 < disliked_share("classic")


@with_and_without_times
@pytest.mark.parametrize("repeated", [True, False])
def test_buying_again_is_learned_where_users_do(timed, repeated):
    events = clubs(timed=timed).filter(event="buy").unique(["user", "item"], keep="first")
    if repeated:
        again = [events.sample(fraction=0.5, seed=turn) for turn in range(1, 7)]
        later = [
            part.with_columns(pl.col("time") + pl.duration(days=5 * turn)) if timed else part
            for turn, part in enumerate(again, 1)
        ]
        events = pl.concat([events, *later])
    top = alsolike.train(events, config=algorithm(blacklistIndicators=[], scoring="learned")).recommend_many(
        True, num=1
    )
    assert len(top.join(events, on=["user", "item"], how="semi")) / len(top) == pytest.approx(float(repeated), abs=0.2)


def test_categories_numbered_like_items_are_not_taken_for_them():
    events = clubs(timed=False).with_columns(pl.col("item").str.replace("word ", "i"))
    parts = alsolike.train(events, config=algorithm(["buy", "view", "search"])).parts
    terms, own = parts.histories.terms, parts.learned.tables.own_items
    assert own[terms.find("view", "i3")] == parts.catalogue.ids.find("i3")
    assert own[terms.find("search", "i3")] == len(parts.catalogue)


def test_auto_keeps_classic_where_learned_does_not_win(monkeypatch):
    fit = learning.fit_networks

    def backwards(*arguments):
        return [
            each._replace(weights=np.concatenate([each.weights[:-16], -each.weights[-16:]])) for each in fit(*arguments)
        ]

    monkeypatch.setattr("alsolike.model.learning.fit_networks", backwards)
    model = alsolike.train(clubs(), "buy")
    assert (model.report.scoring, "against classic's" in model.report.scoring_reason) == ("classic", True)
    assert contents(model) == contents(alsolike.train(clubs(), "buy", scoring="classic"))


def test_the_judges_are_users_that_the_judged_network_was_not_fitted_on(monkeypatch):
    seen, joined, fit, judge = {}, learning._joined, learning.fit_networks, learning._judge
    monkeypatch.setattr(learning, "_joined", lambda *given: seen.setdefault("examples", joined(*given)))
    monkeypatch.setattr(learning, "fit_networks", lambda *given: fit(*seen.setdefault("fit", given)))
    monkeypatch.setattr(learning, "_judge", lambda *given: judge(*seen.setdefault("judge", given)))
    alsolike.train(clubs(), "buy")
    is_judge = seen["judge"][2][seen["examples"].users]
    assert is_judge.any()
    assert not is_judge[seen["fit"][2][1]].any()


@pytest.mark.parametrize("scoring", ["auto", "learned"])
def test_too_little_data_is_said_and_falls_back(shop_events, scoring):
    report = alsolike.train(shop_events, scoring=scoring).report
    assert (report.scoring, "too little data" in report.scoring_reason) == ("classic", True)
    assert any("classic, not learned" in warning for warning in report.warnings) == (scoring == "learned")


def test_events_that_share_nothing_fall_back():
    events = pl.DataFrame({"user": np.arange(3000) // 3, "item": np.arange(3000)})
    assert "predict too little" in alsolike.train(events).report.scoring_reason


def test_times_that_part_nothing_are_passed_over():
    events = clubs()
    at_once = alsolike.train(events.with_columns(pl.col("time").max()), "buy")
    assert contents(at_once) == contents(alsolike.train(events.drop("time"), "buy"))


def test_an_indicator_with_no_events_adds_nothing():
    report = alsolike.train(clubs(), config=algorithm(["buy", "cart", "view", "search"])).report
    assert (report.scoring, "'cart' adds nothing" in report.warnings[0]) == ("learned", True)


@pytest.mark.parametrize("stray", [datetime(2099, 1, 1), datetime(1971, 1, 1), datetime(1900, 1, 1), None])  # noqa: DTZ001
def test_stray_dates_do_not_set_the_clock(stray):
    events = clubs()
    odd = events.with_columns(time=pl.when(pl.int_range(pl.len()) % 20 == 0).then(stray).otherwise("time"))
    clean, model = alsolike.train(events, "buy"), alsolike.train(odd, "buy")
    np.testing.assert_allclose(model.parts.learned.tables.clock, clean.parts.learned.tables.clock, rtol=0.1)
    assert ("far outside" if stray else "no time") in model.report.warnings[0]
    assert (model.parts.histories.times > model.parts.learned.tables.clock[0]).mean() < 0.01


def test_a_few_returning_users_do_not_speak_for_many_who_come_once():
    events = clubs(9000)
    comes_back = pl.col("user").str.slice(1).cast(int) < 300
    model = alsolike.train(
        events.with_columns(time=pl.when(comes_back).then("time").otherwise(pl.col("time").min().over("user"))), "buy"
    )
    assert "does not use the times" in model.report.scoring_reason


def test_primary_events_that_only_began_lately_do_not_stop_training():
    events = clubs()
    events = events.filter((pl.col("event") != "buy") | (pl.col("time") > pl.col("time").quantile(0.95)))
    assert len(alsolike.train(events, "buy").recommend(user="u1", num=5)) == 5


def test_a_minimum_that_only_hidden_events_reach_does_not_stop_training():
    events = with_visitors(clubs(), *[("regular", "buy", f"i{number}") for number in range(9)])
    assert alsolike.train(events, "buy", min_events=9).report.training_users == 1


@with_and_without_times
@pytest.mark.parametrize("blacklist", [["buy"], []])
def test_the_model_depends_on_neither_row_order_nor_threads(timed, blacklist, monkeypatch):
    events, config = clubs(600, timed=timed), algorithm(["buy", "view", "search"], blacklistIndicators=blacklist)
    expected = contents(alsolike.train(events, config=config))
    assert "network.weights" in expected
    monkeypatch.setattr("alsolike.kernels.threads.SMALLEST_SHARE", 8)
    for threads in (1, 5):
        monkeypatch.setenv("ALSOLIKE_THREADS", str(threads))
        assert (
            contents(alsolike.train(events.sample(fraction=1, shuffle=True, seed=threads), config=config)) == expected
        )
