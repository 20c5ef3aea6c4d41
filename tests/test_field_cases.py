"""Kinds of fault that users of similar recommenders have reported."""

import gc
import time
import tracemalloc
import weakref

import polars as pl
import pytest

import alsolike
from tests.helpers import algorithm, ids, line, lines_of, read, rule, scored, write_lines


def test_the_obvious_answer(shop):
    assert ids(shop.recommend(user="u7")) == ["B", "C", "D", "E"]


def test_ids_are_not_normalised(shop, shop_events, tmp_path):
    names = dict(zip("ABCD", ["k-1", "k 1", "K-1", "k_1"], strict=True))
    shop_events.with_columns(pl.col("item").replace(names)).write_csv(tmp_path / "events.csv")
    model = alsolike.train(tmp_path / "events.csv")
    assert sorted(ids(model.recommend())) == sorted(names.values())
    assert scored(model.recommend(user="u7")) == [
        (names[item], score) for item, score in scored(shop.recommend(user="u7", num=3))
    ]


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "America/Los_Angeles"])
def test_time_does_not_depend_on_the_host(zone, shop_events):
    spellings = ["2026-03-01T09:00:00+09:00", "2026-03-01T00:00:00Z", "2026-03-01 00:00:00"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", zone)
        time.tzset()
        rows, _ = read(pl.DataFrame({"user": "u", "item": "i", "time": spellings}))
        items = pl.DataFrame({"item": list("ABC"), "from": spellings})
        model = alsolike.train(shop_events, items=items, config=algorithm(availableDateName="from"))
        shown = [len(model.recommend(current_date=now)) for now in [*spellings, "2026-02-28 23:59:59.999"]]
    time.tzset()
    assert {row[3] for row in rows} == {1_772_323_200_000}
    assert shown == [3, 3, 3, 0]


def test_dates_are_not_guessed(tmp_path):
    path = tmp_path / "events.csv"
    path.write_text("user,item,time\nu,i,03-04-2026 10:00\n")
    with pytest.raises(alsolike.DataError, match=r"line 2 has '03-04-2026 10:00'.*--time-format day-first"):
        alsolike.train(path)
    path.write_text(path.read_text() + "u,i,25-04-2026\n")
    assert str(alsolike.train(path).report.first_event) == "2026-04-03 10:00:00+00:00"


def test_one_odd_row_does_not_stop_the_rest(tmp_path):
    lines = [
        line("buy", "u1", "A"),
        line("$set", "B", properties={"cat": ["hot/cold"]}),
        line("buy", "u2"),
        line("buy", "u2", "B"),
    ]
    model = alsolike.train(write_lines(tmp_path / "events.jsonl", lines))
    assert ids(model.recommend(rules=[rule("cat", ["hot/cold"], -1)])) == ["B"]
    assert model.report.indicators[0].events == 2
    assert model.report.events_read.examples == [f"{tmp_path / 'events.jsonl'}, line 3: no targetEntityId"]


def test_a_retry_counts_once(shop_events, tmp_path):
    lines = lines_of(shop_events.filter(pl.col("user") != "u7")) + [line("buy", "u7", "A", eventId="e-1")] * 2
    model = alsolike.train(write_lines(tmp_path / "events.jsonl", lines))
    assert model.recommend(with_ranks=True)[0].ranks == {"popRank": 4}


def test_a_deleted_item_does_not_come_back(shop_events, shop_items, tmp_path):
    path = write_lines(tmp_path / "events.jsonl", [line("$delete", "B"), *lines_of(shop_events)])
    trained = alsolike.train(path, items=shop_items)
    trained.save(tmp_path / "model")
    for model in (trained, alsolike.load(tmp_path / "model")):
        for query in ({}, {"user": "u7"}, {"item": "A"}, {"rules": [rule("id", ["B"], 9)]}):
            assert "B" not in ids(model.recommend(query))
        assert "B" not in model.recommend_many(True)["item"]
        assert "B" not in model.recommend_many(items=True)["source"]
        assert model.recommend(item_set=["B", "E"])[0].score > 0  # its events are still evidence


def test_an_empty_list_is_explained(shop):
    (only,) = shop.recommend(rules=[rule("cat", ["rare"], -1)], explain=True)
    assert (only.item, only.score, only.explanation.source) == ("E", 0, "backfill")
    results = shop.recommend(rules=[rule("catt", ["rare"], -1)], explain=True)
    assert results == []
    assert results.explanation.notes[0] == "No item has the property 'catt'. Did you mean 'cat'?"


def test_a_neutral_setting_does_nothing(shop):
    assert shop.recommend(user="u7", rules=[rule("cat", ["pot"], 1)]) == shop.recommend(user="u7")


def test_pages_do_not_overlap():
    model = alsolike.train(pl.DataFrame({"user": range(30), "item": range(30)}))
    pages = [item for start in (0, 10, 20) for item in ids(model.recommend(from_=start, num=10))]
    assert pages == ids(model.recommend(num=30)) == sorted(map(str, range(30)))


def test_the_wrong_event_name_is_an_error_that_leaves_the_old_model(shop, shop_events, run):
    shop.save("model")
    shop_events.with_columns(event=pl.lit("Buy")).write_csv("events.csv")
    outcome = run("train", "events.csv", "--primary", "buy", "--model", "model")
    assert outcome.status == 1
    assert "the primary event is 'buy', but the data has none. Found: 'Buy' (13)" in outcome.err
    assert alsolike.load("model").recommend(user="u7") == shop.recommend(user="u7")


def test_views_by_someone_who_buys_nothing_only_warn(shop_events):
    model = alsolike.train(shop_events.vstack(pl.DataFrame({"user": "u8", "item": "A", "event": "view"})), "buy")
    assert "'view' adds nothing" in model.report.warnings[0]
    assert ids(model.recommend(user="u7"))[0] == "B"


def test_memory_levels_off_and_old_models_are_released(shop_events, shop_items):
    model = alsolike.train(shop_events, items=shop_items)

    def memory_after(numbers):
        for number in numbers:
            model.recommend(user=f"user {number}", rules=[rule("cat", [f"value {number}"], 2)])
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    early, late = memory_after(range(600)), memory_after(range(600, 2000))
    tracemalloc.stop()
    assert late - early < 50_000

    arrays = weakref.ref(model.parts)
    model = None
    assert arrays() is None
