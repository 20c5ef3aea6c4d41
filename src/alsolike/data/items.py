"""What is known of items: a table of properties, then the `$set`, `$unset` and `$delete` events on top of it."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import msgspec
import polars as pl

from alsolike.config.spelling import respelt
from alsolike.data.events import NOW, ReadOptions, read_events
from alsolike.data.item_states import Fold
from alsolike.data.reading.columns import item_layout
from alsolike.data.reading.json_lines import WHOLE_OBJECT, EventLinesError
from alsolike.data.reading.pieces import Intake, Piece, blank
from alsolike.data.reading.property_values import VALUES, column_values, json_values, title_among, with_dates
from alsolike.data.reading.sources import Source, name_of, read_pieces
from alsolike.errors import DataError, shown
from alsolike.progress import Progress


class ItemFacts(NamedTuple):
    listed: pl.Series  # every item that exists, with or without properties
    deleted: pl.Series
    values: pl.DataFrame  # a row for each value: item, name, and one or more of tag, number and date

    @property
    def titles(self) -> pl.DataFrame:
        """The `item` and `title` of those that have one."""
        titled = self.values.filter(pl.col("name").eq_missing(title_among(self.values["name"].unique())))
        text = pl.coalesce("tag", pl.col("number").cast(pl.String).str.strip_suffix(".0"))
        return titled.group_by("item").agg(title=text.min())


@dataclass
class ItemTable:
    """Items as they were read, before the changes among the events."""

    ids: list[pl.Series] = field(default_factory=list)
    values: list[pl.DataFrame] = field(default_factory=list)
    changes: list[pl.DataFrame] = field(default_factory=list)
    names: set[str] = field(default_factory=set)  # of its columns, with or without values


def read_items(source: Source, options: ReadOptions, intake: Intake, progress: Progress) -> ItemTable:
    table = ItemTable()
    try:
        prepare = partial(_read_piece, warn=intake.warn)
        for ids, values, names in read_pieces(source, "items", item_layout(options.columns), prepare, intake, progress):
            table.ids.append(ids)
            table.values += values
            table.names.update(names)
    except EventLinesError:
        changes = read_events(source, options._replace(columns=None), intake, progress).item_changes
        order = pl.col("order")  # undated lines are as old as a table is
        table.changes.append(changes.with_columns(pl.when(order >= NOW).then(order - 2 * NOW).otherwise(order)))
    if not any(map(len, table.ids)) and not any(map(len, table.changes)):
        raise DataError(f"{name_of(source, 'items')} has no items. Check the export that made it, or leave it out.")
    if table.ids and len(repeated := (ids := pl.concat(table.ids)).filter(~ids.is_first_distinct())):
        intake.warn(
            f"Some items are listed more than once, such as {shown(repeated[0])}. "
            "Each keeps all of its tags, and the largest of its numbers and dates."
        )
    return table


def _read_piece(piece: Piece, warn: Callable[[str], None]) -> tuple[pl.Series, list[pl.DataFrame], list[str]]:
    piece.make_text("item")
    piece.reject(blank(piece.column("item")), "no item")
    ids = piece.column("item").alias("item")
    others = piece.table.drop(piece.origin.roles["item"])
    if WHOLE_OBJECT in others:
        objects = zip(ids, map(msgspec.json.decode, others[WHOLE_OBJECT]), strict=True)
        id_key = piece.origin.roles["item"]
        values = json_values((item, *pair) for item, row in objects for pair in row.items() if pair[0] != id_key)
        return ids, [values], []
    title = title_among(others.columns)
    untyped = piece.origin.untyped
    return (
        ids,
        [column_values(ids, cells, warn, untyped=untyped and cells.name != title) for cells in others],
        others.columns,
    )


def settle_items(
    table: ItemTable, changes: pl.DataFrame, date_names: Collection[str], time_format: str | None, warnings: list[str]
) -> ItemFacts:
    """Apply `changes` in order of time, and read the dates among the values."""
    folds = defaultdict[str, Fold](Fold)
    for event, item, text, _ in pl.concat([*table.changes, changes]).sort("order", maintain_order=True).iter_rows():
        folds[item].apply(event, text)
    cleared = {item for item, fold in folds.items() if fold.cleared}

    def changed() -> Iterator[tuple[str, str, object]]:
        """None stands for a removed key."""
        for item, fold in folds.items():
            yield from ((item, *pair) for pair in (dict.fromkeys(fold.removed) | fold.properties).items())

    values = pl.concat([pl.DataFrame(schema=VALUES), *table.values])
    if len(values) and folds:
        sent = {name for _, name, _ in changed()}
        values = values.with_columns(
            pl.col("name").replace({name: respelt(name, sent) for name in values["name"].unique()})
        )
        keys = pl.DataFrame([row[:2] for row in changed()], dict.fromkeys(("item", "name"), pl.String), orient="row")
        values = values.filter(~pl.col("item").is_in(cleared)).join(keys, on=["item", "name"], how="anti")
    values = with_dates(pl.concat([values, json_values(changed())]), date_names, time_format, warnings)
    created = pl.Series([item for item, fold in folds.items() if fold.exists], dtype=pl.String)
    deleted = pl.Series([item for item, fold in folds.items() if fold.exists is False], dtype=pl.String)
    listed = pl.concat([created, *table.ids])
    return ItemFacts(listed.filter(~listed.is_in(deleted.implode())).alias("item"), deleted, values)
