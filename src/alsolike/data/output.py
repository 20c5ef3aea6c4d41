"""Writing a table piece by piece, in the format that the file's name gives."""

import io
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from alsolike.config.values import as_path
from alsolike.data.output_file import OutputFile
from alsolike.data.reading.blocks import ARROW_CODECS
from alsolike.errors import DataError, listed
from alsolike.kernels.arrays import Codes
from alsolike.kernels.threads import in_order

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_FORMATS = (*_SEPARATORS, ".parquet", ".jsonl", ".ndjson")


class Coded(NamedTuple):
    """The column `texts[codes]`. Parquet stores it that way, so it is not spelt out before it has to be."""

    texts: pl.Series
    codes: Codes


Columns = Mapping[str, pl.Series | Coded]


def to_table(columns: Columns) -> pl.DataFrame:
    return pl.DataFrame(
        {
            name: cells.texts.gather(cells.codes) if isinstance(cells, Coded) else cells
            for name, cells in columns.items()
        }
    )


def _to_arrow(columns: Columns) -> pa.Table:
    def array(cells: pl.Series | Coded) -> pa.Array:
        if not isinstance(cells, Coded):
            return cells.to_arrow()
        texts, codes = cells
        if len(texts) > len(codes):  # every row group holds its whole dictionary
            used, places = np.unique(codes, return_inverse=True)
            texts, codes = texts.gather(used), places.astype(np.uint32)
        return pa.DictionaryArray.from_arrays(
            pl.Series(codes.astype(np.int32)).to_arrow(), texts.to_arrow(), safe=False
        )

    return pa.Table.from_arrays([array(cells) for cells in columns.values()], list(columns))


def _write_parquet(tables: Iterator[pa.Table], file: IO[bytes]) -> int:
    from pyarrow.parquet import ParquetWriter

    first, rows = next(tables), 0
    # Without Arrow's own schema, readers see dictionaries as plain text. Statistics on ids would double the time.
    options = {"store_schema": False, "write_statistics": False, "dictionary_pagesize_limit": 1 << 28}
    with ParquetWriter(file, first.schema, compression="zstd", **options) as writer:
        for table in chain([first], tables):
            writer.write_table(table)
            rows += len(table)
    return rows


class TableFile:
    """A file to be written. It appears whole or not at all."""

    def __init__(self, path: str | os.PathLike[str], inputs: Iterable[object] = ()) -> None:
        name = as_path(path)
        self._codec = ARROW_CODECS.get(name.suffix.lower())
        self._format = (Path(name.stem) if self._codec else name).suffix.lower()
        if self._format not in _FORMATS or (self._codec and self._format == ".parquet"):
            raise DataError(
                f"{path} does not name a format. End it in one of {listed(_FORMATS)}; "
                f"a text format may be followed by {listed(ARROW_CODECS)}."
            )
        self._file = OutputFile(path, inputs)

    def as_cells(self, texts: pl.Series) -> pl.Series:
        """Users' text as this format must hold it: in CSV, an apostrophe keeps a formula from running."""
        if self._format not in _SEPARATORS:
            return texts
        is_formula = texts.str.contains(r"^(?:\s*[=+\-@\u{FF1D}\u{FF0B}\u{FF0D}\u{FF20}]|[\t\r\n])")
        return ("'" + texts).zip_with(is_formula & ~texts.str.contains(r"^-[0-9]+$"), texts)

    def write[Task](self, make: Callable[[Task], Columns], tasks: Iterable[Task]) -> int:
        """Write `make(task)` for one task or more, in order and on every thread. Returns the number of rows."""
        with self._file.replacing() as file:
            if self._format == ".parquet":
                return _write_parquet(in_order(lambda task: _to_arrow(make(task)), tasks), file)
            rows = 0
            with pa.output_stream(file, compression=self._codec) as stream:
                for size, text in in_order(lambda each: self._encode(make(each[1]), each[0] == 0), enumerate(tasks)):
                    stream.write(text.getbuffer())
                    rows += size
            return rows

    def write_tables(self, tables: Iterable[pl.DataFrame]) -> int:
        return self.write(pl.DataFrame.to_dict, tables)

    def _encode(self, columns: Columns, is_first: bool) -> tuple[int, io.BytesIO]:
        table, text = to_table(columns), io.BytesIO()
        if self._format in _SEPARATORS:
            table.write_csv(text, separator=_SEPARATORS[self._format], include_header=is_first)
        else:
            table.write_ndjson(text)
        return len(table), text
