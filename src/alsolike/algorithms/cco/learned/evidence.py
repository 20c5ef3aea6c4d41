"""What a query's links say about each item that they touch, and a rough score to draw up a shortlist by.

The *streams* are the indicators, then the pooled items that the user has a primary event on, and the rest of those.
An item's evidence is a row of numbers: for each stream the sums of its links' four weights (and with times, the same by
recency); four for the second hop; and the events on the item itself.
"""

from typing import NamedTuple

import numpy as np

from alsolike.algorithms.candidates import Candidates
from alsolike.algorithms.cco.learned.sources import Sources
from alsolike.kernels.arrays import Codes, Floats, Longs, Shorts, Whole, Words
from alsolike.kernels.jit import helper, pinned_kernel, prefetch
from alsolike.kernels.lanes import Lanes, fill4, larger, load4, multiply_add, store, total
from alsolike.kernels.topk import code_of, keep_largest, pack, score_of

ROUGH_WEIGHTS = np.array([1, 0, 0, 1], np.float32)  # of a link's four
HOPS = 16
_LEAST_PEAK = 1e-20
ITEMS_PER_CALL = 1 << 13  # rows of evidence that stay in the cache until they are read


class Shape(NamedTuple):
    """Where things are in a row of evidence."""

    indicators: int
    spans: int  # 2 with times
    hop: int  # the first column of the second hop
    own: int  # and of the events on the item itself
    width: int

    @classmethod
    def of(cls, indicators: int, *, timed: bool) -> Shape:
        hop = 4 * (indicators + 2 * (indicators > 1)) * (1 + timed)
        return cls(indicators, 1 + timed, hop, hop + 4, hop + 4 + -(-indicators * (1 + timed) // 4) * 4)


class Graph(NamedTuple):
    offsets: Longs
    targets: Codes
    weights: Shorts
    own_items: Codes
    own_bonuses: Floats
    leanings: Floats
    hop_sources: Codes  # for each item
    popular: Codes  # weighed for every known user, linked or not


class Evidence(NamedTuple):
    """Row `n` is about the candidate at `n - 1`. Row 0 stands for none."""

    rows: Floats
    scales: Floats  # for each query, a row that brings the largest of each sum to 1
    slots: Codes  # each item's row, while a query is worked on; else zero
    used: Longs  # how many rows are not zero


@helper
def _prefetch_links(graph: Graph, source: np.uint32) -> None:
    for link in range(graph.offsets[source], graph.offsets[source + 1] + 8, 16):
        prefetch(graph.targets, link)
        prefetch(graph.weights, 4 * link)
        prefetch(graph.weights, 4 * link + 32)


@helper
def _slot(item: np.uint32, slots: Codes, found: Codes, end: np.uint64) -> tuple[np.uint64, np.uint64]:
    """An item's row, which is the next if it has none yet, and the new number of rows."""
    slot = np.uint64(slots[item])
    found[end] = item
    is_new = np.uint64(slot == 0)
    end += is_new
    slot += is_new * end
    slots[item] = slot
    return slot, end


@helper
def _add(rows: Floats, place: Whole, weights: Lanes, times: float | np.float32) -> Lanes:
    sums = multiply_add(weights, times, load4(rows, place))
    store(rows, place, sums)
    return sums


@helper
def _raise(peaks: Floats, column: Whole, lanes: Lanes) -> None:
    store(peaks, column, larger(load4(peaks, column), lanes))


@helper
def _follow_links(
    shape: Shape, graph: Graph, sources: Sources, query: int, evidence: Evidence, found: Codes, end: np.uint64
) -> np.uint64:
    rows, slots, width = evidence.rows, evidence.slots, np.uint64(shape.width)
    first, last, popular = sources.offsets[3 * query], sources.offsets[3 * query + 3], graph.popular
    peaks = evidence.scales[query * shape.width :]
    for unset in range(shape.hop):
        peaks[unset] = _LEAST_PEAK
    for source in sources.rows[first:last]:
        prefetch(graph.offsets, source)
    for at in range(first, last):
        for ahead in range(at if at == first else at + 3, min(at + 4, last)):
            _prefetch_links(graph, sources.rows[ahead])
        source, weight, recent = sources.rows[at], sources.weights[at], sources.recent_weights[at]
        stream = sources.streams[at]
        # With one indicator there is no pool, and its sources have no links.
        column = np.uint64(min(4 * shape.spans * stream, shape.hop - 4 * shape.spans))
        peak = recent_peak = fill4(0)
        for link in range(np.uint64(graph.offsets[source]), np.uint64(graph.offsets[source + 1])):
            slot, end = _slot(graph.targets[link], slots, found, end)
            weights, place = load4(graph.weights, 4 * np.int64(link)), np.int64(slot * width + column)
            peak = larger(peak, _add(rows, place, weights, weight))
            if shape.spans > 1:
                recent_peak = larger(recent_peak, _add(rows, place + 4, weights, recent))
        _raise(peaks, np.int64(column), peak)
        if shape.spans > 1:
            _raise(peaks, np.int64(column) + 4, recent_peak)
        if stream < shape.indicators and graph.own_items[source] < len(slots):
            slot, end = _slot(graph.own_items[source], slots, found, end)
            place = np.int64(slot * width) + shape.own + shape.spans * stream
            rows[place] = min(weight, 1) * sources.repeats[at]
            if shape.spans > 1:
                rows[place + 1] = min(recent, 1)
    for item in popular if sources.offsets[3 * query + 1] > first else popular[:0]:
        slot, end = _slot(item, slots, found, end)
    return end


@helper
def _score_roughly(shape: Shape, graph: Graph, rows: Floats, scales: Floats, out: Candidates, query: int) -> None:
    mask = load4(ROUGH_WEIGHTS, 0)
    for at in range(out.offsets[query], out.offsets[query + 1]):
        row, item, linked, own = (at + 1) * shape.width, out.items[at], fill4(0), np.float32(0)
        for column in range(0, shape.hop, 4):
            linked = multiply_add(load4(rows, row + column), load4(scales, column), linked)
        for kind in range(shape.indicators):
            place = np.uint64(row + shape.own + kind * shape.spans)
            own += graph.own_bonuses[kind] * rows[place + np.uint64(shape.spans - 1)]
        out.scores[at] = total(linked * mask) * graph.leanings[2 * item] + graph.leanings[2 * item + 1] + own


@helper
def _hop(shape: Shape, graph: Graph, evidence: Evidence, out: Candidates, query: int, keys: Words) -> Lanes:
    """Follow the links of the roughly best items that the user lacks, to the items touched so far. Returns the peak."""
    rows, size, floor = evidence.rows, 0, np.uint64(0)
    for at in range(out.offsets[query], out.offsets[query + 1]):
        keys[size] = pack(out.scores[at], out.items[at])
        size += (keys[size] > floor) & (rows[np.uint64((at + 1) * shape.width + shape.own)] == 0)
        if size == len(keys):
            size = keep_largest(keys, size, HOPS)
            floor = keys[size - 1]
    size = keep_largest(keys, size, HOPS)
    for key in keys[:size]:
        prefetch(graph.offsets, graph.hop_sources[code_of(key)])
    peak = fill4(_LEAST_PEAK)
    for at in range(size):
        for ahead in range(at + 3 if at else 0, min(at + 4, size)):
            _prefetch_links(graph, graph.hop_sources[code_of(keys[ahead])])
        source, weight = graph.hop_sources[code_of(keys[at])], score_of(keys[at])
        for link in range(np.uint64(graph.offsets[source]), np.uint64(graph.offsets[source + 1])):
            slot = np.int64(evidence.slots[graph.targets[link]])
            if slot:
                peak = larger(
                    peak, _add(rows, slot * shape.width + shape.hop, load4(graph.weights, 4 * np.int64(link)), weight)
                )
    return peak


@pinned_kernel
def gather(
    queries: int, shape: Shape, graph: Graph, sources: Sources, evidence: Evidence, out: Candidates, keys: Words
) -> int:
    """Gather the evidence of as many queries as there is room for, and return their number."""
    rows, end = evidence.rows, 0
    for at in range(np.uint64(evidence.used[0] * shape.width)):
        rows[at] = 0
    for query in range(queries):
        if end > ITEMS_PER_CALL:
            return query
        start, scales = end, evidence.scales[query * shape.width :]
        end = int(np.int64(_follow_links(shape, graph, sources, query, evidence, out.items, np.uint64(end))))
        out.offsets[query + 1], evidence.used[0] = end, end + 1
        for column in range(0, shape.hop, 4):
            is_only_the_users = column // (4 * shape.spans) not in (0, shape.indicators)
            top = sources.user_weights[query] if is_only_the_users else 1
            store(scales, column, fill4(top) / load4(scales, column))
        _score_roughly(shape, graph, rows, scales, out, query)
        store(scales, shape.hop, fill4(1) / _hop(shape, graph, evidence, out, query, keys))
        for item in out.items[start:end]:
            evidence.slots[item] = 0
    return queries
