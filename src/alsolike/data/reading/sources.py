"""Choosing a reader for each file of a source, and running it on a pool of threads."""

import codecs
import io
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple
from urllib.parse import unquote

import polars as pl

from alsolike.config.values import as_path
from alsolike.data.reading import blocks
from alsolike.data.reading.columns import Layout
from alsolike.data.reading.delimited import read_delimited
from alsolike.data.reading.json_lines import array_to_lines, read_json_lines
from alsolike.data.reading.pieces import Intake, Origin, PendingPiece, Piece, line_numbers
from alsolike.data.reading.tables import PIECE_ROWS, read_table
from alsolike.errors import DataError, listed, reason_of
from alsolike.kernels.threads import in_order
from alsolike.progress import Progress

Source = Any  # a path to a file or folder; a polars, pandas or Arrow table; or `Streamed`

_DAMAGE = (OSError, EOFError, lzma.LZMAError, zlib.error, zipfile.BadZipFile, pl.exceptions.PolarsError)


class Streamed(NamedTuple):
    """A table that is fetched a part at a time, on several threads."""

    parts: Iterable[Callable[[], pl.DataFrame]]
    part_count: int


def files_of(path: Path) -> list[Path]:
    """The files that reading `path` would open."""
    with _naming_damage(str(path)):
        return [file for file, _ in _files(path, Intake())]


def name_of(source: Source, noun: str) -> str:
    return str(source) if isinstance(source, str | os.PathLike) else f"The table of {noun}"


def read_pieces[Prepared](
    source: Source, noun: str, layout: Layout, prepare: Callable[[Piece], Prepared], intake: Intake, progress: Progress
) -> Iterator[Prepared]:
    """Yield `prepare(piece)` for each piece, in order. What it leaves out of a piece is counted in `intake`."""
    pending: Iterator[PendingPiece]
    if isinstance(source, str | os.PathLike):
        with _naming_damage(str(source)):
            files = _files(as_path(source), intake)
            progress.step(f"Reading {noun}", sum(file.stat().st_size for file, _ in files) or None)
        intake.files = len(files)
        pending = (part for file, partition in files for part in _read_file(file, partition, layout))
    elif isinstance(source, Streamed):
        progress.step(f"Reading {noun}", source.part_count)
        pending = ((partial(_fetch, part, name_of(source, noun), layout), 1) for part in source.parts)
    else:
        progress.step(f"Reading {noun}")
        pending = ((read, 0) for read in _guarded(read_table(source, name_of(source, noun), layout), noun))

    def work(part: PendingPiece) -> tuple[Piece, Prepared, int]:
        piece = part[0]()
        return piece, prepare(piece), part[1]

    for piece, prepared, size in in_order(work, pending):
        intake.count(piece)
        yield prepared
        progress.advance(size)


def _fetch(part: Callable[[], pl.DataFrame], name: str, layout: Layout) -> Piece:
    table = part()
    return Piece(
        Origin(name, "row", table.columns, layout.resolve(table.columns, name)), table, line_numbers(1, len(table))
    )


def _guarded(reads: Iterator[Callable[[], Piece]], noun: str) -> Iterator[Callable[[], Piece]]:
    with _naming_damage(name_of(None, noun)):
        yield from reads


@contextmanager
def _naming_damage(name: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise DataError(f"{name} does not exist. Check the path.") from None
    except PermissionError:
        raise DataError(f"{name} cannot be read: permission denied. Give this user access to it.") from None
    except (*_DAMAGE, pl.exceptions.PanicException) as fault:
        raise DataError(
            f"{name} cannot be read: {reason_of(fault)}. If it is damaged or cut short, export it again."
        ) from None


def _files(path: Path, intake: Intake) -> list[tuple[Path, dict[str, str]]]:
    """A folder's files, each with the `key=value` folders above it, as Spark writes a partitioned table."""
    if not path.is_dir():
        return [(path, {})]
    files: list[tuple[Path, dict[str, str]]] = []
    for entry in sorted(entry for entry in path.iterdir() if not entry.name.startswith((".", "_"))):
        key, equals, value = entry.name.partition("=")
        if not entry.is_dir():
            files.append((entry, {}))
        elif equals:
            files += [(file, {key: unquote(value)} | partition) for file, partition in _files(entry, intake)]
        else:
            intake.warn(f"The folder {entry} was not read: only the files directly in {path} are.")
    return files


def _read_file(path: Path, partition: dict[str, str], layout: Layout) -> Iterator[PendingPiece]:
    name, suffix = str(path), path.suffix.lower()
    own = replace(layout, named={role: column for role, column in layout.named.items() if column not in partition})
    with _naming_damage(name), path.open("rb") as file:
        stream = blocks.decompressed(file, suffix, name)
        start = stream.read(blocks.BLOCK_BYTES)
        if start.startswith(b"PAR1") or suffix == ".parquet":
            on_disk = stream is file and file.seekable()
            table = pl.scan_parquet(path if on_disk else start + stream.read(), glob=False, hive_partitioning=False)
            rows = table.select(pl.len()).collect().item()
            size = path.stat().st_size * min(PIECE_ROWS, rows) // max(rows, 1)
            yield from ((_partitioned(read, partition, layout), size) for read in read_table(table, name, own))
            return
        position = 0
        for read in _read_text(start, stream, name, own):
            before, position = position, file.tell() if file.seekable() else 0
            yield _partitioned(read, partition, layout), position - before


def _read_text(start: bytes, stream: IO[bytes], name: str, layout: Layout) -> Iterator[Callable[[], Piece]]:
    head = start[:4096].removeprefix(codecs.BOM_UTF8).lstrip()
    if not head and len(start) <= 4096:
        return iter(())
    if head.count(b"\0") > 3 or head.startswith((b"\x1f\x8b", b"\x28\xb5\x2f\xfd")):
        raise DataError(
            f"{name} is not UTF-8 text or Parquet. Save a spreadsheet or UTF-16 text as CSV in UTF-8, "
            f"and end a compressed file's name in one of {listed(blocks.COMPRESSIONS)}."
        )
    if re.match(rb"\[\s*[{\]]", head):
        lines = array_to_lines(start.removeprefix(codecs.BOM_UTF8) + stream.read(), name)
        parts = blocks.blocks(lines, io.BytesIO(), name, quoted=False)
        return read_json_lines(parts, name, "entry", layout) if lines else iter(())
    if head.startswith(b"{") or re.search(r"(?i)\.(json|jsonl|ndjson)(\.\w+)?$", name):
        return read_json_lines(blocks.blocks(start, stream, name, quoted=False), name, "line", layout)
    return read_delimited(blocks.blocks(start, stream, name, quoted=True), name, layout)


def _partitioned(read: Callable[[], Piece], partition: dict[str, str], layout: Layout) -> Callable[[], Piece]:
    return partial(_with_partition, read, partition, layout) if partition else read


def _with_partition(read: Callable[[], Piece], partition: dict[str, str], layout: Layout) -> Piece:
    piece = read()
    origin = piece.origin
    added = {key: value for key, value in partition.items() if key not in piece.table.columns}
    columns = [*origin.columns, *added]
    piece.origin = replace(origin, columns=columns, roles=origin.roles | layout.resolve(columns, origin.name))
    piece.table = piece.table.with_columns(pl.lit(value).alias(key) for key, value in added.items())
    return piece
