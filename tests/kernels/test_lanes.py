import numpy as np
import pytest

from alsolike.kernels.arrays import shortened, widened
from alsolike.kernels.jit import kernel
from alsolike.kernels.lanes import fill4, larger, load4, load16, multiply_add, root, store, total, where_above


@kernel
def _arithmetic(a, b, start, out):
    x, y = load16(a, start), load16(b, start)
    store(out, 0, multiply_add(x, y, 2) + root(larger(x, y)) * 3 / y + where_above(x, y, x))
    store(out, 16, load4(b, start) + fill4(total(x)))


@pytest.mark.parametrize("short", [False, True])
def test_lanes_match_numpy(short):
    a, b = np.random.default_rng(0).random((2, 21), np.float32) + np.float32(0.1)
    out = np.zeros(20, np.float32)
    _arithmetic(a, shortened(b) if short else b, 5, out)
    x, y = a[5:], (widened(shortened(b)) if short else b)[5:]
    np.testing.assert_allclose(y, b[5:], rtol=2**-7)
    np.testing.assert_allclose(out[:16], x * y + 2 + np.maximum(x, y) ** 0.5 * 3 / y + x * (x > y), rtol=1e-6)
    np.testing.assert_allclose(out[16:], y[:4] + x.sum(), rtol=1e-6)


def test_lanes_are_bounds_checked_under_test():
    with pytest.raises(IndexError):
        _arithmetic(*np.ones((2, 21), np.float32), 6, np.zeros(20, np.float32))
