"""CSV and its relatives. polars reads regular blocks; Python's reader finds what is wrong with the others."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice

import polars as pl

from alsolike.data.reading.blocks import LONGEST_LINE, Block
from alsolike.data.reading.columns import Layout, MissingColumnError
from alsolike.data.reading.pieces import Origin, Piece, blank, line_numbers
from alsolike.errors import shown

_SEPARATORS = ",\t;| "
_LINES_BEFORE_HEADER = 50


@dataclass(frozen=True)
class _Header:
    origin: Origin
    separator: str
    lines: int  # the header's own, and those above it
    padded: bool  # it has spaces around its names, so the spaces around cells are layout too


def read_delimited(blocks: Iterator[Block], name: str, layout: Layout) -> Iterator[Callable[[], Piece]]:
    first = next(blocks)
    header = _find_header(first, name, layout)
    below = first.text.split(b"\n", header.lines)[header.lines :]
    rest = Block(b"".join(below), first.first_line + header.lines, first.line_count - header.lines)
    return (partial(_parse, block, header) for block in chain([rest], blocks))


def _find_header(block: Block, name: str, layout: Layout) -> _Header:
    """The first line that names the required columns, with the separator that makes it do so."""
    top = b"\n".join(block.text.split(b"\n", _LINES_BEFORE_HEADER)[:_LINES_BEFORE_HEADER])
    complaints = []
    for number, line in enumerate(block._replace(text=top).decoded(name).split("\n")):
        for separator in sorted(_SEPARATORS[:-1], key=line.count, reverse=True) + [" "] * layout.by_position:
            cells = _cells(line, separator)
            names = [str(at + 1) if layout.by_position else cell.strip() for at, cell in enumerate(cells)]
            try:
                roles = layout.resolve(names, name)
            except MissingColumnError as complaint:
                complaints.append((len(cells), -number, complaint))
                continue
            # polars needs distinct names. A repeated one has no role, or `resolve` would have refused it.
            names = [f"{cell} ({at + 1})" if not cell or cell in names[:at] else cell for at, cell in enumerate(names)]
            origin = Origin(name, "line", names, roles, untyped=True)
            spaced = line.count(f"{separator} ") >= len(cells) - 1 > 0 or line.rstrip("\r").endswith(" ")
            return _Header(origin, separator, number + (not layout.by_position), spaced and not layout.by_position)
    raise max(complaints, key=lambda complaint: complaint[:2])[2]


def _cells(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return []


def _parse(block: Block, header: _Header) -> Piece:
    piece = _parse_regular(block, header) or _parse_by_line(block, header)
    if header.padded:
        piece.table = piece.table.select(pl.all().str.strip_chars(" "))
    # Drop empty rows, and the header where joining files repeated it. One column tells if there may be any.
    named = [piece.column(role) for role in header.origin.roles]
    if (blank(named[0]) | (named[0] == named[0].name) | named[0].str.starts_with(" ")).any():
        empty = pl.all_horizontal(pl.all().str.strip_chars().fill_null("") == "")
        repeats_header = pl.all_horizontal(cells.eq_missing(cells.name) for cells in named) & (header.lines > 0)
        piece.keep(~piece.table.select(empty | repeats_header).to_series())
    return piece


def _parse_regular(block: Block, header: _Header) -> Piece | None:
    """Read a block in which each line is one row that is no wider than the header."""
    if header.padded and b'"' in block.text:
        return None
    columns = header.origin.columns
    stand_in_header = header.separator.join(f"c{at}" for at in range(len(columns))) + "\n"
    with suppress(pl.exceptions.PolarsError):
        table = pl.read_csv(stand_in_header.encode() + block.text, separator=header.separator, infer_schema=False)
        if len(table) == block.line_count and (b'"' not in block.text or _is_well_quoted(block.text, header.separator)):
            table.columns = list(columns)
            return Piece(header.origin, table, line_numbers(block.first_line, len(table)))
    return None


def _is_well_quoted(text: bytes, separator: str) -> bool:
    """polars would read `"red" and "blue"` as `red and blue`."""
    gap = re.escape(separator)
    cell = rf'"(?:[^"\n]|"")*"|[^"{gap}\n][^{gap}\n]*|'
    return bool(pl.Series([text]).cast(pl.String).str.contains(rf"\A(?:(?:{cell})(?:[{gap}]|\r?\n|\z))*\z").item())


def _parse_by_line(block: Block, header: _Header) -> Piece:
    origin, separator, width = header.origin, header.separator, len(header.origin.columns)
    text = block.decoded(origin.name)
    if header.padded:
        text = re.sub(rf'" +(?=[{re.escape(separator)}\r\n]|\Z)', '"', text)
    lines = io.StringIO(text, newline="\n").readlines()
    named = [origin.columns.index(name) for name in origin.roles.values()]
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))
    piece = Piece(origin, pl.DataFrame(), pl.Series())
    rows, numbers, done = [], [], 0
    while done < len(lines):
        start = done
        unread = map(lines.__getitem__, range(start, len(lines)))
        reader = csv.reader(unread, delimiter=separator, skipinitialspace=header.padded, strict=True)
        try:
            for cells in reader:
                row = cells if len(cells) == width else (cells + [""] * width)[:width]
                if start + reader.line_num > done + 1 and any(separator in row[at].partition("\n")[2] for at in named):
                    raise csv.Error  # two stray quotes have made one id of the rows between them
                if any(cell.strip() for cell in islice(cells, width, None)):
                    piece.fault(block.first_line + done, "more cells than the header has", shown(lines[done].strip()))
                else:
                    rows.append(row)
                    numbers.append(block.first_line + done)
                done = start + reader.line_num
        except csv.Error:
            piece.fault(block.first_line + done, "a quote is misplaced or not closed", shown(lines[done].strip()))
            done += 1
    piece.table = pl.DataFrame(rows, schema=dict.fromkeys(origin.columns, pl.String), orient="row")
    piece.lines = pl.Series(numbers, dtype=pl.Int64)
    return piece
