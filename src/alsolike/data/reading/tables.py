"""Typed tables: polars, pandas and Arrow ones, and Parquet files."""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import polars as pl
import pyarrow as pa

from alsolike.config.values import id_text
from alsolike.data.reading.columns import Layout
from alsolike.data.reading.pieces import Origin, Piece, line_numbers
from alsolike.errors import DataError, reason_of

PIECE_ROWS = 1 << 18


def read_table(table: Any, name: str, layout: Layout) -> Iterator[Callable[[], Piece]]:
    is_pandas = "pandas" in sys.modules and isinstance(table, sys.modules["pandas"].DataFrame)
    if is_pandas:
        table = table.reset_index(drop=not any(table.index.names) or bool(set(table.index.names) & set(table.columns)))
        columns = [str(column) for column in table.columns]
    else:
        table = _lazy(table, name)
        columns = table.collect_schema().names()
    origin = Origin(name, "row", columns, layout.resolve(columns, name))
    used = [at for at, column in enumerate(columns) if layout.keeps_other_columns or column in origin.roles.values()]
    if is_pandas:
        table = pl.DataFrame({columns[at]: _from_pandas(table.iloc[:, at]) for at in used}).lazy()
    else:
        table = table.select(pl.nth(used))
    done = 0
    for batch in table.collect_batches(chunk_size=PIECE_ROWS):
        yield partial(Piece, origin, batch, line_numbers(done + 1, len(batch)))
        done += len(batch)


def _lazy(table: Any, name: str) -> pl.LazyFrame:
    if isinstance(table, pl.DataFrame | pl.LazyFrame):
        return table.lazy()
    try:
        return pl.DataFrame(table, infer_schema_length=None, strict=False).lazy()
    except (TypeError, ValueError) as fault:
        raise DataError(
            f"{name} cannot be read ({reason_of(fault)}). Pass a path, or a polars, pandas or Arrow table."
        ) from None


def _from_pandas(column: Any) -> pl.Series:
    try:
        cells = pa.array(column, from_pandas=True)
        if not isinstance(cells.type, pa.BaseExtensionType):
            return pl.Series(cells)
    except (pa.ArrowException, OverflowError):
        pass
    # Text mixed with numbers, as pandas reads a column of stock codes, or objects such as UUIDs.
    texts = [None if missing else _text(cell) for cell, missing in zip(column, column.isna(), strict=True)]
    return pl.Series(texts, dtype=pl.String)


def _text(cell: object) -> str:
    return id_text(cell) if isinstance(cell, bool | float) else str(cell)
