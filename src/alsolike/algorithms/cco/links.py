"""The link kernel: each row's strongest log-likelihood links, without ever holding the co-occurrence matrix."""

from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from alsolike.kernels.arrays import Codes, Doubles, Floats, Longs, Words, frozen
from alsolike.kernels.jit import kernel, prefetch
from alsolike.kernels.sparse import Rows, offsets_of, tally
from alsolike.kernels.threads import in_order, steps, thread_count
from alsolike.kernels.topk import code_of, keep_largest, pack, unpack

NO_COLUMN = 0xFFFFFFFF

_MOST_LINKS_PER_TASK = 1 << 19
_ROUNDING = 1e-9  # keeps a link whose LLR equals the floor, whichever way each was rounded
_SMALLEST_LLR = 1e-30
_FULL_VOTE = 256  # votes are whole numbers, so that they add up alike in any order


class Links(NamedTuple):
    targets: Rows  # in no particular order within a row
    llr: Floats


class LinkOptions(NamedTuple):
    k: int
    min_llr: float = 0.0
    own_columns: Codes | None = None  # for each row, a column that it is not linked to
    positive_only: bool = False  # leave out the pairs that are rarer than chance
    discount: float = 0.0  # a user with n columns has a vote of n ** -discount


class Shared(NamedTuple):
    """Some rows' links, with what each pair's users have in common."""

    rows: slice
    sizes: Longs
    columns: Codes
    llr: Floats
    users: Codes  # how many have both
    votes: Codes  # the sum of their votes, on an arbitrary scale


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
    """For each row of `users_of`, the `k` columns whose users differ most from chance, in either direction."""
    options = LinkOptions(k, min_llr, own_columns)
    links, llr = find_links(users_of, columns_of, width, options, lambda shared: shared.llr, advance)
    return Links(links, llr)


def find_links[Array: NDArray[Any]](
    users_of: Rows,
    columns_of: Rows,
    width: int,
    options: LinkOptions,
    weigh: Callable[[Shared], Array],
    advance: Callable[[int], None],
) -> tuple[Rows, Array]:
    """Each row's strongest links, and the value that `weigh` gives each. Ties go to the lower column.

    `columns_of` has a row for every user, with columns below `width`.
    """
    k, min_llr, own_columns, positive_only, discount = options
    users, height, k = columns_of.height, users_of.height, max(1, min(k, width))
    counts = tally(columns_of.values, width)
    own = np.full(height, NO_COLUMN, np.uint32) if own_columns is None else own_columns
    most = int(np.diff(users_of.offsets).max(initial=0) + counts.max(initial=0))
    votes = np.maximum(np.arange(width + 1), 1) ** -discount * _FULL_VOTE
    increments = np.ceil(votes).astype(np.uint64) << np.uint64(32) | np.uint64(1)
    inputs: tuple[Any, ...] = (*users_of, *columns_of, own, counts.astype(np.uint32), increments)
    inputs = tuple(map(frozen, (*inputs, *_entropy_tables(users, min(users, most)))))
    spare_scratch: list[tuple[Words, Codes, Words]] = []

    def link(rows: slice) -> tuple[Longs, Codes, Array]:
        try:
            scratch = spare_scratch.pop()
        except IndexError:
            scratch = np.zeros(width, np.uint64), np.empty(width + 1, np.uint32), np.empty(width + 1, np.uint64)
        sizes = np.empty(rows.stop - rows.start, np.int64)
        keys, tallies = np.empty((2, len(sizes) * k), np.uint64)
        arrays = inputs + scratch + (sizes, keys, tallies)
        found = _link_rows(rows.start, k, max(min_llr - _ROUNDING, 0.0), positive_only, *arrays)
        spare_scratch.append(scratch)
        columns, llr = unpack(keys[:found])
        halves = tallies[:found].view(np.uint32)
        return sizes, columns, weigh(Shared(rows, sizes, columns, llr, halves[0::2], halves[1::2]))

    parts = []
    rows_per_task = max(1, min(_MOST_LINKS_PER_TASK // k, height // (32 * thread_count())))
    tasks = list(steps(height, rows_per_task)) or [slice(0, 0)]
    for part in in_order(link, tasks, ahead=len(tasks)):  # a task of popular items takes as long as dozens of others
        parts.append(part)
        advance(len(part[0]))
    sizes, columns, values = map(np.concatenate, zip(*parts, strict=True))
    return Rows(offsets_of(sizes), columns), cast(Array, values)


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
    positive_only: bool,
    user_offsets: Longs,
    users: Codes,
    column_offsets: Longs,
    columns: Codes,
    own_columns: Codes,
    column_counts: Codes,
    increments: Words,
    inside: Doubles,
    outside: Doubles,
    together: Words,
    touched: Codes,
    best: Words,
    sizes: Longs,
    out: Words,
    tallies: Words,
) -> int:
    """Write the links of `len(sizes)` rows from `first` on, as keys and tallies.

    A tally has the count of users in its low half, and their votes above. `together` is zero before and after.
    """
    everyone, found = np.uint64(len(column_offsets) - 1), 0
    for row in range(first, first + len(sizes)):
        start, end = user_offsets[row], user_offsets[row + 1]
        touched_count = np.uint64(0)
        for at in range(start, end):
            if at + 24 < len(users):
                prefetch(column_offsets, users[at + 24])
                prefetch(columns, column_offsets[users[at + 12]])
            first_cell, last_cell = np.uint64(column_offsets[users[at]]), np.uint64(column_offsets[users[at] + 1])
            increment = increments[last_cell - first_cell]
            for cell in range(first_cell, last_cell):
                column = columns[cell]
                count = together[column]
                together[column] = count + increment
                touched[touched_count] = column
                touched_count += np.uint64(count == 0)

        with_row, own, size = np.uint64(end - start), own_columns[row], np.uint64(0)
        row_term = inside[with_row] + outside[with_row]
        for column in touched[:touched_count]:
            both, with_column = np.uint64(np.uint32(together[column])), np.uint64(column_counts[column])
            cells = inside[both] + inside[with_row - both] + inside[with_column - both]
            margins = row_term + (inside[with_column] + outside[with_column])
            llr = max(2 * (cells + outside[with_row + with_column - both] - margins), _SMALLEST_LLR)
            best[size] = pack(llr, column)
            seen, by_chance = both * everyone, with_row * with_column
            is_associated = (seen > by_chance) | ((seen < by_chance) & (not positive_only))
            size += np.uint64(is_associated & (llr >= min_llr) & (column != own))
        kept = keep_largest(best, int(np.int64(size)), k)
        for key in best[:kept]:
            out[found], tallies[found] = key, together[code_of(key)]
            found += 1
        for column in touched[:touched_count]:
            together[column] = 0
        sizes[row - first] = kept
    return found
