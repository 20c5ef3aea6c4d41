"""The 0/1 matrices that links are counted on: training users only, no repeats, and downsampled."""

import numpy as np

from alsolike.kernels.arrays import Codes, Flags, Longs, Words, frozen
from alsolike.kernels.hashing import fraction
from alsolike.kernels.jit import kernel
from alsolike.kernels.sparse import Rows, offsets_of, tally
from alsolike.kernels.threads import in_parallel, shares


def training_users(events: Rows, primary: range, min_events: int) -> Codes:
    """The users with enough primary events, repeats counted. The primary terms come first."""
    enough = np.empty(events.height, np.bool_)
    in_parallel(
        lambda share: _has_enough(
            events.offsets[share.start :], events.values, primary.stop, min_events, enough[share]
        ),
        shares(events.height),
    )
    return np.flatnonzero(enough).astype(np.uint32)


def user_matrix(events: Rows, users: Codes, terms: range) -> Rows:
    """A row for each of `users`, and a column for each of `terms`."""
    sizes = np.empty(len(users), np.int64)

    def distinct(share: slice) -> Codes:
        part = users[share]
        room = events.offsets[part[-1] + 1] - events.offsets[part[0]]
        cells, last_seen = np.empty(room + 1, np.uint32), np.zeros(len(terms) + 1, np.uint32)
        return cells[: _distinct_cells(*events, part, terms.start, last_seen, sizes[share], cells)]

    cells = np.concatenate(in_parallel(distinct, shares(len(users))))
    return Rows(offsets_of(sizes), cells)


def downsample(
    matrix: Rows, cap: int, seed: int, row_hashes: Words, column_hashes: Words, *, rows_only: bool = False
) -> Rows:
    """Keep each cell with probability min(1, cap / its row's count, cap / its column's count).

    The draw is a hash of the seed and both ids, so it does not depend on any order.
    """
    counts = tally(matrix.values[:0] if rows_only else matrix.values, len(column_hashes))
    sizes = np.diff(matrix.offsets)
    if max(counts.max(initial=0), sizes.max(initial=0)) <= cap:
        return matrix
    salted = frozen(row_hashes + np.uint64(seed * 0x9E3779B97F4A7C15 % 2**64))

    def sample(share: slice) -> Codes:
        offsets = matrix.offsets[share.start : share.stop + 1]
        cells = np.empty(offsets[-1] - offsets[0] + 1, np.uint32)
        hashes = salted[share], frozen(column_hashes)
        return cells[: _sample_cells(offsets, matrix.values, counts, cap, *hashes, sizes[share], cells)]

    cells = np.concatenate(in_parallel(sample, shares(matrix.height)))
    return Rows(offsets_of(sizes), cells)


@kernel
def _has_enough(offsets: Longs, terms: Codes, primary_end: int, min_events: int, enough: Flags) -> None:
    for user in range(len(enough)):
        count = 0
        for term in terms[offsets[user] : offsets[user + 1]]:
            count += term < primary_end
        enough[user] = count >= max(min_events, 1)


@kernel
def _distinct_cells(
    offsets: Longs, terms: Codes, users: Codes, first_term: int, last_seen: Codes, sizes: Longs, cells: Codes
) -> int:
    elsewhere, size = np.uint64(len(last_seen) - 1), 0  # one extra column takes every other kind's terms
    for row in range(len(users)):
        before = size
        for term in terms[offsets[users[row]] : offsets[users[row] + 1]]:
            column = min(np.uint64(term - first_term), elsewhere)
            cells[size] = column
            size += (last_seen[column] != row + 1) & (column != elsewhere)
            last_seen[column] = row + 1
        sizes[row] = size - before
    return size


@kernel
def _sample_cells(
    offsets: Longs,
    columns: Codes,
    column_counts: Longs,
    cap: int,
    row_hashes: Words,
    column_hashes: Words,
    sizes: Longs,
    cells: Codes,
) -> int:
    size = 0
    for row in range(len(sizes)):
        before, row_count = size, offsets[row + 1] - offsets[row]
        for column in columns[offsets[row] : offsets[row + 1]]:
            draw = fraction(row_hashes[row] ^ column_hashes[column])
            cells[size] = column
            size += draw * max(row_count, column_counts[column]) < cap
        sizes[row] = size - before
    return size
