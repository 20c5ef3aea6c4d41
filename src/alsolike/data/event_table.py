"""Reading events whole, as a store keeps them."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import polars as pl

from alsolike.data.event_json import LONGEST_ID
from alsolike.data.events import UNNAMED_EVENT, ReadOptions, check_event_column, nothing_usable
from alsolike.data.item_states import CHANGE_NAMES, decode_properties, encode_properties, harness_takes
from alsolike.data.items import read_items, settle_items
from alsolike.data.reading.columns import event_layout
from alsolike.data.reading.event_lines import check_events, check_properties
from alsolike.data.reading.pieces import Intake, Origin, Piece, blank
from alsolike.data.reading.sources import Source, name_of, read_pieces
from alsolike.data.reading.times import Readings, check_time_format, read_times, settle
from alsolike.errors import DataError
from alsolike.progress import Progress

# The members of an `Event`, and their roles in a file.
_ROLES = {
    "name": "event",
    "entity_type": "entityType",
    "entity": "user",
    "target_type": "targetEntityType",
    "target": "item",
    "id": "eventId",
    "pr_id": "prId",
}
FILE = "file"  # a column that numbers the files
NO_EVENTS = pl.DataFrame(
    schema=dict.fromkeys((*_ROLES, "properties"), pl.String) | dict.fromkeys(("time", "created"), pl.Int64)
)


class ItemSheet(NamedTuple):
    items: dict[str, dict[str, object] | None]  # the properties of each, or None if it is deleted
    names: set[str]  # of every column: an item with an empty cell there has no such property


def read_event_table(
    source: Source, options: ReadOptions, indicators: Collection[str] | None, intake: Intake, progress: Progress
) -> pl.DataFrame:
    """In the order of the source, and null where a row does not say. A column that no row has is left out.

    With the names of an engine's `indicators`, what Harness would refuse is left out. An app takes it all.
    """
    check_time_format(options.time_format)
    layout = replace(event_layout(options.columns), keeps_details=True)
    prepare, origins = partial(_read_piece, options, indicators), dict[bool, Origin]()
    parts, files = [], dict[str, int]()
    for origin, table, times in read_pieces(source, "events", layout, prepare, intake, progress):
        check_event_column(origin, origins, intake)
        parts.append(
            (table.with_columns(pl.lit(files.setdefault(origin.name, len(files)), pl.UInt32).alias(FILE)), times)
        )
    if not any(len(table) for table, _ in parts):
        if intake.left_out:
            raise nothing_usable(name_of(source, "events"), intake)
        intake.warn(f"{name_of(source, 'events')} has no events.")
        return NO_EVENTS
    settled = iter(settle([times for _, times in parts if times is not None]))
    tables = [table if times is None else table.with_columns(time=next(settled)) for table, times in parts]
    return pl.concat(tables, how="diagonal")


def _read_piece(
    options: ReadOptions, indicators: Collection[str] | None, piece: Piece
) -> tuple[Origin, pl.DataFrame, Readings | None]:
    roles = piece.origin.roles
    piece.make_text(*_ROLES.values())
    for role in filter(roles.__contains__, _ROLES.values()):
        if (piece.column(role).str.len_bytes() > LONGEST_ID).any():
            too_long = (piece.column(role).str.len_chars() > LONGEST_ID).fill_null(False)
            piece.reject(too_long, f"an id or name is longer than {LONGEST_ID:,} characters", role)
    if "event" in roles:
        allowed = CHANGE_NAMES if "entityType" in roles else ()
        is_reserved = piece.column("event").str.starts_with("$") & ~piece.column("event").is_in(allowed)
        piece.reject(is_reserved.fill_null(False), "the event's name is reserved", "event")
    if indicators is not None and "event" in roles and "entityType" in roles:
        is_change = piece.column("event").is_in(CHANGE_NAMES) & ~blank(piece.column("entityType"))
        changes = zip(*(piece.column(role).filter(is_change) for role in ("event", "entityType")), strict=True)
        refused = pl.Series([not harness_takes(*change) for change in changes], dtype=pl.Boolean)
        piece.reject(
            is_change.fill_null(False).scatter(is_change.arg_true(), refused),
            "only items have properties",
            "entityType",
        )
    check_properties(piece, pl.repeat(True, len(piece.table), eager=True))
    checked = check_events(
        piece, time_format=options.time_format, users_and_items_only=False, needing_target=indicators or ()
    )

    columns = {name: piece.column(role) for name, role in _ROLES.items() if role in roles}
    if "properties" in roles:
        columns["properties"] = _compact(piece.column("properties"))
    if "creationTime" in roles:
        created = read_times(piece.column("creationTime"), None, str).table
        columns["created"] = created.get_column(
            "plain", default=pl.repeat(None, len(created), dtype=pl.Int64, eager=True)
        )
    table = pl.DataFrame(columns).with_columns(pl.selectors.string().exclude("entity", "target").replace("", None))
    if "name" not in table:
        if indicators is None and options.default_event == UNNAMED_EVENT:
            raise DataError(f"{piece.origin.name} has no event column. Add one, or name it with --columns event=NAME.")
        table = table.with_columns(name=pl.lit(options.default_event))
    return piece.origin, table, checked.times


def _compact(texts: pl.Series) -> pl.Series:
    """JSON as a posted event would have it."""
    rows = texts.is_not_null().arg_true()
    compact = [encode_properties(decode_properties(text)) for text in texts.gather(rows)]
    return texts.clone().scatter(rows, pl.Series(compact, dtype=pl.String))


def read_item_table(source: Source, options: ReadOptions, intake: Intake, progress: Progress) -> ItemSheet:
    table = read_items(source, options, intake, progress)
    no_changes = pl.DataFrame(schema=dict.fromkeys(("event", "item", "properties"), pl.String) | {"order": pl.Int64})
    facts = settle_items(table, no_changes, (), options.time_format, intake.warnings)
    # A date such as 03/04/2026 was read with the help of its whole column, which a store will not have.
    is_local = pl.col("date").is_not_null() & ~pl.col("tag").str.contains(r"^\d{4}")
    as_iso = pl.from_epoch("date", "ms").dt.to_string("%Y-%m-%dT%H:%M:%S%.3fZ")
    values = facts.values.select("item", "name", pl.when(is_local).then(as_iso).otherwise("tag").alias("tag"), "number")
    held: dict[str, dict[str, list[object]]] = {item: {} for item in facts.listed.sort()}
    for item, name, tag, number in values.sort("name", "tag", "number").iter_rows():
        is_text = number is None or len((tag or "").split()) > 1  # 114 552 may be a postcode
        held[item].setdefault(name, []).append(tag if is_text else int(number) if number.is_integer() else number)
    properties = {
        item: {name: each[0] if len(each) == 1 else each for name, each in own.items()} for item, own in held.items()
    }
    items: dict[str, dict[str, object] | None] = {**properties, **dict.fromkeys(facts.deleted)}
    return ItemSheet(
        {item: own for item, own in items.items() if len(item) <= LONGEST_ID}, {*table.names, *values["name"]}
    )
