"""Making the catalogue: which items are candidates, their order, and the index of their properties."""

import secrets

import numpy as np
import polars as pl

from alsolike.algorithms.rankings import PART_WEIGHTS, counted_ranks, random_ranks
from alsolike.config.engine import Algorithm, Ranking
from alsolike.config.spelling import respelt
from alsolike.data.events import EventLog
from alsolike.data.ids import Ids, Texts, scoped_keys
from alsolike.data.items import ItemFacts
from alsolike.data.properties import Properties
from alsolike.data.reading.property_values import as_number
from alsolike.errors import did_you_mean, shown
from alsolike.kernels.sparse import Rows, offsets_of, tally
from alsolike.model.parts import Catalogue


def make_catalogue(
    log: EventLog,
    facts: ItemFacts,
    algorithm: Algorithm,
    earlier_items: list[pl.Series],
    now: int | None,
    warnings: list[str],
) -> Catalogue:
    counted = {
        ranking: counted_ranks(log, ranking, now) for ranking in algorithm.rankings if ranking.type in PART_WEIGHTS
    }
    primary = log.action_table.filter(pl.col("event").is_in(algorithm.indicators[0].events), pl.col("count") > 0)
    candidates = [primary["item"], facts.listed, *(ranks["item"] for ranks in counted.values()), *earlier_items]
    items = pl.DataFrame({"item": pl.concat(candidates).unique()})

    for ranking in algorithm.rankings:
        if ranking.type == "random":
            salt = secrets.randbits(64) if algorithm.seed is None else algorithm.seed * 2**32 + len(log.users)
            ranks = items.select("item", rank=random_ranks(items["item"], salt))
        else:
            ranks = counted[ranking] if ranking in counted else _given_ranks(facts, ranking, warnings)
        if not len(ranks):
            hint = did_you_mean(ranking.name, facts.values["name"].unique()) if ranking not in counted else ""
            warnings.append(f"The {ranking.type} ranking {shown(ranking.name)} has a value for no item.{hint}")
        elif (
            log.times is None and ranking in counted and (ranking.type != "popular" or ranking.duration or ranking.end)
        ):
            warnings.append(f"The events have no times, so the ranking {shown(ranking.name)} is a plain count.")
        items = items.join(ranks.rename({"rank": ranking.type}), on="item", how="left")

    order = [ranking.type for ranking in algorithm.rankings]
    items = items.join(facts.titles, on="item", how="left")
    items = items.sort([*order, "item"], descending=[True] * len(order) + [False], nulls_last=True)
    return Catalogue(
        Ids.index(Texts.of(items["item"])),
        Texts.of(items["title"].fill_null("")),
        items["item"].is_in(facts.deleted.implode()).arg_true().to_numpy(),
        np.concatenate([np.empty(0), *(items[name].to_numpy() for name in order)]),
        _index_properties(facts.values.join(items.select("item").with_row_index("code"), on="item").drop("item")),
    )


def _given_ranks(facts: ItemFacts, ranking: Ranking, warnings: list[str]) -> pl.DataFrame:
    values = facts.values.filter(name=respelt(ranking.name, facts.values["name"].unique().to_list()))
    values = values.with_columns(rank=pl.coalesce("number", as_number(pl.col("tag"))))
    if len(others := values.filter(pl.col("rank").is_null())):
        warnings.append(
            f"The property {shown(ranking.name)} of item {shown(others['item'][0])} is {shown(others['tag'][0])}, "
            "which is not a plain number. Such items are unranked."
        )
    return values.drop_nulls("rank").group_by("item").agg(pl.col("rank").max())


def _index_properties(values: pl.DataFrame) -> Properties:
    values = values.unique().with_columns(number_of_name=pl.col("name").rank("dense") - 1)
    names = values.group_by("name").agg(holders=pl.col("code").n_unique(), values=pl.len()).sort("name")

    tagged = values.drop_nulls("tag").select("code", key=scoped_keys(pl.col("name"), pl.col("tag"))).sort("key", "code")
    tags = tagged["key"].rle().struct.unnest()

    def one_each(kind: str) -> tuple[Rows, pl.Series]:
        held = values.drop_nulls(kind).group_by("number_of_name", "code").agg(pl.col(kind).max())
        held = held.sort("number_of_name", kind, "code")
        sizes = tally(held["number_of_name"].to_numpy(), len(names))
        return Rows(offsets_of(sizes), held["code"].to_numpy()), held[kind]

    (numbered, numbers), (dated, dates) = one_each("number"), one_each("date")
    return Properties(
        Ids.index(Texts.of(names["name"])),
        names["holders"].cast(pl.Int64).to_numpy(),
        names["values"].cast(pl.Int64).to_numpy(),
        Ids.index(Texts.of(tags["value"])),
        Rows(offsets_of(tags["len"].to_numpy()), tagged["code"].to_numpy()),
        numbered,
        numbers.to_numpy(),
        dated,
        dates.to_numpy(),
    )
