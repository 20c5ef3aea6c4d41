"""Choosing the best k. A score and a code share one word, so that one comparison also breaks ties."""

import numpy as np

from alsolike.kernels.arrays import Codes, Floats, Whole, Words
from alsolike.kernels.jit import helper


@helper
def pack(score: float, code: Whole) -> np.uint64:
    """A key that is larger for a higher score (from 0 up, in single precision), then for a lower code."""
    bits = np.uint64(np.float32(score).view(np.uint32))
    return (bits << np.uint64(32)) | (np.uint64(code) ^ np.uint64(0xFFFFFFFF))


@helper
def code_of(key: np.uint64) -> np.uint32:
    return np.uint32(~key)


@helper
def score_of(key: np.uint64) -> np.float32:
    return np.uint32(key >> np.uint64(32)).view(np.float32)


def unpack(keys: Words) -> tuple[Codes, Floats]:
    halves = keys.view(np.uint32)
    return ~halves[0::2], halves[1::2].view(np.float32).copy()


@helper
def keep_largest(keys: Words, size: int, k: int) -> int:
    """Move the `k` largest of `keys[:size]` to the front and return how many are there.

    If `size > k`, the least of them ends at `k - 1`. This is quickselect, partitioning without a branch.
    """
    if size <= k:
        return size
    low, high = 0, size - 1
    while low < high:
        # The median of three goes last and is the pivot.
        middle = (low + high) >> 1
        a, b, c = keys[low], keys[middle], keys[high]
        pivot = max(min(a, b), min(max(a, b), c))
        keys[low], keys[middle] = max(max(a, b), c), min(min(a, b), c)
        if low == middle:
            keys[low], keys[high] = max(a, c), min(a, c)
            break
        edge = np.uint64(low + 1)
        for at in range(np.uint64(low + 1), np.uint64(high)):
            key = keys[at]
            keys[at] = keys[edge]
            keys[edge] = key
            edge += np.uint64(key > pivot)
        keys[high] = keys[edge]
        keys[edge] = pivot
        place = int(np.int64(edge))
        if place == k - 1:
            break
        if place < k:
            low = place + 1
        else:
            high = place - 1
    return k


@helper
def first_gap(size: int) -> int:
    """Where a Shell sort of `size` values starts; each later gap is a third of the last."""
    gap = 1
    while gap * 12 < size:
        gap = gap * 3 + 1
    return gap


@helper
def sort_descending(keys: Words, size: int) -> None:
    gap = first_gap(size)
    while gap:
        for end in range(gap, size):
            key, at = keys[end], end
            while at >= gap and keys[at - gap] < key:
                keys[at] = keys[at - gap]
                at -= gap
            keys[at] = key
        gap //= 3
