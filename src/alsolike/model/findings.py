"""Warnings about data that trains without fault, yet is probably not what was meant."""

import unicodedata
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import polars as pl

from alsolike.config.engine import Algorithm
from alsolike.config.spelling import folded
from alsolike.data.ids import Texts
from alsolike.data.items import ItemFacts
from alsolike.data.reading.property_values import TITLES
from alsolike.errors import did_you_mean, listed, shown
from alsolike.kernels.arrays import Codes
from alsolike.model.parts import Catalogue, Parts
from alsolike.model.report import IndicatorReport

_STAND_INS = ("null", "NULL", "None", "nan", "NaN", "undefined", "N/A", "#N/A", "\\N", "Total", "TOTAL")


def about_unused_events(counts: Mapping[str, int], algorithm: Algorithm) -> Iterator[str]:
    used = algorithm.events
    if unused := [name for name in counts if name not in used]:
        total = sum(counts[name] for name in unused)
        yield f"The config does not use the events {listed(unused)}, so they were left out ({total:,} in all)."


def about_event_names(counts: Mapping[str, int], algorithm: Algorithm) -> Iterator[str]:
    yield from about_unused_events(counts, algorithm)
    alike: dict[str, list[str]] = {}
    for name in counts:
        alike.setdefault(folded(unicodedata.normalize("NFKC", name)) or name, []).append(name)
    for names in alike.values():
        if len(names) > 1 and not any(set(names) <= set(events) for events in algorithm.histories.values()):
            yield (
                f"The event names {listed(names)} differ only in letter case, spaces or punctuation, "
                "and count as different events. If they are one, mend the data or list them as an indicator's aliases."
            )
    for name in algorithm.blacklist:
        if name not in counts and all(indicator.name != name for indicator in algorithm.indicators):
            yield f"blacklistIndicators names {shown(name)}, but no event has that name.{did_you_mean(name, counts)}"


def about_links(indicators: Sequence[IndicatorReport], counts: Mapping[str, int]) -> Iterator[str]:
    for indicator in indicators:
        name = shown(indicator.name)
        if not indicator.events:
            yield f"The indicator {name} adds nothing: there is no such event.{did_you_mean(indicator.name, counts)}"
        elif not indicator.links:
            yield (
                f"The indicator {name} adds nothing: among the users trained on, none of its targets is linked "
                f"to an item's {shown(indicators[0].name)} events."
            )


def about_ids(parts: Parts) -> Iterator[str]:
    for noun, ids in (("user", parts.histories.users), ("item", parts.catalogue.ids)):
        if found := ids.decode(ids.find_known(_STAND_INS)):
            yield f"The {noun} {listed(found)} counts as a real {noun}. If it is not one, empty its cells."
        if padded := _padded(ids):
            yield f"Ids are never trimmed, so the spaces around the {noun} {shown(padded)} are part of its id."


def _padded(ids: Texts) -> str | None:
    if not (is_space := ids.text == ord(" ")).any():
        return None
    codes = np.flatnonzero(is_space[ids.offsets[:-1]] | is_space[ids.offsets[1:] - 1])
    return ids[codes[0]] if len(codes) else None


def about_items(catalogue: Catalogue, facts: ItemFacts, primary_items: Codes) -> Iterator[str]:
    ids = catalogue.ids
    if len(facts.listed) and not np.isin(ids.find_each(Texts.of(facts.listed)), primary_items).any():
        yield (
            f"No item with properties, such as {shown(facts.listed[0])}, has a primary event, as "
            f"{shown(ids[primary_items[0]])} does. Check that items and events use the same ids."
        )
    names = [name for name in facts.values["name"].unique() if folded(name) not in TITLES]
    tags = facts.values.lazy().filter(pl.col("name").is_in(names)).select("name", "tag").drop_nulls().unique()
    loosely = pl.col("tag").str.normalize("NFKC").str.to_lowercase().str.strip_chars(" .").alias("loosely")
    alike = tags.group_by("name", loosely).agg(pl.col("tag").sort()).filter(pl.col("tag").list.len() > 1)
    for name, _, spellings in (
        alike.sort("name", "loosely").unique("name", keep="first", maintain_order=True).collect().rows()
    ):
        yield f"The property {shown(name)} has the values {listed(spellings)}. Rules match one spelling exactly."
