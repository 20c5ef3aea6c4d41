import json
import math
import re
from datetime import timedelta

import numpy as np
import polars as pl
import pytest

import alsolike
from alsolike.evaluation import estimates, evaluating
from tests.helpers import algorithm, contents, line, rule, write_lines
from tests.worlds import clubs


def table(**baskets):
    return pl.DataFrame([{"user": user, "item": item} for user, items in baskets.items() for item in items])


@pytest.fixture(scope="module")
def evaluation():
    return alsolike.evaluate(clubs(), "buy")


@pytest.fixture
def trained(monkeypatch):
    """Every model that evaluations make."""
    models, measure = [], evaluating.Examiner.measure

    def recording(examiner, parts, progress):
        models.append(contents(alsolike.Model(parts)))
        return measure(examiner, parts, progress)

    monkeypatch.setattr(evaluating.Examiner, "measure", recording)
    return models


def test_figures_worked_by_hand():
    events = table(p="A", q="AB", r="ABC", s="ABCD", t="E")  # by popularity: A, B, C, D, E
    found = alsolike.evaluate(events, test=table(p="ACZ", t="D", stranger="AB"), k=2)
    # The lists are p: BC, t: AB and stranger: AB. p had A already, and no model has Z.
    second = 1 / math.log2(3)
    expected = {
        "recall": (1 / 2 + 0 + 1) / 3,
        "ndcg": (second / (1 + second) + 0 + 1) / 3,
        "map": (1 / 4 + 0 + 1) / 3,
        "hit_rate": 2 / 3,
        "coverage": 3 / 5,
        "novelty": sum(math.log2(16 / count) for count in (4, 3, 5, 4, 5, 4)) / 6,
    }
    assert {name: each["value"] for name, each in found.to_dict()["models"]["popularity"].items()} == pytest.approx(
        expected
    )
    split = found.split
    assert (split.test_users, split.test_pairs, split.repeats_left_out, split.unknown_item_pairs) == (3, 5, 1, 1)
    assert [(group.events, group.users) for group in found.by_history] == [("0", 1), ("1", 2)]
    assert (list(found.models), "too few test users" in found.warnings[0]) == (["classic", "popularity"], True)


def test_learned_is_set_beside_the_baselines(evaluation):
    learned, classic, popularity = (metrics.ndcg for metrics in evaluation.models.values())
    assert list(evaluation.models) == ["learned", "classic", "popularity"]
    assert learned.low > classic.value > popularity.high
    assert sum(group.users for group in evaluation.by_history) == evaluation.split.test_users
    assert evaluation.indicators["view"].ndcg.low > 0
    assert evaluation.indicators["search"].ndcg.value < evaluation.indicators["view"].ndcg.value


@pytest.mark.parametrize("scoring", ["learned", "classic"])
def test_the_figures_are_those_of_the_model_that_train_makes(evaluation, scoring):
    events, cut = clubs(), evaluation.split.moment.replace(tzinfo=None)
    earlier, later = events.filter(pl.col("time") < cut), events.filter(pl.col("time") >= cut, event="buy")
    wanted = later.join(earlier.filter(event="buy"), on=["user", "item"], how="anti").join(
        earlier, on="user", how="semi"
    )
    top = alsolike.train(earlier, "buy", scoring=scoring).recommend_many(wanted, num=10)
    hit_rate = top.join(wanted, on=["user", "item"])["user"].n_unique() / wanted["user"].n_unique()
    assert len(earlier) == pytest.approx(0.9 * len(events), abs=1)
    assert evaluation.models[scoring].hit_rate.value == pytest.approx(hit_rate)


def test_nothing_from_the_test_period_reaches_training(trained, tmp_path):
    events = clubs(600).sort("time")
    cut = alsolike.evaluate(events, "buy", scoring="classic").split.moment.replace(tzinfo=None)
    rows = [line(event, user, item, time.isoformat()) for user, event, item, time in events.iter_rows()]
    earlier = len(events.filter(pl.col("time") < cut))
    # Another future of the same length: a new bestseller, a new kind of event, and changes to items.
    other = [row | {"targetEntityId": "i1" if at % 2 else "new"} for at, row in enumerate(rows[earlier:])]
    other[-1]["event"] = "wish"
    after = (cut + timedelta(1)).isoformat()
    other += [line("$set", "i2", time=after, properties={"margin": 9}), line("$delete", "i0", time=after)]
    rankings = [
        {"type": "trending"},
        {"type": "popular", "duration": "9 days"},
        {"type": "userDefined", "name": "margin"},
    ]
    for settings in ({"primary": "buy"}, {"config": algorithm(["buy", "view"], rankings=rankings)}):
        runs = []
        for future in (rows[earlier:], other):
            trained.clear()
            found = alsolike.evaluate(write_lines(tmp_path / "events.jsonl", rows[:earlier] + future), **settings)
            runs.append((found, list(trained)))
        (first, first_models), (second, second_models) = runs
        assert "network.weights" in first_models[0]
        assert first_models == second_models
        assert first.models["learned"].recall != second.models["learned"].recall


@pytest.mark.parametrize("blacklist", [["buy"], []])
def test_without_times_the_split_is_within_users_and_ignores_row_order(blacklist):
    events = clubs(400, timed=False)
    config = algorithm(["buy", "view"], scoring="classic", blacklistIndicators=blacklist)
    found = alsolike.evaluate(events, config=config)
    assert (found.split.method, found.split.repeats_left_out) == ("user", 0)
    assert len(events) - found.split.training_events == pytest.approx(len(events.filter(event="buy")) / 5, rel=0.2)
    assert alsolike.evaluate(events.reverse(), config=config) == found


def test_held_out_items_that_nothing_predicts_are_not_found():
    events = pl.DataFrame({"user": np.arange(4000) // 8, "item": np.arange(4000)})
    found = alsolike.evaluate(events, config=algorithm(blacklistIndicators=[]))
    assert found.split.unknown_item_pairs == found.split.test_pairs > 500


def test_dates_are_judged_at_the_time_of_the_test():
    events = clubs(300)
    items = events.select("item").unique().with_columns(closes=pl.lit("1971-01-01"))
    assert (
        alsolike.evaluate(events, items=items, config=algorithm(expireDateName="closes"))
        .models["popularity"]
        .recall.value
    )


def test_times_that_leave_no_one_to_test_are_passed_over():
    found = alsolike.evaluate(clubs(200).with_columns(pl.col("time").max()), "buy")
    assert (found.split.method, "within each user" in found.warnings[0]) == ("user", True)


def test_primary_events_that_are_all_new_are_split_within_users():
    events = clubs().filter((pl.col("event") != "buy") | (pl.col("time") > pl.col("time").quantile(0.97)))
    assert alsolike.evaluate(events, "buy", by_indicator=False).split.method == "user"


def test_undated_events_are_on_neither_side_of_a_split_by_time():
    events = clubs(300).with_columns(time=pl.when(pl.int_range(pl.len()) % 5 > 0).then("time"))
    found, without = (alsolike.evaluate(each, "buy", by_indicator=False) for each in (events, events.drop_nulls()))
    assert (found.split, found.models) == (without.split, without.models)
    assert "no time were left out" in found.warnings[0]


def test_a_rule_on_an_indicator_holds_for_the_baselines_too():
    found = alsolike.evaluate(clubs(300), config=algorithm(["buy", "view"], rules=[rule("view", ["i0", "i1"], -1)]))
    assert (found.models["popularity"].recall.value > 0, found.indicators) == (True, {})
    assert any("a rule depends on it" in warning for warning in found.warnings)


@pytest.mark.parametrize("column", ["user", "item"])
def test_a_test_file_with_other_ids_is_warned_of(shop_events, column):
    found = alsolike.evaluate(shop_events, test=table(u7="B").with_columns(pl.col(column) + "?"))
    assert f"same {column} ids" in found.warnings[-1]


def test_a_test_file_with_other_events_or_older_than_training_is_warned_of():
    events = clubs(200)
    found = alsolike.evaluate(events[100:], "buy", test=events[:100], by_indicator=False)
    assert "the test events 'view', 'search' were left out" in found.warnings[0]
    assert "newer than the first test event" in found.warnings[1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "too little data to evaluate"),
        ({"k": 0}, "k is 0"),
        ({"k": 2.5}, "k is 2.5"),
        ({"test": table(u1="AB")}, "training has every test event too"),
        ({"test": table(u1="C").with_columns(event=pl.lit("view"))}, "have no 'buy', only 'view'"),
        ({"test": "absent.csv"}, "absent.csv"),
    ],
)
def test_what_cannot_be_evaluated_is_said(shop_events, options, message):
    with pytest.raises(alsolike.AlsolikeError, match=message):
        alsolike.evaluate(shop_events, **options)


def test_intervals_hold_the_truth_about_as_often_as_they_claim():
    random = np.random.default_rng(0)
    for chance, users in [(0.3, 200), (0.02, 50)]:
        found = [estimates.mean_share((random.random(users) < chance) * 1.0) for _ in range(400)]
        assert np.mean([each.low <= chance <= each.high for each in found]) > 0.92
        assert np.mean([each.high - each.low for each in found]) < 0.14
    rates = 3 / np.arange(1, 501) ** 0.5
    found = [estimates.coverage(random.poisson(rates), 500) for _ in range(400)]
    assert 0.92 < np.mean([each.low <= -np.expm1(-rates).mean() <= each.high for each in found]) < 1


def test_the_command_prints_a_table_or_json_and_writes_a_page(run, tmp_path):
    hostile = "<script>$\\x{$ 茶"
    clubs(500).with_columns(pl.col("event").replace("view", hostile)).write_csv("events.csv")
    outcome = run("evaluate", "events.csv", "--primary", "buy", "--k", 5, "--report", "out/report.html")
    document = json.loads(run("evaluate", "events.csv", "--primary", "buy", "--k", 5, "--json", "--quick").out)
    page = (tmp_path / "out/report.html").read_text("utf-8")
    for metrics in document["models"].values():
        assert f"{metrics['ndcg']['value']:.4f}" in outcome.out
        assert f"{metrics['ndcg']['value']:.4f}" in page
    assert (document["indicators"], hostile in outcome.out) == ({}, True)
    assert (page.count("<svg"), page.count("&lt;script&gt;$\\x{$ 茶")) == (3, 2)
    assert not re.search(r'<script|<link|src=|href="[^#]|url\([^#]', page)


def test_a_report_never_replaces_the_events(run):
    clubs(50).write_csv("events.csv")
    outcome = run("evaluate", "events.csv", "--primary", "buy", "--report", "events.csv")
    assert (outcome.status, "End the name in .html" in outcome.err) == (1, True)
