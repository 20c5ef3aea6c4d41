"""The array types that kernels exchange."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Codes = NDArray[np.uint32]  # numbers that stand for users, items or terms
Flags = NDArray[np.bool_]
Floats = NDArray[np.float32]
Shorts = NDArray[np.uint16]  # the high halves of single-precision numbers, which keep two or three digits
Doubles = NDArray[np.float64]
Longs = NDArray[np.int64]  # offsets, counts, and times in milliseconds since 1970
Words = NDArray[np.uint64]  # hashes, sort keys and bit sets
Whole = int | np.integer[Any]  # inside a kernel, where Python's own integers do not exist


def shortened(numbers: Floats) -> Shorts:
    return numbers.view(np.uint16)[..., 1::2].flatten()


def widened(numbers: Shorts) -> Floats:
    return (numbers.astype(np.uint32) << 16).view(np.float32)


def frozen[Array: NDArray[Any]](array: Array) -> Array:
    """A read-only view. Mapped files are read-only, and numba compiles a kernel once for each kind."""
    view = array.view()
    view.flags.writeable = False
    return view


def all_frozen[Arrays: tuple[NDArray[Any], ...]](arrays: Arrays) -> Arrays:
    """A named tuple of arrays, with each one frozen."""
    views: list[Any] = [frozen(array) for array in arrays]
    return type(arrays)(*views)
