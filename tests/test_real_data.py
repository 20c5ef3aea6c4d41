"""Answers on public data that anyone can judge."""

import polars as pl
import pytest

import alsolike


def train(folder, primary, scoring="auto"):
    items = folder / "items.parquet"
    return alsolike.train(folder / "events.parquet", primary, items=items if items.exists() else None, scoring=scoring)


@pytest.mark.parametrize("scoring", ["auto", "classic"])
def test_a_teacup_goes_with_the_other_teacups(shared, scoring):
    model = train(shared("data/online-retail"), "buy", scoring)
    assert model.title("22697") == "GREEN REGENCY TEACUP AND SAUCER"
    assert all("REGENCY" in model.title(result.item) for result in model.recommend(item="22697", num=5))


def test_toy_story_goes_with_other_animations(shared):
    folder = shared("data/ml-1m")
    genres = dict(pl.read_parquet(folder / "items.parquet").select("item", "genres").iter_rows())
    classic, learned = train(folder, "like", "classic"), train(folder, "like")
    assert all("Animation" in genres[result.item] for result in classic.recommend(item="1", num=3))
    alike = [result.item for result in learned.recommend(item="1", num=8)]
    assert learned.title(alike[0]) == "Toy Story 2 (1999)"
    assert sum("Children's" in genres[item] for item in alike) >= 3


def test_held_out_purchases_are_found_far_more_often_than_by_popularity(shared):
    folder = shared("data/taobao-mbcgcn")
    model, held_out = train(folder, "buy"), pl.read_parquet(folder / "test.parquet")

    def hit_rate(**query):
        return len(model.recommend_many(held_out, num=10, **query).join(held_out, on=["user", "item"])) / len(held_out)

    assert hit_rate() > max(0.39, 2 * hit_rate(user_bias=0))
