"""From candidates to a page of results. Eligibility is decided here, before the top k is cut, and nowhere else."""

import threading
from typing import NamedTuple

import numpy as np

from alsolike.algorithms.candidates import Candidates, Subjects
from alsolike.kernels.arrays import Bytes, Codes, Doubles, Flags, Floats, Longs, Words
from alsolike.kernels.jit import helper, kernel, pinned_kernel
from alsolike.kernels.topk import code_of, keep_largest, pack, sort_descending
from alsolike.model.eligibility import Plan
from alsolike.model.parts import Parts
from alsolike.model.shelf import Shelf

_FOR_ALL, _FOR_ONE = 1, 2  # marks of an item that must not be chosen: for the whole batch, or for one query
_SPARE = 16  # candidates gathered, beyond twice k, before the worst are dropped


class Page(NamedTuple):
    """What a batch of queries shares, besides its plan."""

    ban_offsets: Longs  # a row for each user
    bans: Codes  # the terms of their histories, or with no `term_bans`, items
    banned: Codes  # for everyone
    bans_own_item: bool
    backfill: bool
    skip: int
    num: int  # from 1 to the size of the catalogue
    in_order: bool = True


class Selector:
    """Any number of threads may share one."""

    def __init__(self, shelf: Shelf, term_bans: Codes) -> None:
        """`term_bans` has the item that each term of a history blacklists."""
        self._shelf, self._term_bans = shelf, term_bans
        self._local = threading.local()

    def select(
        self, subjects: Subjects, candidates: Candidates, plan: Plan, page: Page, sizes: Longs, keys: Words
    ) -> int:
        """Write the pages of `len(sizes)` queries to `keys`, one after another. Returns their total length."""
        items = len(self._shelf)
        scratch: tuple[Bytes, Words] | None = getattr(self._local, "scratch", None)
        if scratch is None or len(scratch[0]) != items + 1:
            scratch = self._local.scratch = np.zeros(items + 1, np.uint8), np.empty(2 * items + _SPARE + 1, np.uint64)
        arguments = (*subjects[:2], self._term_bans, *candidates, *plan, *page, *scratch, sizes, keys)
        return _select(*arguments)

    def blacklisted(self, subjects: Subjects, page: Page) -> Codes:
        """The items that the first query may not show, whatever the rules."""
        marks = np.zeros(len(self._shelf) + 1, np.uint8)
        marks[page.banned] = _FOR_ALL
        _mark_bans(0, *subjects[:2], *page[:2], self._term_bans, page.bans_own_item, marks, _FOR_ONE)
        return np.flatnonzero(marks[:-1]).astype(np.uint32)


def term_bans_of(parts: Parts) -> Codes:
    blacklisting = np.array([kind in parts.algorithm.blacklist for kind in parts.algorithm.histories])
    return np.where(blacklisting[parts.histories.terms.kinds], parts.term_items, np.uint32(len(parts.catalogue)))


@kernel
def _mark_bans(
    query: int,
    users: Longs,
    items: Longs,
    ban_offsets: Longs,
    bans: Codes,
    term_bans: Codes,
    bans_own_item: bool,
    marks: Bytes,
    mark: int,
) -> None:
    """What bans nothing points at the spare last mark."""
    if users[query] >= 0:
        for ban in bans[ban_offsets[users[query]] : ban_offsets[users[query] + 1]]:
            item = term_bans[ban] if len(term_bans) else ban
            marks[item] = marks[item] & _FOR_ALL | mark
    if bans_own_item and items[query] >= 0:
        marks[items[query]] = marks[items[query]] & _FOR_ALL | mark


@helper
def _is_eligible(item: np.uint32, allowed: Words, marks: Bytes) -> bool:
    is_allowed = (allowed[item >> np.uint32(6)] >> np.uint64(item & 63)) & np.uint64(1)
    return bool(is_allowed > np.uint64(marks[item]))


@pinned_kernel
def _select(
    users: Longs,
    items: Longs,
    term_bans: Codes,
    offsets: Longs,
    candidates: Codes,
    scores: Floats,
    closed: Flags,
    allowed: Words,
    bonus: Doubles,
    factor: Doubles,
    boosted: Codes,
    multiplies: bool,
    ban_offsets: Longs,
    bans: Codes,
    banned: Codes,
    bans_own_item: bool,
    backfill: bool,
    skip: int,
    num: int,
    in_order: bool,
    marks: Bytes,
    best: Words,
    sizes: Longs,
    out: Words,
) -> int:
    item_count, written, weighed = len(marks) - 1, 0, len(bonus) > 0
    k, zero_score = min(skip + num, item_count), pack(0.0, 0)
    for item in banned:
        marks[item] = _FOR_ALL
    for query in range(len(sizes)):
        _mark_bans(query, users, items, ban_offsets, bans, term_bans, bans_own_item, marks, _FOR_ONE)
        size, floor = 0, np.uint64(0) if backfill and closed[query] else zero_score
        for at in range(np.uint64(offsets[query]), np.uint64(offsets[query + 1])):
            item = candidates[at]
            score = np.float64(scores[at])
            if weighed:
                score = (max(score, bonus[item]) if multiplies else score + bonus[item]) * factor[item]
            key = pack(score, item)
            if key > floor and _is_eligible(item, allowed, marks):
                best[np.uint64(size)] = key
                size += 1
                if size > 2 * k + _SPARE:
                    size = keep_largest(best, size, k)
                    floor = best[k - 1]
        size = keep_largest(best, size, k)

        if not closed[query] and (size < k or len(boosted)):
            # Items that no subject scored. A candidate that was cut above would only be cut again.
            scored = size
            for key in best[:size]:
                marks[code_of(key)] = _FOR_ONE
            for item in boosted:
                key = pack(bonus[item] * factor[item], item)
                if size == scored + k or key <= zero_score:
                    break
                if not marks[item]:
                    best[size], marks[item] = key, _FOR_ONE
                    size += 1
            item = np.uint32(0)
            while backfill and size < k and item < item_count:
                if _is_eligible(item, allowed, marks):
                    best[size] = pack(0.0, item)
                    size += 1
                item = np.uint32(item + 1 if allowed[item >> 6] else (item | 63) + 1)
            for key in best[:size]:
                marks[code_of(key)] = 0
            size = keep_largest(best, size, k)

        sort_descending(best, size if in_order else 0)
        for key in best[skip:size]:
            out[written] = key
            written += 1
        sizes[query] = max(size - skip, 0)
        _mark_bans(query, users, items, ban_offsets, bans, term_bans, bans_own_item, marks, 0)
    for item in banned:
        marks[item] = 0
    return written
