"""A query as a weighted list of sources, whose links are its evidence."""

from typing import NamedTuple

import numpy as np

from alsolike.algorithms.candidates import Subjects
from alsolike.kernels.arrays import Codes, Floats, Longs
from alsolike.kernels.jit import helper, pinned_kernel

_MOST_REPEATS = 16


class Vocabulary(NamedTuple):
    """How terms and items correspond, and the clock by which events fade."""

    clock: Longs
    kinds: Codes
    own_items: Codes
    primary_terms: Codes  # for each item; the number of terms where it has none
    indicators: int


class Sources(NamedTuple):
    """The sources of some queries, one query after another."""

    rows: Codes
    terms: Codes  # the event behind each: for a pooled item, the newest on it
    streams: Codes
    weights: Floats
    recent_weights: Floats
    repeats: Floats
    offsets: Longs  # three for each query: where its user's, its item's and its set's start
    user_weights: Floats  # for each query, at most 1


@helper
def _append(sources: Sources, size: int, row: int, term: int, stream: int, weight: float, recent_weight: float) -> int:
    sources.rows[size], sources.terms[size], sources.streams[size], sources.repeats[size] = row, term, stream, 1
    sources.weights[size], sources.recent_weights[size] = weight, recent_weight
    return size + 1


@helper
def _add_history(
    subjects: Subjects,
    user: int,
    weight: float,
    known: Vocabulary,
    places: Codes,
    taken: Longs,
    sources: Sources,
    size: int,
) -> int:
    start, first, term_count, items = size, subjects.history_offsets[user], len(known.kinds), len(known.primary_terms)
    times = subjects.history_times
    for at in range(first, subjects.history_offsets[user + 1]):
        term = subjects.history[at]
        if places[term]:
            sources.repeats[places[term] - 1] += sources.repeats[places[term] - 1] < _MOST_REPEATS
        elif taken[known.kinds[term]] < subjects.history_lengths[known.kinds[term]]:
            taken[known.kinds[term]] += 1
            recent = weight
            if len(known.clock):
                recent *= np.exp2(min(times[at] - max(known.clock[0], times[first]), 0) / known.clock[1]) + 1e-9
            size = places[term] = _append(sources, size, term, term, known.kinds[term], weight, recent)
            pooled = term_count + known.own_items[term]
            if known.own_items[term] < items:
                if not places[pooled]:
                    size = places[pooled] = _append(sources, size, pooled, term, known.indicators + 1, weight, recent)
                if known.kinds[term] == 0:
                    sources.streams[places[pooled] - 1] = known.indicators
    for row in sources.rows[start:size]:
        places[row] = 0
    return size


@helper
def _add_item(item: int, weight: float, known: Vocabulary, sources: Sources, size: int) -> int:
    term, term_count = known.primary_terms[item], len(known.kinds)
    if term < term_count:
        size = _append(sources, size, term, term, 0, weight, weight)
    return _append(sources, size, term_count + item, term, known.indicators, weight, weight)


@pinned_kernel
def list_sources(subjects: Subjects, known: Vocabulary, places: Codes, taken: Longs, sources: Sources) -> int:
    """List as many queries as there is room for, and return their number. `places` is zero before and after."""
    size, members = 0, subjects.set_items
    for query in range(len(subjects.users)):
        if query == len(sources.user_weights) or size + 3 * len(places) > len(sources.rows):
            return query
        user, item = subjects.users[query], subjects.items[query]
        by_user, by_item = subjects.biases[0] * (user >= 0), subjects.biases[1] * (0 <= item < len(known.primary_terms))
        by_set = subjects.biases[2] * (len(members) > 0)
        most = max(by_user, by_item, by_set, 1e-300)
        for kind in range(len(taken)):
            taken[kind] = 0
        if by_user:
            size = _add_history(subjects, user, by_user / most, known, places, taken, sources, size)
        sources.offsets[3 * query + 1] = size
        if size == sources.offsets[3 * query]:
            by_user, most = 0, max(by_item, by_set, 1e-300)
        # An item or a set weighs as much as all the user's primary events, or a long history would drown it.
        if by_item:
            size = _add_item(item, by_item / most * max(taken[0], 1), known, sources, size)
        sources.offsets[3 * query + 2] = size
        for member in members if by_set else members[:0]:
            size = _add_item(member, by_set / most * max(taken[0] / len(members), 1), known, sources, size)
        sources.offsets[3 * query + 3], sources.user_weights[query] = size, by_user / most
    return len(subjects.users)
