"""One JSON object to a line. polars reads regular blocks; a JSON5 reader finds what is wrong with the others."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import Any

import msgspec
import polars as pl
import pyjson5

from alsolike.config.lenient_json import decode_json5
from alsolike.config.values import id_text
from alsolike.data.reading.blocks import Block
from alsolike.data.reading.columns import Layout
from alsolike.data.reading.pieces import Origin, Piece, line_numbers
from alsolike.errors import DataError, reason_of, shown

WHOLE_OBJECT = "\0object"  # the column that holds each line's JSON, for a layout that keeps other columns

_SAMPLE_LINES = 1000
_FEW_LINES = 1000
_ID_ROLES = ("user", "item", "event")
_EVENT_LINE_KEYS = ("event", "entityId", "targetEntityId", "eventTime")


class EventLinesError(DataError):
    """A table was expected, but the file holds `$set` lines or other events."""


def array_to_lines(text: bytes, name: str) -> bytes:
    """Rewrite one JSON array as a line for each member."""
    try:
        return msgspec.json.Encoder().encode_lines(msgspec.json.decode(text, type=list))
    except (ValueError, RecursionError) as fault:
        raise DataError(f"{name} is not a valid JSON array: {reason_of(fault)}. Mend it there.") from None


def read_json_lines(blocks: Iterator[Block], name: str, unit: str, layout: Layout) -> Iterator[Callable[[], Piece]]:
    first = next(blocks)
    sample = filter(None, map(_object, first.text.split(b"\n", _SAMPLE_LINES)[:_SAMPLE_LINES]))
    keys = list(dict.fromkeys(key for entry in sample for key in entry))
    if not keys:
        first.decoded(name)
        raise DataError(f"{name}, line 1: not a JSON object. Write each object whole on a line of its own.")
    if "entityId" in keys:
        if layout.keeps_other_columns:
            raise EventLinesError(f"{name} holds event lines, not a table of items.")
        keys = list(dict.fromkeys([*keys, *_EVENT_LINE_KEYS, *layout.line_roles]))
    roles = layout.resolve(keys, name)
    if "time" in layout.usual and "time" not in roles.values():
        roles.setdefault("time", "time")  # in case only later lines have one
    origin = Origin(name, unit, keys, roles)
    parse = partial(_parse, all_properties=layout.keeps_details)
    if layout.keeps_other_columns:
        parse = partial(_parse_by_line, keep_objects=True)
    return (partial(parse, block, origin) for block in chain([first], blocks))


def _object(line: str | bytes) -> dict[str, Any] | None:
    """JSON5 also takes the NaN that Python writes, and a trailing comma."""
    try:
        entry = decode_json5(line if isinstance(line, str) else line.decode())
    except pyjson5.Json5Exception, ValueError:
        return None
    return entry if isinstance(entry, dict) else None


def _parse(block: Block, origin: Origin, all_properties: bool) -> Piece:
    """Halve a block that has a bad line, so that only the lines near it are read one by one."""
    if piece := _parse_regular(block, origin, all_properties):
        return piece
    middle = block.text.rfind(b"\n", 0, len(block.text) // 2) + 1
    if block.line_count <= _FEW_LINES or not middle:
        return _parse_by_line(block, origin)
    above = block.text.count(b"\n", 0, middle)
    piece = _parse(Block(block.text[:middle], block.first_line, above), origin, all_properties)
    piece.extend(
        _parse(Block(block.text[middle:], block.first_line + above, block.line_count - above), origin, all_properties)
    )
    return piece


def _parse_regular(block: Block, origin: Origin, all_properties: bool) -> Piece | None:
    """Read a block in which every line is blank or an object with plain ids."""
    keys = [key for role, key in origin.roles.items() if role != "properties" or all_properties]
    try:
        table = pl.read_ndjson(b"\n" + block.text, schema=dict.fromkeys(keys, pl.String))
    except pl.exceptions.PolarsError:
        return None
    # polars writes a nested value out as text, which would then pass for an id.
    ids = [table[origin.roles[role]] for role in _ID_ROLES if role in origin.roles]
    if any((cells.str.starts_with("[") | cells.str.starts_with("{")).any() for cells in ids):
        return None
    lines = line_numbers(block.first_line, block.line_count)
    if len(table) < len(lines):
        lines = lines.filter([bool(line.strip()) for line in block.text.split(b"\n")[: len(lines)]])
    if len(table) != len(lines):
        return None
    piece = Piece(origin, table, lines)
    if key := origin.roles.get("properties"):  # polars would garble some keys, so these lines are read again
        properties = pl.repeat(None, len(table), dtype=pl.String, eager=True)
        wanted = table[key] != "{}" if all_properties else piece.column("event").str.starts_with("$")
        if len(rows := wanted.arg_true()):
            texts = block.text.split(b"\n")
            entries = [_object(texts[line - block.first_line]) for line in lines.gather(rows)]
            found = [_cell(entry.get(key), "properties") for entry in entries if entry is not None]
            if len(found) < len(entries):
                return None
            properties.scatter(rows, pl.Series(found, dtype=pl.String))
        piece.table = table.with_columns(properties.alias(key))
    return piece


def _parse_by_line(block: Block, origin: Origin, *, keep_objects: bool = False) -> Piece:
    piece = Piece(origin, pl.DataFrame(), pl.Series())
    rows, numbers = [], []
    for number, line in enumerate(block.decoded(origin.name).split("\n"), block.first_line):
        if not line.strip():
            continue
        if (entry := _object(line.strip().removesuffix(","))) is None:
            piece.fault(number, "not a JSON object", shown(line.strip()))
            continue
        try:
            row = [_cell(entry.get(key), role) for role, key in origin.roles.items()]
        except ValueError:
            piece.fault(number, "a list or object where one value belongs", shown(line.strip()))
            continue
        rows.append([*row, msgspec.json.encode(entry).decode()] if keep_objects else row)
        numbers.append(number)
    names = [*origin.roles.values(), *[WHOLE_OBJECT] * keep_objects]
    piece.table = pl.DataFrame(rows, schema=dict.fromkeys(names, pl.String), orient="row")
    piece.lines = pl.Series(numbers, dtype=pl.Int64)
    return piece


def _cell(value: object, role: str) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, float) and math.isnan(value):
        return None
    return id_text(value) if role in _ID_ROLES else msgspec.json.encode(value).decode()
