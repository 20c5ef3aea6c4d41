import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import alsolike
from alsolike.algorithms.cco import classic
from alsolike.data import generate
from tests.helpers import algorithm, ids, rule, scored


@pytest.fixture(scope="module")
def large():
    events, items = generate.shop(0.004)
    return alsolike.train(events, "buy", items=items)


def test_a_reply_has_only_what_was_asked_for(shop):
    assert shop.recommend(num=1).to_dict() == {"result": [{"item": "A", "score": 0.0}]}
    assert [each.get("ranks") for each in shop.recommend(user="u1", withRanks=True).to_dict()["result"]] == [
        {"popRank": 3}, {"popRank": 3}, {}
    ]  # fmt: skip


def test_numbers_name_items_in_every_call():
    model = alsolike.train({"user": [1, 1, 2], "item": [5, 6, 7]}, items={"item": [5], "title": ["Kettle"]})
    assert model.title(5) == model.title(5.0) == "Kettle"
    assert list(model.links(5.0)["event"]) == ["6"]


def test_explanations(shop):
    rules = [rule("cat", ["rare", "none"], 2), rule("id", ["D"], 0), rule("cat", ["tea"], 0.5)]
    reply = shop.recommend(user="u7", item="nothing", rules=rules, explain=True).to_dict()
    evidence = {"subject": "user", "event": "buy", "item": "A", "score": shop.recommend(user="u7")[0].score}
    assert {each["item"]: each["explanation"] for each in reply["result"]} == {
        "E": {"source": "boost", "because": [], "rules": [rule("cat", ["rare"], 2)]},
        "B": {"source": "personal", "because": [evidence], "rules": [rule("cat", ["tea"], 0.5)]},
        "C": {"source": "backfill", "because": [], "rules": []},
    }
    assert reply["explanation"]["removed"] == [
        {"by": "the rule to exclude 'id': 'D'", "items": 1},
        {"by": "the blacklist", "items": 1},
    ]
    assert "does not have 'nothing'" in reply["explanation"]["notes"][0]
    assert "3 of 5 items are eligible" in reply["explanation"]["notes"][1]
    assert "Unknown user" in shop.recommend(user="u0", explain=True).explanation.notes[0]
    assert "negative bias" in shop.recommend(user="u7", user_bias=-1, explain=True).explanation.notes[0]


def test_an_unknown_field_is_ignored_with_a_warning(shop, caplog):
    assert shop.recommend(usr="u7") == shop.recommend()
    assert "Did you mean 'user'?" in caplog.text


def test_dates_follow_the_clock_by_default(shop_events):
    items = pl.DataFrame({"item": list("ABC"), "end": ["2001-01-01", "2999-01-01", None]})
    model = alsolike.train(shop_events, items=items, config=algorithm(expireDateName="end", dateName="end"))
    assert ids(model.recommend()) == ["B"]
    assert ids(model.recommend(current_date="2000-01-01", date_range={"before": "2500-01-01"})) == ["A"]


def test_an_event_that_only_blacklists(shop_events):
    events = shop_events.vstack(pl.DataFrame({"user": "u7", "item": "B", "event": "dislike"}))
    model = alsolike.train(events, config=algorithm(blacklistIndicators=["buy", "dislike"]))
    assert scored(model.recommend(user="u7")) == [("C", 0), ("D", 0)]


def test_backfill_mode(shop, shop_events, tmp_path):
    shop.save(tmp_path)
    later = pl.DataFrame({"user": ["u7", "u8", "u9"], "item": list("AFF"), "event": "buy"})
    harness = alsolike.train(later, config=algorithm(recsModel="backfill"), previous=tmp_path)
    assert scored(harness.recommend(user="u7", user_bias=-1)) == [("F", 0)]

    pio = {"algorithms": [{"name": "ur", "params": {"eventNames": ["buy"], "recsModel": "backfill"}}]}
    refreshed = alsolike.train(later, config=pio, previous=tmp_path)
    assert scored(refreshed.recommend(user="u7", num=2)) == [*scored(shop.recommend(user="u7", num=1)), ("F", 0)]
    assert refreshed.links("C") == shop.links("C")


def test_a_rare_rule_finds_its_item_however_low_it_scores(large):
    last = large.recommend(user="u1", num=10**9)[-1]
    assert large.recommend(user="u1", num=1, rules=[rule("id", [last.item], -1)]) == [last]


def test_threads_share_a_model(large):
    queries = [{"user": f"u{n}", "rules": [rule("style", ["Classic"], n % 4)]} for n in range(400)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(large.recommend, queries)) == [large.recommend(query) for query in queries]


def test_each_query_kernel_is_compiled_once(large, tmp_path):
    large.save(tmp_path)
    for model in (large, alsolike.load(tmp_path)):
        for members in (["i1"], ["i1", "i2"]):
            model.recommend(user="u1", item_set=members, indicator_names=["buy"], rules=[rule("style", ["Classic"], 2)])
        model.recommend_many(["u1"], item="i1")
        model.recommend_many(items=True, num=1)
    assert len(classic._score.signatures) == 1


def test_a_batch_equals_its_single_queries(large):
    table = large.recommend_many(True, num=7)
    assert table.schema == {"user": pl.String, "rank": pl.Int32, "item": pl.String, "score": pl.Float64}
    assert table["user"].n_unique() == large.report.users
    for (user,), rows in table.partition_by("user", as_dict=True).items():
        assert rows.select("item", "score").rows() == scored(large.recommend(user=user, num=7))


@pytest.mark.parametrize(
    "kind",
    [list, iter, np.array, pl.Series, pd.Series, pa.array, lambda users: pd.DataFrame({"UserID": users})],
)
def test_a_batch_takes_any_list_of_users(kind, shop, caplog):
    table = shop.recommend_many(kind(["u7", "new", "u7"]), num=1)
    assert table.select("user", "item").rows() == [("u7", "B"), ("new", "A")]
    assert "does not know 1 of the 2 users" in caplog.text


def test_batch_edges(shop):
    assert shop.recommend_many([]).shape == shop.recommend_many(True, num=0).shape == (0, 4)
    assert shop.recommend_many(["u1"], with_ranks=True)["popRank"].to_list() == [3, 3, None]
    for users in (["u1", None], pd.Series(["u1", None]), {"user": ["u1"]}):
        assert shop.recommend_many(users, num=1)["user"].to_list() == ["u1"]
    for arguments in ({}, {"users": True, "user": "u1"}, {"users": True, "explain": True}, {"users": 7}):
        with pytest.raises(alsolike.QueryError):
            shop.recommend_many(**arguments)


@pytest.mark.parametrize("name", ["a.parquet", "a.jsonl", "a.csv", "new folder/a.TSV.gz"])
def test_files_are_exact_except_that_csv_disarms_formulas(name, tmp_path):
    odd = ["=1+1", "+a", "-a", "@a", "\t=a", " =a", "-5", "a=b", 'q"\n,', "007"]
    model = alsolike.train(pl.DataFrame({"user": odd, "item": odd}))
    expected = model.recommend_many(odd, num=9)
    assert model.recommend_to_file(tmp_path / name, odd, num=9) == 90
    if name == "a.parquet":
        assert pl.read_parquet(tmp_path / name).equals(expected)
    elif name == "a.jsonl":
        assert list(map(json.loads, (tmp_path / name).read_text().splitlines())) == expected.to_dicts()
    else:
        written = pl.read_csv(tmp_path / name, separator="," if name == "a.csv" else "\t", schema=expected.schema)
        assert written.equals(expected.with_columns(pl.col(pl.String).replace({text: f"'{text}" for text in odd[:6]})))


def test_a_ranking_never_takes_a_batchs_own_column(shop_events):
    config = algorithm(rankings=[{"type": "popular", "name": "rank"}])
    table = alsolike.train(shop_events, config=config).recommend_many(["u7"], num=1, with_ranks=True)
    assert table.select("rank", "ranks.rank").row(0) == (1, 3)


def test_a_replaced_file_keeps_its_permissions(shop, tmp_path):
    (tmp_path / "a.csv").touch(0o600)
    shop.recommend_to_file(tmp_path / "a.csv", True)
    assert (tmp_path / "a.csv").stat().st_mode & 0o777 == 0o600


def test_a_failed_batch_leaves_the_old_file(shop, tmp_path, monkeypatch):
    def fail(*_):
        raise OSError(28, "No space left on device")

    (tmp_path / "a.csv").write_text("old")
    monkeypatch.setattr(pl.DataFrame, "write_csv", lambda *_, **__: fail())
    with pytest.raises(alsolike.DataError, match="No space left"):
        shop.recommend_to_file(tmp_path / "a.csv", True)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a.csv", "old")]
