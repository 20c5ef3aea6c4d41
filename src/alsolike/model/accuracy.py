"""How well ranked lists find the items that were held out."""

import numpy as np

from alsolike.kernels.arrays import Codes, Doubles, Flags, Longs
from alsolike.kernels.sparse import Rows, offsets_of, row_numbers, tally


def cells(rows: Codes, columns: Codes) -> Longs:
    """One number for each pair."""
    return rows.astype(np.int64) << 32 | columns


def among(numbers: Longs, others: Longs) -> Flags:
    """`np.isin`, without sorting `numbers`."""
    ordered = np.append(np.sort(others), np.iinfo(np.int64).max)
    found: Flags = ordered[ordered.searchsorted(numbers)] == numbers
    return found


def distinct_rows(rows: Codes, columns: Codes, height: int) -> Rows:
    """The distinct columns of each row, in rising order."""
    distinct = np.unique(cells(rows, columns))
    return Rows(offsets_of(tally((distinct >> 32).astype(np.uint32), height)), distinct.astype(np.uint32))


def hits_of(lists: Rows, wanted: Rows, k: int) -> Flags:
    """By list and place: whether the item there is in the same row of `wanted`."""
    owners, hits = row_numbers(lists.offsets), np.zeros((lists.height, k), np.bool_)
    found = among(cells(owners, lists.values), cells(row_numbers(wanted.offsets), wanted.values))
    hits[owners, np.arange(len(owners)) - lists.offsets[owners]] = found
    return hits


def recall(hits: Flags, wanted: Longs) -> Doubles:
    """`wanted` counts each user's held-out items, here and below."""
    shares: Doubles = hits.sum(axis=1) / wanted
    return shares


def ndcg(hits: Flags, wanted: Longs) -> Doubles:
    gains = 1 / np.log2(np.arange(hits.shape[1]) + 2)
    shares: Doubles = (hits * gains).sum(axis=1) / gains.cumsum()[np.minimum(wanted, len(gains)) - 1]
    return shares


def average_precision(hits: Flags, wanted: Longs) -> Doubles:
    precisions = hits * hits.cumsum(axis=1) / np.arange(1, hits.shape[1] + 1)
    means: Doubles = precisions.sum(axis=1) / np.minimum(wanted, hits.shape[1])
    return means
