"""Figures with 95% confidence intervals, over users."""

import math

import msgspec
import numpy as np

from alsolike.kernels.arrays import Doubles, Longs

_Z = 1.96


class Estimate(msgspec.Struct, frozen=True):
    value: float
    low: float
    high: float


def mean(values: Doubles) -> Estimate:
    if not len(values):
        return Estimate(0.0, 0.0, 0.0)
    value, margin = float(values.mean()), _Z * float(values.std()) / math.sqrt(max(len(values) - 1, 1))
    return Estimate(value, value - margin, value + margin)


def mean_share(values: Doubles) -> Estimate:
    """Of values from 0 to 1. The interval counts two more of each extreme, so that a few alike do not look certain."""
    padded, value = mean(np.concatenate([values, [0, 0, 1, 1]])), float(values.mean())
    return Estimate(value, max(0, min(padded.low, value)), min(1, max(padded.high, value)))


def coverage(offers: Longs, items: int) -> Estimate:
    """The share of `items` that were offered at all, given how often each was.

    The number of items that were offered just once is a cautious estimate of the variance of that count.
    """
    value, margin = int((offers > 0).sum()) / max(items, 1), _Z * math.sqrt((offers == 1).sum()) / max(items, 1)
    return Estimate(value, max(0, value - margin), min(1, value + margin))
