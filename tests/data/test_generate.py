import polars as pl
import pytest

import alsolike
from alsolike.data import generate


def test_macys_follows_its_recipe():
    events = pl.concat(generate.macys(0.01))
    means = events.group_by("event").agg(pl.len(), pl.col("user", "item").str.slice(1).cast(int).mean()).sort("event")
    assert means["len"].to_list() == [60_000, 84_000]
    assert means["user"].to_list() == pytest.approx([0.01 / 8e-7, 0.009 / 8e-7], rel=0.02)
    assert means["item"].to_list() == pytest.approx([0.01 / 6e-5, 0.009 / 6e-5], rel=0.02)
    assert events.equals(pl.concat(generate.macys(0.01)))
    assert not events.equals(pl.concat(generate.macys(0.01, seed=1)))


def test_the_shop_has_tastes_that_a_model_finds():
    events, items = generate.shop(0.005)
    assert set(events["item"]) <= set(items["item"])
    similar = alsolike.train(events, "buy", items=items).recommend_many(items=True, num=5)
    category = dict(items.select("item", "category").iter_rows())
    assert (similar["source"].replace(category) == similar["item"].replace(category)).mean() > 0.95
