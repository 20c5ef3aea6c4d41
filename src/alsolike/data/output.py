"""Writing a table piece by piece, in the format that the file's name gives."""

import io
import os
import secrets
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import IO, TypeVar

import polars as pl
import pyarrow as pa
from polars.io.plugins import register_io_source

from alsolike.data.reading.blocks import ARROW_CODECS
from alsolike.errors import DataError, listed, reason_of
from alsolike.kernels.threads import in_order

Task = TypeVar("Task")

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_FORMATS = (*_SEPARATORS, ".parquet", ".jsonl", ".ndjson")


class TableFile:
    """A file to be written. It appears whole or not at all."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = Path(path).expanduser()
        self._codec = ARROW_CODECS.get(self._path.suffix.lower())
        self._format = (Path(self._path.stem) if self._codec else self._path).suffix.lower()
        if self._format not in _FORMATS or (self._codec and self._format == ".parquet"):
            raise DataError(
                f"{path} does not name a format. End it in one of {listed(_FORMATS)}; "
                f"a text format may be followed by {listed(ARROW_CODECS)}."
            )
        if self._path.is_dir():
            raise DataError(f"{path} is a folder. Name a file to write.")

    def as_cells(self, texts: pl.Series) -> pl.Series:
        """Users' text as this format must hold it: in CSV, an apostrophe keeps a formula from running."""
        if self._format not in _SEPARATORS:
            return texts
        is_formula = texts.str.contains(r"^(?:\s*[=+\-@\u{FF1D}\u{FF0B}\u{FF0D}\u{FF20}]|[\t\r\n])")
        return ("'" + texts).zip_with(is_formula & ~texts.str.contains(r"^-[0-9]+$"), texts)

    def write(self, schema: pl.Schema, make: Callable[[Task], pl.DataFrame], tasks: Iterable[Task]) -> int:
        """Write `make(task)` for each task, in order and on every thread. Returns the number of rows."""
        rows = 0

        def make_text(task: Task) -> tuple[int, io.BytesIO]:
            table = make(task)
            return len(table), self._encode(table, header=False)

        def make_tables(*_: object) -> Iterator[pl.DataFrame]:
            nonlocal rows
            for table in in_order(make, tasks):
                rows += len(table)
                yield table

        with self._replacing() as file:
            if self._format == ".parquet":
                register_io_source(make_tables, schema=schema).sink_parquet(file)
                return rows
            with pa.output_stream(file, compression=self._codec) as stream:
                stream.write(self._encode(pl.DataFrame(schema=schema), header=True).getbuffer())
                for size, text in in_order(make_text, tasks):
                    stream.write(text.getbuffer())
                    rows += size
        return rows

    def write_pieces(self, pieces: Iterator[pl.DataFrame]) -> int:
        """Write one or more tables of the same shape."""
        first = next(pieces)
        return self.write(first.schema, lambda piece: piece, chain([first], pieces))

    def _encode(self, table: pl.DataFrame, *, header: bool) -> io.BytesIO:
        text = io.BytesIO()
        if self._format in _SEPARATORS:
            table.write_csv(text, separator=_SEPARATORS[self._format], include_header=header)
        else:
            table.write_ndjson(text)
        return text

    @contextmanager
    def _replacing(self) -> Iterator[IO[bytes]]:
        target = self._path.resolve()
        unfinished = target.with_name(f".{secrets.token_hex(8)}.unfinished")
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            try:
                with unfinished.open("xb") as file:
                    yield file
                unfinished.replace(target)
            finally:
                unfinished.unlink(missing_ok=True)
        except (OSError, pl.exceptions.ComputeError) as fault:
            raise DataError(f"{self._path} cannot be written: {reason_of(fault)}. Choose another place.") from None
