"""Which rows of a piece are usable events, and which are `$set`, `$unset` and `$delete`."""

import re
from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import msgspec
import polars as pl

from alsolike.data.event_json import is_too_deep
from alsolike.data.item_states import CHANGE_NAMES
from alsolike.data.reading.pieces import Piece, blank
from alsolike.data.reading.times import Readings, read_times

CHANGES = {"row": pl.Int64, "event": pl.String, "type": pl.String, "item": pl.String, "properties": pl.String}
UNREADABLE_TIME = "the time is not readable"

_IS_CHANGE = "\0is change"  # a column of our own, so that it is filtered with the others


class Checked(NamedTuple):
    """A piece of usable rows. A change stays among them, with its entity as the user, until times are settled."""

    piece: Piece
    times: Readings | None
    event_ids: pl.DataFrame | None  # row, and 128 bits of hash in place of the text
    changes: pl.DataFrame | None


def check_events(
    piece: Piece, *, time_format: str | None, users_and_items_only: bool, needing_target: Collection[str] | None = None
) -> Checked:
    """Among event lines, those `needing_target` must have one. By default, all but changes must."""
    roles = piece.origin.roles
    piece.make_text("user", "item", "event", "entityType", "targetEntityType", "eventId")
    piece.reject(blank(piece.column("user")), "no entityId" if "entityType" in roles else "no user")
    if "event" in roles:
        piece.reject(blank(piece.column("event")), "no event name")
    if "event" in roles and "entityType" in roles:
        piece.table = piece.table.with_columns(piece.column("event").is_in(CHANGE_NAMES).alias(_IS_CHANGE))
        _check_changes(piece)
        if users_and_items_only and "targetEntityType" in roles:
            usual = piece.column("entityType").eq_missing("user") & piece.column("targetEntityType").eq_missing("item")
            piece.reject(~usual & ~_is_change(piece), "not from a user to an item")
        needs_one = ~_is_change(piece) if needing_target is None else piece.column("event").is_in(list(needing_target))
        piece.reject(blank(piece.column("item")) & needs_one, "no targetEntityId")
        piece.table = piece.table.with_columns(piece.column("item").fill_null(""))
        times = _times(piece, time_format)
        return Checked(piece, times, _event_ids(piece), _changes(piece))
    piece.reject(blank(piece.column("item")), "no item")
    return Checked(piece, _times(piece, time_format), None, None)


def _times(piece: Piece, time_format: str | None) -> Readings | None:
    if "time" not in piece.origin.roles or piece.column("time").null_count() == len(piece.table):
        return None
    cells = _with_date(piece) if "date" in piece.origin.roles else piece.column("time")
    readings = read_times(cells, time_format, lambda row: piece.origin.place(piece.lines[row]))
    unread = readings.table.select(pl.all_horizontal(pl.all().is_null())).to_series()
    if not unread.any():
        return readings
    unread &= ~blank(cells.fill_nan(None) if cells.dtype.is_float() else cells)
    piece.reject(unread, UNREADABLE_TIME, "time")
    return replace(readings, table=readings.table.filter(~unread))


def _with_date(piece: Piece) -> pl.Series:
    """The time column, joined to a date column beside it if it holds only the time of day."""
    times = piece.column("time")
    if not times.dtype.is_nested() and not isinstance(times.dtype, pl.Duration):
        first = "".join(times.drop_nulls().head(1).cast(pl.String, strict=False).fill_null("")).strip()
        if re.match(r"\d\d?:\d\d", first):
            dates, clock = piece.column("date").cast(pl.String), times.cast(pl.String).str.strip_chars()
            times = pl.select(pl.concat_str(dates, clock, separator=" ", ignore_nulls=True)).to_series()
        elif re.fullmatch(r"\d{1,6}", first):
            times = piece.column("date")
    piece.table = piece.table.with_columns(times.alias(piece.origin.roles["time"]))
    return times


def _is_change(piece: Piece) -> pl.Series:
    return piece.table[_IS_CHANGE]


def _check_changes(piece: Piece) -> None:
    if not _is_change(piece).any():
        return
    piece.reject(_is_change(piece) & blank(piece.column("entityType")), "no entityType")
    check_properties(piece, _is_change(piece))


def check_properties(piece: Piece, wanted: pl.Series) -> None:
    """Drop the `wanted` rows whose properties are not an object. The rest of them then hold JSON text."""
    if "properties" in piece.origin.roles:
        if isinstance((cells := piece.column("properties")).dtype, pl.Struct):
            piece.table = piece.table.with_columns(_as_json(cells, wanted))
        piece.make_text("properties")
        given = wanted & ~blank(piece.column("properties"))
        objects = [_is_object(text) for text in piece.column("properties").filter(given)]
        piece.reject(
            given.scatter(given.arg_true(), ~pl.Series(objects, dtype=pl.Boolean)), "bad properties", "properties"
        )


def _as_json(structs: pl.Series, wanted: pl.Series) -> pl.Series:
    """A struct column has every key of any row, so a null is a key that was not sent."""
    sent = ({key: value for key, value in (row or {}).items() if value is not None} for row in structs.filter(wanted))
    texts = pl.Series([msgspec.json.encode(row, enc_hook=str).decode() for row in sent], dtype=pl.String)
    return (
        pl.repeat(None, len(structs), dtype=pl.String, eager=True).scatter(wanted.arg_true(), texts).alias(structs.name)
    )


def _is_object(text: str) -> bool:
    try:
        return not is_too_deep(msgspec.json.decode(text, type=dict | None))
    except ValueError, RecursionError:
        return False


def _changes(piece: Piece) -> pl.DataFrame | None:
    if not (is_change := _is_change(piece)).any():
        return None
    columns = {"event": "event", "type": "entityType", "item": "user", "properties": "properties"}
    present = {name: piece.column(role) if role in piece.origin.roles else None for name, role in columns.items()}
    return pl.DataFrame(present).with_row_index("row").filter(is_change).cast(pl.Schema(CHANGES))


def _event_ids(piece: Piece) -> pl.DataFrame | None:
    if "eventId" not in piece.origin.roles or not (given := ~blank(piece.column("eventId"))).any():
        return None
    ids = piece.column("eventId").filter(given)
    return pl.DataFrame({"row": given.arg_true().cast(pl.Int64), "hash": ids.hash(1), "second_hash": ids.hash(2)})
