"""Classic scoring: the sum of BM25 weights over the query's terms that an item is linked to."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from alsolike.algorithms.candidates import Candidates, Subjects
from alsolike.algorithms.cco.links import Links
from alsolike.data.histories import Terms
from alsolike.kernels.arrays import Bytes, Codes, Doubles, Flags, Floats, Longs, Whole, all_frozen, frozen
from alsolike.kernels.jit import helper, kernel, prefetch
from alsolike.kernels.sparse import Rows, stack, transpose

_ITEMS_PER_CALL = 1 << 15  # candidates that stay in the cache until they are ranked
_MERELY_MATCHED = 1e-300  # makes a total non-zero, and is zero as a score


def bm25(holders: Longs | int, items_with_field: Whole, values_in_field: Whole) -> Doubles:
    """Elasticsearch's weight for a keyword that `holders` items have in a field."""
    rarity = np.log1p((items_with_field - holders + 0.5) / (holders + 0.5))
    mean_length = max(int(values_in_field), 1) / max(int(items_with_field), 1)
    weights: Doubles = rarity * 2.2 / (1 + 1.2 * (0.25 + 0.75 / mean_length))
    return weights


@dataclass(frozen=True)
class LinkIndex:
    """The links in both directions."""

    terms_of: Rows  # a row for each item within each indicator, one indicator after another
    llr: Floats  # beside `terms_of.values`
    items_of: Rows  # a row for each term
    weights: Floats  # for each term

    @classmethod
    def of(cls, links: Sequence[Links], terms: Terms) -> Self:
        spans = [terms.of_kind(kind) for kind in range(len(links))]
        items_of = [transpose(part.targets, len(span)) for part, span in zip(links, spans, strict=True)]
        weights = [
            bm25(np.diff(holders.offsets), np.count_nonzero(np.diff(part.targets.offsets)), len(part.llr))
            for part, holders in zip(links, items_of, strict=True)
        ]
        terms_of = [
            Rows(part.targets.offsets, part.targets.values + np.uint32(span.start))
            for part, span in zip(links, spans, strict=True)
        ]
        unlinked = len(terms) - spans[-1].stop  # terms of events that only blacklist
        items_of.append(Rows(np.zeros(unlinked + 1, np.int64), np.empty(0, np.uint32)))
        return cls(
            all_frozen(stack(terms_of)),
            np.concatenate([part.llr for part in links]),
            all_frozen(stack(items_of)),
            frozen(np.concatenate([*weights, np.zeros(unlinked)], dtype=np.float32)),
        )


class _Scratch(NamedTuple):
    """Every array but `terms` is zero between queries."""

    totals: Doubles
    filters_met: Bytes
    seen: Flags
    taken: Longs
    terms: Codes


class ClassicScorer:
    """Scores the items that a query's subjects are linked to. Any number of threads may share one."""

    def __init__(self, index: LinkIndex, terms: Terms, items: int) -> None:
        self._items, self._terms = items, terms
        self._sources = (terms.kinds, *index.terms_of)
        self._postings = (*index.items_of, index.weights)
        self._local = threading.local()

    def score(self, subjects: Subjects) -> tuple[Candidates, int]:
        """The candidates of the first few queries, and how many those are. They last until this thread's next call."""
        scratch, candidates = self._workspace()
        arguments = (*subjects[:7], *self._sources, *self._postings, *scratch, *candidates)
        return candidates, _score(*arguments)

    def terms(self, subjects: Subjects, source: int) -> list[int]:
        """The terms that the first query takes from its user (0), its item (1) or its item set (2)."""
        scratch, _ = self._workspace()
        arguments = (*subjects[:3], *subjects[4:7], *self._sources, self._items, *scratch[2:])
        size = _terms_of(source, 0, *arguments)
        return [int(term) for term in scratch.terms[:size]]

    def _workspace(self) -> tuple[_Scratch, Candidates]:
        if not hasattr(self._local, "workspace"):
            items, terms = self._items, len(self._terms)
            scratch = _Scratch(
                np.zeros(items),
                np.zeros(items, np.uint8),
                np.zeros(terms, np.bool_),
                np.zeros(len(self._terms.starts) - 1, np.int64),
                np.empty(terms + 1, np.uint32),
            )
            self._local.workspace = scratch, Candidates.with_room(items + _ITEMS_PER_CALL)
        workspace: tuple[_Scratch, Candidates] = self._local.workspace
        return workspace


@kernel
def _terms_of(
    source: int,
    query: int,
    users: Longs,
    items: Longs,
    set_terms: Codes,
    history_lengths: Longs,
    history_offsets: Longs,
    history: Codes,
    kinds: Codes,
    link_offsets: Longs,
    links: Codes,
    item_count: int,
    seen: Flags,
    taken: Longs,
    out: Codes,
) -> int:
    """Write one subject's distinct terms to `out`, and return their number."""
    size = 0
    if source == 0 and users[query] >= 0:
        events = history[history_offsets[users[query]] : history_offsets[users[query] + 1]]
        for term in events:
            kind = kinds[term]
            wanted = (taken[kind] < history_lengths[kind]) & (not seen[term])
            taken[kind] += 1
            seen[term] |= wanted
            out[size] = term
            size += wanted
        for term in out[:size]:
            seen[term] = False
        for kind in range(len(taken)):
            taken[kind] = 0
    elif source == 1 and 0 <= items[query] < item_count:
        for row in range(items[query], len(link_offsets) - 1, item_count):
            for term in links[link_offsets[row] : link_offsets[row + 1]][: len(out) - size]:
                out[size] = term
                size += 1
    elif source == 2:
        for term in set_terms[: len(out)]:
            out[size] = term
            size += 1
    return size


@helper
def _prefetch_row(offsets: Longs, values: Codes, row: np.uint32) -> None:
    for line in range(4):
        prefetch(values, min(offsets[row] + 16 * line, offsets[row + 1]))


@helper
def _add(postings: Codes, weight: float, totals: Doubles, touched: Codes, size: np.uint64) -> np.uint64:
    for item in postings:
        total = totals[item]
        totals[item] = total + weight
        touched[size] = item
        size += np.uint64(total == 0)
    return size


@kernel
def _score(
    users: Longs,
    items: Longs,
    set_terms: Codes,
    biases: Doubles,
    history_lengths: Longs,
    history_offsets: Longs,
    history: Codes,
    kinds: Codes,
    link_offsets: Longs,
    links: Codes,
    posting_offsets: Longs,
    postings: Codes,
    weights: Floats,
    totals: Doubles,
    filters_met: Bytes,
    seen: Flags,
    taken: Longs,
    terms: Codes,
    offsets: Longs,
    found: Codes,
    scores: Floats,
    closed: Flags,
) -> int:
    end = 0
    for query in range(len(users)):
        if query == len(closed) or end + len(totals) >= len(found):
            return query
        # In a batch, the next users' postings load while this one's are added up.
        if query + 2 < len(users) and users[query + 2] >= 0:
            for term in history[history_offsets[users[query + 2]] : history_offsets[users[query + 2] + 1]][:8]:
                prefetch(posting_offsets, term)
        if query + 1 < len(users) and users[query + 1] >= 0:
            for term in history[history_offsets[users[query + 1]] : history_offsets[users[query + 1] + 1]][:8]:
                _prefetch_row(posting_offsets, postings, term)
        start, touched, filters = end, np.uint64(end), 0
        for source in range(3):
            bias = biases[source]
            if bias == 0 or (users[query] < 0, items[query] < 0, len(set_terms) == 0)[source]:
                continue
            count = _terms_of(
                source, query, users, items, set_terms, history_lengths, history_offsets, history, kinds,
                link_offsets, links, len(totals), seen, taken, terms,
            )  # fmt: skip
            for term in terms[:count]:
                _prefetch_row(posting_offsets, postings, term)
            for term in terms[:count]:
                holders = postings[posting_offsets[term] : posting_offsets[term + 1]]
                # Single-precision weights add up exactly in a double, so equal sums tie in any order.
                weight = max(float(np.float64(np.float32(bias * weights[term]))), _MERELY_MATCHED)
                touched = _add(holders, weight, totals, found, touched)
                if bias < 0:
                    for item in holders:
                        filters_met[item] += filters_met[item] == filters
            filters += (bias < 0) & (count > 0)
        for item in found[start:touched]:
            found[end], scores[end] = item, totals[item]
            totals[item] = 0
            if filters:
                end += filters_met[item] == filters
                filters_met[item] = 0
            else:
                end += 1
        offsets[query + 1], closed[query] = end, filters > 0
    return len(users)
