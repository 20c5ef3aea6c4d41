"""CSV and its relatives. polars reads regular lines; Python's reader takes the others, or finds their fault."""

import csv
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain

import numpy as np
import polars as pl

from alsolike.data.reading.blocks import LONGEST_LINE, Block
from alsolike.data.reading.columns import Layout, MissingColumnError
from alsolike.data.reading.pieces import Origin, Piece, blank, line_numbers
from alsolike.errors import shown
from alsolike.kernels.arrays import Flags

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
    piece = _parse_regular(block, header) or _parse_mixed(block, header)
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
    with suppress(pl.exceptions.PolarsError):
        if b'"' not in block.text or _is_well_quoted(pl.Series([block.text]).cast(pl.String), header).item():
            table = _read_rows(block.text, header)
            if len(table) == block.line_count:
                return Piece(header.origin, table, line_numbers(block.first_line, len(table)))
    return None


def _is_well_quoted(texts: pl.Series, header: _Header) -> pl.Series:
    """Whether quotes only enclose whole cells within a line. polars reads `"red" and "blue"` as `red and blue`."""
    gap = re.escape(header.separator)
    return texts.str.contains(rf'\A(?:(?:"(?:[^"\n]|"")*"|[^"{gap}\n]*)(?:[{gap}]|\r?\n|\r?\z))*\z')


def _read_rows(text: bytes, header: _Header) -> pl.DataFrame:
    columns = header.origin.columns
    stand_in_header = header.separator.join(f"c{at}" for at in range(len(columns))) + "\n"
    table = pl.read_csv(stand_in_header.encode() + text, separator=header.separator, infer_schema=False)
    table.columns = list(columns)
    return table


def _parse_mixed(block: Block, header: _Header) -> Piece:
    """Read the odd lines one by one, and the others at full speed."""
    lines = pl.Series(block.decoded(header.origin.name).split("\n")[: block.line_count], dtype=pl.String)
    trimmed = lines.str.strip_chars_end("\r").str.strip_chars_end(header.separator)
    narrow = trimmed.str.count_matches(header.separator, literal=True) < len(header.origin.columns)
    regular = (narrow & _is_well_quoted(trimmed, header)).to_numpy(writable=True)
    piece = _parse_odd_lines(lines.to_list(), regular, block.first_line, header)
    rest = _read_rows((trimmed.filter(regular) + "\n").str.join().item().encode(), header)
    numbers = pl.concat([piece.lines, line_numbers(block.first_line, len(lines)).filter(regular)])
    order = numbers.arg_sort()
    piece.table, piece.lines = pl.concat([piece.table, rest])[order], numbers[order]
    return piece


def _parse_odd_lines(lines: list[str], regular: Flags, first_line: int, header: _Header) -> Piece:
    """Read each row that starts on a line that is not `regular`, and mark its further lines as not regular."""
    origin, separator, width = header.origin, header.separator, len(header.origin.columns)
    named = [origin.columns.index(name) for name in origin.roles.values()]
    space_after_quote = re.compile(rf'" +(?=[{re.escape(separator)}\r]|\Z)')

    def text_of(line: int) -> str:
        return (space_after_quote.sub('"', lines[line]) if header.padded else lines[line]) + "\n"

    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))
    piece = Piece(origin, pl.DataFrame(), pl.Series())
    rows, numbers, end = [], [], 0
    for start in np.flatnonzero(~regular).tolist():
        if start < end:
            continue
        unread = map(text_of, range(start, len(lines)))
        reader = csv.reader(unread, delimiter=separator, skipinitialspace=header.padded, strict=True)
        try:
            cells = next(reader) + [""] * width
            if any(separator in cells[at].partition("\n")[2] for at in named):
                raise csv.Error  # two stray quotes have made one id of the rows between them
        except csv.Error:
            piece.fault(first_line + start, "a quote is misplaced or not closed", shown(lines[start].strip()))
            continue
        end = start + reader.line_num
        regular[start:end] = False
        if "".join(cells[width:]).strip():
            piece.fault(first_line + start, "more cells than the header has", shown(lines[start].strip()))
        else:
            rows.append(cells[:width])
            numbers.append(first_line + start)
    piece.table = pl.DataFrame(rows, schema=dict.fromkeys(origin.columns, pl.String), orient="row")
    piece.lines = pl.Series(numbers, dtype=pl.Int64)
    return piece
