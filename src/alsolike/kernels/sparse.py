"""Rows of uneven length, and the counting sort that makes them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from alsolike.kernels.arrays import Codes, Longs, frozen
from alsolike.kernels.jit import kernel
from alsolike.kernels.threads import in_parallel, shares

MOST_CELLS = 2**32 - 1  # the sort's cursors have 32 bits

_BUCKET_BITS = 8


class Rows(NamedTuple):
    """Row `r` is `values[offsets[r]:offsets[r + 1]]`: a 0/1 matrix in CSR form."""

    offsets: Longs
    values: Codes

    @property
    def height(self) -> int:
        return len(self.offsets) - 1

    def row(self, number: int) -> Codes:
        return self.values[self.offsets[number] : self.offsets[number + 1]]

    def places(self, numbers: Longs) -> tuple[Longs, Longs]:
        """The offsets that these rows would have on their own, and where their values are now."""
        sizes = self.offsets[numbers + 1] - self.offsets[numbers]
        offsets = offsets_of(sizes)
        return offsets, np.arange(offsets[-1]) + (self.offsets[numbers] - offsets[:-1]).repeat(sizes)

    def take(self, numbers: Longs) -> Rows:
        offsets, places = self.places(numbers)
        return Rows(offsets, self.values[places])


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
    totals: Longs = _tally_shares(keys, key_count, shift=0)[1].sum(axis=0, dtype=np.int64)
    return totals


def group(keys: Codes, key_count: int, *columns: NDArray[Any]) -> tuple[Longs, list[NDArray[Any]]]:
    """Sort each column by `keys`, keeping the order within a key. Returns each key's offset, and the columns.

    One pass would write all over memory, missing the TLB each time. So the first pass sorts by a key's high
    bits into a few hundred buckets, and the second sorts each bucket within the cache.
    """
    shift = max(0, key_count.bit_length() - _BUCKET_BITS)
    parts, counts = _tally_shares(keys, (key_count >> shift) + 1, shift)
    starts = offsets_of(counts.T.ravel())  # of each part within each bucket
    edges = starts[:: len(parts)].copy()
    bucketed_keys, *grouped = [np.empty_like(column) for column in (keys, *columns)]

    def into_buckets(part: int) -> None:
        for column, out in zip((keys, *columns), (bucketed_keys, *grouped), strict=True):
            cursors = starts[part : -1 : len(parts)].astype(np.uint32)
            _scatter(frozen(keys[parts[part]]), shift, 0, cursors, frozen(column[parts[part]]), out)

    def within_buckets(rows: slice) -> None:
        buckets = range(*edges.searchsorted([rows.start, rows.stop]))
        for column in grouped:
            spare = np.empty_like(column, shape=np.diff(edges[buckets.start : buckets.stop + 1]).max(initial=0))
            _sort_buckets(buckets.start, buckets.stop, edges, shift, frozen(bucketed_keys), column, sizes, spare)

    in_parallel(into_buckets, range(len(parts)))
    sizes = np.zeros((len(edges) - 1) << shift, np.uint32)
    in_parallel(within_buckets, parts)
    return offsets_of(sizes[:key_count]), grouped


def transpose(rows: Rows, width: int) -> Rows:
    """For each of `width` columns, the rows that hold it, in rising order."""
    offsets, (values,) = group(rows.values, width, row_numbers(rows.offsets))
    return Rows(offsets, values)


def row_numbers(offsets: Longs) -> Codes:
    """The row of each cell."""
    numbers = np.empty(offsets[-1], np.uint32)
    _number_rows(frozen(offsets), numbers)
    return numbers


def look_up(table: Codes, keys: Codes) -> Codes:
    """`table[keys]` on every thread, and without numpy's 64-bit copy of the keys."""
    found = np.empty(len(keys), np.uint32)
    in_parallel(lambda share: _gather(frozen(table), frozen(keys[share]), found[share]), shares(len(keys)))
    return found


def _tally_shares(keys: Codes, key_count: int, shift: int) -> tuple[list[slice], Codes]:
    parts = shares(len(keys), most=len(keys) // max(key_count, 1))  # so the counts never outgrow the keys

    def count(share: slice) -> Codes:
        counts = np.zeros(key_count, np.uint32)
        _count(frozen(keys[share]), shift, 0, counts)
        return counts

    return parts, np.stack(in_parallel(count, parts))


@kernel
def _count(keys: Codes, shift: int, first_key: int, counts: Codes) -> None:
    for key in keys:
        counts[np.uint32((key >> shift) - first_key)] += 1


@kernel
def _scatter(keys: Codes, shift: int, first_key: int, cursors: Codes, values: NDArray[Any], out: NDArray[Any]) -> None:
    for at in range(np.uint64(len(keys))):
        key = np.uint32((keys[at] >> shift) - first_key)
        place = cursors[key]
        cursors[key] = place + 1
        out[place] = values[at]


@kernel
def _sort_buckets(
    first: int,
    last: int,
    edges: Longs,
    shift: int,
    keys: Codes,
    values: NDArray[Any],
    sizes: Codes,
    spare: NDArray[Any],
) -> None:
    """Sort `values` within each bucket, and write each key's count to `sizes`."""
    for bucket in range(first, last):
        start, end, first_key = edges[bucket], edges[bucket + 1], bucket << shift
        cursors = sizes[first_key : first_key + (1 << shift)]
        for key in range(len(cursors)):
            cursors[key] = 0
        _count(keys[start:end], 0, first_key, cursors)
        total = 0
        for key in range(len(cursors)):
            cursors[key], total = total, total + cursors[key]
        _scatter(keys[start:end], 0, first_key, cursors, values[start:end], spare)
        for at in range(np.uint64(end - start)):
            values[np.uint64(start) + at] = spare[at]
        for key in range(len(cursors) - 1, 0, -1):
            cursors[key] -= cursors[key - 1]


@kernel
def _number_rows(offsets: Longs, out: Codes) -> None:
    for row in range(len(offsets) - 1):
        for at in range(offsets[row], offsets[row + 1]):
            out[at] = row


@kernel
def _gather(table: Codes, keys: Codes, out: Codes) -> None:
    for at in range(len(keys)):
        out[at] = table[keys[at]]
