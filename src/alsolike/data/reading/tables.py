"""Typed tables: polars, pandas and Arrow ones, and Parquet files."""

import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec
import numpy as np
import polars as pl
import pyarrow as pa

from alsolike.config.values import id_text
from alsolike.data.reading.columns import Layout
from alsolike.data.reading.pieces import Origin, Piece, line_numbers
from alsolike.errors import DataError, reason_of

PIECE_ROWS = 1 << 18

_LISTS = (list, tuple, set, np.ndarray)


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
        json_column = origin.roles.get("properties")
        table = pl.LazyFrame(
            {columns[at]: _from_pandas(table.iloc[:, at], holds_json=columns[at] == json_column) for at in used}
        )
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


def _from_pandas(column: Any, *, holds_json: bool) -> pl.Series:
    with suppress(pa.ArrowException, OverflowError):
        if not holds_json and not isinstance((array := pa.array(column, from_pandas=True)).type, pa.BaseExtensionType):
            return pl.Series(array)
    # Kinds mixed in one column, as pandas reads stock codes or fills gaps among lists, or objects such as UUIDs.
    cells = [None if missing else cell for cell, missing in zip(column, column.isna(), strict=True)]
    if any(isinstance(cell, _LISTS) for cell in cells):
        lists = (cell if isinstance(cell, _LISTS) else [cell] for cell in cells)
        return pl.Series([list(map(_text, members)) for members in lists], dtype=pl.List(pl.String))
    return pl.Series(list(map(_text, cells)), dtype=pl.String)


def _text(cell: object) -> str | None:
    if isinstance(cell, dict):
        return msgspec.json.encode(cell, enc_hook=lambda value: getattr(value, "tolist", value.__str__)()).decode()
    return None if cell is None else id_text(cell) if isinstance(cell, bool | float) else str(cell)
