"""Telling which rows of a file were imported before. Rows without a time have nothing else to be known by."""

import hashlib
from typing import NamedTuple

import polars as pl

from alsolike.data.event_table import FILE, NO_EVENTS
from alsolike.store.imports import Import
from alsolike.store.store import Store

WAS_IMPORTED = "was_imported"


class _Stretch(NamedTuple):
    rows: int
    time: int
    was_imported: bool


def recognise(store: Store, dataset: int, table: pl.DataFrame, now: int) -> tuple[pl.DataFrame, list[Import]]:
    """Fill in `time`, and mark the rows of finished imports. Also returns a record of each file."""
    stretches, records, start = list[_Stretch](), list[Import](), 0
    for size in table[FILE].rle().struct.field("len"):
        rows, start = table.slice(start, size), start + size
        opening, digest, hashed, known = digest_of(rows[:1]), hashlib.sha256(), 0, list[Import]()
        for earlier in store.imports.with_opening(dataset, opening):
            if earlier.rows <= size:
                _add(digest, rows[hashed : (hashed := earlier.rows)])
                known += [earlier] * (digest.hexdigest() == earlier.digest)
        _add(digest, rows[hashed:])
        if not known or known[-1].rows < size:
            known.append(Import(opening, size, digest.hexdigest(), now))
        for at, each in enumerate(known):
            own_rows = each.rows - (known[at - 1].rows if at else 0)
            stretches.append(_Stretch(own_rows, each.time, any(later.is_finished for later in known[at:])))
        records.append(known[-1])
    times, marks = (
        pl.concat([pl.repeat(each[column], each.rows, dtype=dtype, eager=True) for each in stretches], rechunk=True)
        for column, dtype in ((1, pl.Int64), (2, pl.Boolean))
    )
    times = table["time"].fill_null(times) if "time" in table else times
    return table.drop(FILE).with_columns(times.alias("time"), marks.alias(WAS_IMPORTED)), records


def digest_of(rows: pl.DataFrame) -> str:
    """The same for the same rows in the same order, whatever the format and the version."""
    _add(digest := hashlib.sha256(), rows)
    return digest.hexdigest()


def _add(digest: hashlib._Hash, rows: pl.DataFrame) -> None:
    columns = [pl.col(name) if name in rows else pl.lit(None, pl.String).alias(name) for name in NO_EVENTS.columns]
    for part in rows.iter_slices(1 << 18):
        digest.update(part.select(columns).write_csv(include_header=False).encode())
