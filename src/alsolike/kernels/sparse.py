"""Rows of uneven length, and the counting sort that makes them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from alsolike.kernels.arrays import Codes, Longs, frozen
from alsolike.kernels.jit import kernel, prefetch
from alsolike.kernels.threads import in_parallel, shares

MOST_CELLS = 2**32 - 1  # the sort's cursors have 32 bits


class Rows(NamedTuple):
    """Row `r` is `values[offsets[r]:offsets[r + 1]]`: a 0/1 matrix in CSR form."""

    offsets: Longs
    values: Codes

    @property
    def height(self) -> int:
        return len(self.offsets) - 1

    def row(self, number: int) -> Codes:
        return self.values[self.offsets[number] : self.offsets[number + 1]]


def offsets_of(sizes: NDArray[np.integer[Any]]) -> Longs:
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=offsets[1:])
    return offsets


def stack(parts: Sequence[Rows]) -> Rows:
    """The rows of each part, one part after another."""
    sizes = np.concatenate([np.diff(part.offsets) for part in parts])
    return Rows(offsets_of(sizes), np.concatenate([part.values for part in parts]))


def tally(keys: Codes, key_count: int) -> Longs:
    """How often each key occurs."""
    totals: Longs = _tally_shares(keys, key_count)[1].sum(axis=0, dtype=np.int64)
    return totals


def group(keys: Codes, key_count: int, *columns: NDArray[Any]) -> tuple[Longs, list[NDArray[Any]]]:
    """Sort each column by `keys`, keeping the order within a key. Returns each key's offset, and the columns."""
    parts, cursors = _tally_shares(keys, key_count)
    offsets = np.empty(key_count + 1, np.int64)
    _counts_to_cursors(cursors, offsets)
    grouped = [np.empty_like(column) for column in columns]

    def move(part: int) -> None:
        share = parts[part]
        for column, out in zip(columns, grouped, strict=True):
            own_cursors = cursors[part] if out is grouped[-1] else cursors[part].copy()
            _scatter(frozen(keys[share]), own_cursors, frozen(column[share]), out)

    in_parallel(move, range(len(parts)))
    return offsets, grouped


def transpose(rows: Rows, width: int) -> Rows:
    """For each of `width` columns, the rows that hold it, in rising order."""
    row_numbers = np.empty(len(rows.values), np.uint32)
    _number_rows(frozen(rows.offsets), row_numbers)
    offsets, (values,) = group(rows.values, width, row_numbers)
    return Rows(offsets, values)


def look_up(table: Codes, keys: Codes) -> Codes:
    """`table[keys]` on every thread, and without numpy's 64-bit copy of the keys."""
    found = np.empty(len(keys), np.uint32)
    in_parallel(lambda share: _gather(frozen(table), frozen(keys[share]), found[share]), shares(len(keys)))
    return found


def _tally_shares(keys: Codes, key_count: int) -> tuple[list[slice], Codes]:
    parts = shares(len(keys), most=len(keys) // max(key_count, 1))  # so the counts never outgrow the keys
    counts = np.zeros((len(parts), key_count), np.uint32)
    in_parallel(lambda part: _count(frozen(keys[parts[part]]), counts[part]), range(len(parts)))
    return parts, counts


@kernel
def _count(keys: Codes, counts: Codes) -> None:
    for key in keys:
        counts[key] += 1


@kernel
def _counts_to_cursors(counts: Codes, offsets: Longs) -> None:
    total = 0
    for key in range(counts.shape[1]):
        offsets[key] = total
        for part in range(counts.shape[0]):
            count = counts[part, key]
            counts[part, key] = total
            total += count
    offsets[-1] = total


@kernel
def _scatter(keys: Codes, cursors: Codes, values: NDArray[Any], out: NDArray[Any]) -> None:
    for at in range(len(keys)):
        if at + 48 < len(keys):
            prefetch(cursors, keys[at + 48])
            prefetch(out, cursors[keys[at + 16]])
        place = cursors[keys[at]]
        cursors[keys[at]] = place + 1
        out[place] = values[at]


@kernel
def _number_rows(offsets: Longs, out: Codes) -> None:
    for row in range(len(offsets) - 1):
        for at in range(offsets[row], offsets[row + 1]):
            out[at] = row


@kernel
def _gather(table: Codes, keys: Codes, out: Codes) -> None:
    for at in range(len(keys)):
        out[at] = table[keys[at]]
