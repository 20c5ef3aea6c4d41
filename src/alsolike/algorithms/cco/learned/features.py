"""The network's inputs. Fitting and serving both take them from here.

An item has the root of each scaled sum of its evidence, then its facts, whose first two give way to its likeness to
the query. A query has the five numbers below, the size of each sum's peak, and the length of each kind of history.
"""

import math
from typing import NamedTuple

import numpy as np

from alsolike.algorithms.candidates import Candidates
from alsolike.algorithms.cco.learned.evidence import Evidence, Shape
from alsolike.algorithms.cco.learned.factors import RANK
from alsolike.algorithms.cco.learned.network import Lists
from alsolike.algorithms.cco.learned.sources import Sources
from alsolike.algorithms.cco.learned.tables import AS_SOURCE, AS_TARGET, POPULARITY, profile_width
from alsolike.kernels.arrays import Codes, Floats, Longs, Shorts, Whole, Words
from alsolike.kernels.jit import helper, pinned_kernel, prefetch
from alsolike.kernels.lanes import Lanes, fill4, fill64, larger, load4, load64, multiply_add, root, store, total
from alsolike.kernels.topk import code_of

LIKENESS, _WEIGHTED_LIKENESS = range(2)  # the features that take the place of an item's first two facts
_CONSTANT, _USER_WEIGHT, _ITEMS, _MEAN_POPULARITY, _FOCUS, _PEAKS = range(6)  # a query's first features


class Items(NamedTuple):
    profiles: Shorts  # a row for each
    kinds: Codes  # of each term; the pool's sources follow the terms


def widths(shape: Shape) -> tuple[int, int]:
    """How many features an item has, and a query."""
    facts = profile_width(shape.indicators, timed=shape.spans > 1) - RANK
    return shape.width + facts, _PEAKS + shape.own + shape.indicators * shape.spans


@helper
def _fact(items: Items, item: Whole, fact: int) -> float:
    return float(np.uint32(items.profiles[item, RANK + fact] << 16).view(np.float32))


@helper
def _describe_query(shape: Shape, items: Items, sources: Sources, query: int, scales: Floats, out: Floats) -> Lanes:
    """Returns the direction of the query's items."""
    for at in range(len(out)):
        out[at] = 0
    taste = fill64(0)
    count, popularity, whole, lengths = 0, 0.0, 1e-20, out[_PEAKS + shape.own :]
    for at in range(sources.offsets[3 * query], sources.offsets[3 * query + 3]):
        item, weight, recent = sources.rows[at] - len(items.kinds), sources.weights[at], sources.recent_weights[at]
        if item < 0:
            place = items.kinds[sources.rows[at]] * shape.spans
            lengths[place] += min(weight, 1)
            if shape.spans > 1:
                lengths[place + 1] += min(recent, 1)
        else:
            weight = (weight + recent) * _fact(items, item, AS_SOURCE)
            count, popularity, whole = count + 1, popularity + _fact(items, item, POPULARITY), whole + weight
            taste = multiply_add(load64(items.profiles[item], 0), weight, taste)
    size = math.sqrt(total(taste * taste))
    out[_CONSTANT], out[_USER_WEIGHT], out[_ITEMS] = 1, sources.user_weights[query], math.log1p(count)
    out[_MEAN_POPULARITY], out[_FOCUS] = popularity / max(count, 1), size / whole
    for column in range(0, shape.own, 4):
        store(out, _PEAKS + column, root(root(fill4(1) / larger(load4(scales, column), 1e-6))))
    for at in range(len(lengths)):
        lengths[at] = math.log1p(lengths[at])
    return taste / (size + 1e-20)


@helper
def _describe_item(shape: Shape, profile: Shorts, row: Floats, scales: Floats, taste: Lanes, out: Floats) -> None:
    for column in range(0, shape.width, 4):
        store(out, column, root(load4(row, column) * load4(scales, column)))
    facts, likeness = out[shape.width :], total(taste * load64(profile, 0))
    for column in range(0, len(facts), 4):
        store(facts, column, load4(profile, RANK + column))
    facts[LIKENESS], facts[_WEIGHTED_LIKENESS] = likeness, likeness * facts[AS_TARGET]


@pinned_kernel
def describe(
    shape: Shape,
    items: Items,
    sources: Sources,
    evidence: Evidence,
    touched: Candidates,
    sizes: Longs,
    keys: Words,
    out: Lists,
) -> None:
    """The features of each query's first items. `keys` has `sizes` of them, one query after another."""
    first = 0
    for query in range(len(sizes)):
        chosen = keys[first : first + min(sizes[query], out.items.shape[1])]
        first, out.sizes[query], scales = first + sizes[query], len(chosen), evidence.scales[query * shape.width :]
        for at in range(touched.offsets[query], touched.offsets[query + 1]):
            evidence.slots[touched.items[at]] = at + 1
        taste = _describe_query(shape, items, sources, query, scales, out.queries[query])
        for place in range(len(chosen)):
            coming, item = code_of(chosen[min(place + 8, len(chosen) - 1)]), code_of(chosen[place])
            for part in range(0, items.profiles.shape[1] + 16, 32):
                prefetch(items.profiles, coming * items.profiles.shape[1] + part)
            row = evidence.rows[evidence.slots[item] * shape.width :]
            _describe_item(shape, items.profiles[item], row, scales, taste, out.items[query, place])
        for item in touched.items[touched.offsets[query] : touched.offsets[query + 1]]:
            evidence.slots[item] = 0
