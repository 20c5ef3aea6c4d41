"""The network: one hidden layer beside a linear term, fitted so that each list's hits get the most of its softmax.

Its weights are a matrix of `UNITS` columns, with a row for each feature of an item, one for each feature of the
query, and a last row that sums the units. Unit 0 is linear, and the others are rectified. The fit also draws the
sum of each list's scores towards 100, so that a score needs no others to be read.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from alsolike.kernels.arrays import Flags, Floats, Longs
from alsolike.kernels.jit import helper, kernel, pinned_kernel
from alsolike.kernels.lanes import Lanes, fill16, larger, load16, multiply_add, store, total, where_above
from alsolike.kernels.threads import in_parallel

UNITS = 16
BLOCK = 4  # items and features are taken this many at a time, so their counts are padded to a multiple

_LISTS_PER_STEP, _FEWEST_STEPS, _PASSES = 32, 400, 12
_RATE, _DECAY, _DECAY_OF_FEW = 0.02, 1e-3, 5.0
_EVENING = 0.05  # the weight of the squared logarithm of a list's mean score
_SAMPLE = 1000  # lists that are enough to measure a mean on
_FLOORS = np.array([-1e30] + [0] * (UNITS - 1), np.float32)
_LARGEST_LOGIT = np.float32(30)


class Lists(NamedTuple):
    """The features of some queries' shortlists. Beyond a list's size they are left over, and finite."""

    sizes: Longs
    items: Floats  # by list, place and feature
    queries: Floats  # by list and feature; the first is always 1


class Network(NamedTuple):
    weights: Floats
    bounds: Floats  # the least of each query feature in the fit, then the most; beyond them it would only guess


def fit_networks(lists: Lists, hits: Flags, subsets: Sequence[Longs], seed: int) -> list[Network]:
    """A network for each subset of the lists, each of which has a hit. `lists` is overwritten."""
    bounds = np.concatenate([lists.queries.min(axis=0), lists.queries.max(axis=0)])
    means, scales = _standardise(lists)
    wanted, constant = (hits / hits.sum(axis=1, keepdims=True)).astype(np.float32), lists.items.shape[2]

    def fit(subset: Longs) -> Network:
        random = np.random.default_rng(seed % 2**64)
        network = random.normal(0, len(means) ** -0.5, (len(means) + 1, UNITS)).astype(np.float32)
        network[:, 0], network[-1], network[-1, 0] = 0, 0, 1
        passes = max(_PASSES, -(-_FEWEST_STEPS * _LISTS_PER_STEP // len(subset)))
        order = np.concatenate([random.permutation(subset) for _ in range(passes)])
        moments, hidden = np.zeros((3, network.size), np.float32), np.zeros(hits.shape[1] * UNITS, np.float32)
        decay = _DECAY + _DECAY_OF_FEW / len(subset)
        _descend(lists, wanted, order, decay, network.ravel(), moments, hidden, np.zeros(hits.shape[1], np.float32))
        network[constant, 0] += np.log(100 / hits.shape[1])
        network[:-1] *= scales[:, None]
        network[constant] -= (network[:-1] * means[:, None]).sum(axis=0)
        return Network(network.ravel(), bounds)

    return in_parallel(fit, subsets)


def _standardise(lists: Lists) -> tuple[Floats, Floats]:
    """Give every feature a mean of 0 and a spread of 1, in place. One that never varies is scaled to nothing."""
    used = np.arange(lists.items.shape[1]) < lists.sizes[:, None]
    stride = max(1, len(used) // _SAMPLE)
    means, scales = [], []
    for features, sample in ((lists.items, lists.items[::stride][used[::stride]]), (lists.queries, lists.queries)):
        mean, spread = sample.mean(axis=0, dtype=np.float64), sample.std(axis=0, dtype=np.float64)
        scale = np.where(spread > 1e-5, 1 / np.maximum(spread, 0.05), 0)
        if features is lists.queries:
            mean[0], scale[0] = 0, 1
        features -= mean.astype(np.float32)
        features *= scale.astype(np.float32)
        means.append(mean)
        scales.append(scale)
    return np.concatenate(means, dtype=np.float32), np.concatenate(scales, dtype=np.float32)


@helper
def _block_product(
    numbers: Floats, start: int, across: int, along: int, rows: Floats, count: int, base: Lanes
) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """Four sums over `count` rows. In sum `i`, row `j` is weighed by `numbers[start + i * across + j * along]`."""
    a = b = c = d = base
    for row in range(count):
        lanes, at = load16(rows, row * UNITS), np.uint64(start + row * along)
        a = multiply_add(lanes, numbers[at], a)
        b = multiply_add(lanes, numbers[at + np.uint64(across)], b)
        c = multiply_add(lanes, numbers[at + np.uint64(2 * across)], c)
        d = multiply_add(lanes, numbers[at + np.uint64(3 * across)], d)
    return a, b, c, d


@helper
def _forward(lists: Lists, number: int, network: Floats, hidden: Floats, logits: Floats) -> None:
    """Write one list's logits, and its units to `hidden` if that has room."""
    width, features = lists.items.shape[2], lists.items[number].reshape(-1)
    base = fill16(0)
    for feature in range(lists.queries.shape[1]):
        base = multiply_add(load16(network, (width + feature) * UNITS), lists.queries[number, feature], base)
    floors, summing = load16(_FLOORS, 0), load16(network, len(network) - UNITS)
    for first in range(0, lists.sizes[number], BLOCK):
        block = _block_product(features, first * width, width, 1, network, width, base)
        for step in range(BLOCK):
            units = larger(block[step], floors)
            logits[first + step] = total(units * summing)
            if len(hidden):
                store(hidden, (first + step) * UNITS, units)


@pinned_kernel
def score(lists: Lists, network: Network, scores: Floats) -> None:
    """Write a positive score for each item of `len(scores)` lists."""
    for number in range(len(scores)):
        logits, query = scores[number], lists.queries[number]
        for feature in range(len(query)):
            query[feature] = max(network.bounds[feature], min(query[feature], network.bounds[len(query) + feature]))
        _forward(lists, number, network.weights, logits[:0], logits)
        for place in range(len(logits)):
            logit = max(-_LARGEST_LOGIT, min(_LARGEST_LOGIT, logits[place]))
            logits[place] = math.exp(logit) if place < lists.sizes[number] else 0


@helper
def _add_gradient(
    lists: Lists, number: int, hits: Floats, network: Floats, gradient: Floats, hidden: Floats, odds: Floats
) -> None:
    size, width, last = lists.sizes[number], lists.items.shape[2], len(network) - UNITS
    _forward(lists, number, network, hidden, odds)
    highest, whole = odds[0], np.float32(0)
    for place in range(size):
        highest = max(highest, odds[place])
    for place in range(size):
        odds[place] = math.exp(odds[place] - highest)
        whole += odds[place]

    floors, summing = load16(_FLOORS, 0), load16(network, last)
    share = np.float32((1 + _EVENING * (highest + math.log(whole / len(odds)))) / whole)
    to_summing, to_base = load16(gradient, last), fill16(0)
    for place in range(size):
        error, units = odds[place] * share - hits[place], load16(hidden, place * UNITS)
        to_summing = multiply_add(units, error, to_summing)
        back = where_above(units, floors, summing * error)
        to_base = to_base + back
        store(hidden, place * UNITS, back)
    store(gradient, last, to_summing)
    for feature in range(lists.queries.shape[1]):
        at = (width + feature) * UNITS
        store(gradient, at, multiply_add(to_base, lists.queries[number, feature], load16(gradient, at)))
    features = lists.items[number].reshape(-1)
    for first in range(0, width, BLOCK):
        block = _block_product(features, first, 1, width, hidden, size, fill16(0))
        for step in range(BLOCK):
            at = (first + step) * UNITS
            store(gradient, at, load16(gradient, at) + block[step])


@kernel
def _descend(
    lists: Lists,
    hits: Floats,
    order: Longs,
    decay: float,
    network: Floats,
    moments: Floats,
    hidden: Floats,
    odds: Floats,
) -> None:
    """Adam, with a rate that falls to zero."""
    steps, gradient, first, second = len(order) // _LISTS_PER_STEP, moments[0], moments[1], moments[2]
    for step in range(1, steps + 1):
        for number in order[(step - 1) * _LISTS_PER_STEP : step * _LISTS_PER_STEP]:
            _add_gradient(lists, number, hits[number], network, gradient, hidden, odds)
        pace = _RATE * (1 - step / steps) * math.sqrt(1 - 0.99**step) / (1 - 0.9**step)
        for at in range(len(network)):
            slope = gradient[at] / _LISTS_PER_STEP + decay * network[at]
            first[at] = 0.9 * first[at] + 0.1 * slope
            second[at] = 0.99 * second[at] + 0.01 * slope * slope
            network[at] -= pace * first[at] / (math.sqrt(second[at]) + 1e-8)
            gradient[at] = 0
        network[len(network) - UNITS] = 1  # the linear unit is summed as it is
