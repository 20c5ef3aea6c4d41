"""The link kernel: each row's strongest log-likelihood links, without ever holding the co-occurrence matrix."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from alsolike.kernels.arrays import Codes, Doubles, Floats, Longs, Words, frozen
from alsolike.kernels.jit import kernel, prefetch
from alsolike.kernels.sparse import Rows, offsets_of, tally
from alsolike.kernels.threads import in_order, steps, thread_count
from alsolike.kernels.topk import keep_largest, pack, unpack

NO_COLUMN = 0xFFFFFFFF

_MOST_LINKS_PER_TASK = 1 << 19
_ROUNDING = 1e-9  # keeps a link whose LLR equals the floor, whichever way each was rounded
_SMALLEST_LLR = 1e-30


class Links(NamedTuple):
    targets: Rows  # in no particular order within a row
    llr: Floats


def strongest_links(
    users_of: Rows,
    columns_of: Rows,
    width: int,
    k: int,
    *,
    min_llr: float = 0.0,
    own_columns: Codes | None = None,
    advance: Callable[[int], None] = lambda rows: None,
) -> Links:
    """For each row of `users_of`, the `k` columns whose users differ most from chance; ties go to the lower.

    `columns_of` has a row for every user, with columns below `width`. A row is not linked to its own column.
    """
    users, height, k = columns_of.height, users_of.height, max(1, min(k, width))
    counts = tally(columns_of.values, width)
    own = np.full(height, NO_COLUMN, np.uint32) if own_columns is None else own_columns
    most = int(np.diff(users_of.offsets).max(initial=0) + counts.max(initial=0))
    inputs: tuple[Any, ...] = (*users_of, *columns_of, own, counts.astype(np.uint32))
    inputs = tuple(map(frozen, (*inputs, *_entropy_tables(users, min(users, most)))))
    spare_scratch: list[tuple[Codes, Codes, Words]] = []

    def link(rows: slice) -> tuple[Longs, Codes, Floats]:
        try:
            scratch = spare_scratch.pop()
        except IndexError:
            scratch = np.zeros(width, np.uint32), np.empty(width + 1, np.uint32), np.empty(width + 1, np.uint64)
        sizes, keys = np.empty(rows.stop - rows.start, np.int64), np.empty((rows.stop - rows.start) * k, np.uint64)
        arrays = inputs + scratch + (sizes, keys)
        found = _link_rows(rows.start, k, max(min_llr - _ROUNDING, 0.0), *arrays)
        spare_scratch.append(scratch)
        return sizes, *unpack(keys[:found])

    parts = []
    for part in in_order(link, steps(height, max(1, min(_MOST_LINKS_PER_TASK // k, height // (32 * thread_count()))))):
        parts.append(part)
        advance(len(part[0]))
    sizes, columns, llr = map(np.concatenate, zip(*parts, strict=True))
    return Links(Rows(offsets_of(sizes), columns), llr)


def _entropy_tables(users: int, most: int) -> tuple[Doubles, Doubles]:
    """x ln x, and its counterpart for the users outside x, without the huge terms that would only cancel."""
    x = np.arange(most + 1, dtype=np.float64)
    inside = x * np.log(np.maximum(x, 1) / users)
    outside = (users - x) * np.log1p(-np.minimum(x, users - 1) / users)
    return inside, outside


@kernel
def _link_rows(
    first: int,
    k: int,
    min_llr: float,
    user_offsets: Longs,
    users: Codes,
    column_offsets: Longs,
    columns: Codes,
    own_columns: Codes,
    column_counts: Codes,
    inside: Doubles,
    outside: Doubles,
    together: Codes,
    touched: Codes,
    best: Words,
    sizes: Longs,
    out: Words,
) -> int:
    """Write the links of `len(sizes)` rows from `first` on, as keys. `together` is zero before and after."""
    everyone, found = np.uint64(len(column_offsets) - 1), 0
    for row in range(first, first + len(sizes)):
        start, end = user_offsets[row], user_offsets[row + 1]
        touched_count = np.uint64(0)
        for at in range(start, end):
            if at + 24 < len(users):
                prefetch(column_offsets, users[at + 24])
                prefetch(columns, column_offsets[users[at + 12]])
            user = users[at]
            for cell in range(np.uint64(column_offsets[user]), np.uint64(column_offsets[user + 1])):
                column = columns[cell]
                count = together[column]
                together[column] = count + 1
                touched[touched_count] = column
                touched_count += np.uint64(count == 0)

        with_row, own, size = np.uint64(end - start), own_columns[row], np.uint64(0)
        row_term = inside[with_row] + outside[with_row]
        for column in touched[:touched_count]:
            both, with_column = np.uint64(together[column]), np.uint64(column_counts[column])
            together[column] = 0
            cells = inside[both] + inside[with_row - both] + inside[with_column - both]
            margins = row_term + (inside[with_column] + outside[with_column])
            llr = max(2 * (cells + outside[with_row + with_column - both] - margins), _SMALLEST_LLR)
            best[size] = pack(llr, column)
            size += np.uint64((both * everyone != with_row * with_column) & (llr >= min_llr) & (column != own))
        kept = keep_largest(best, int(np.int64(size)), k)
        for key in best[:kept]:
            out[found] = key
            found += 1
        sizes[row - first] = kept
    return found
