import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from alsolike.kernels.sparse import group, look_up, stack, tally, transpose
from tests.helpers import lists_of, rows_of


@pytest.mark.parametrize("threads", [1, 5])
@pytest.mark.parametrize("key_count", [1, 255, 256, 257, 70_000])
@pytest.mark.parametrize("size", [0, 3, 100_000])
def test_group_is_a_stable_sort(size, key_count, threads, monkeypatch):
    monkeypatch.setenv("ALSOLIKE_THREADS", str(threads))
    keys = (np.random.default_rng(0).random(size) ** 4 * key_count).astype(np.uint32)
    keys[-1:] = key_count - 1
    offsets, (order, times) = group(keys, key_count, np.arange(size, dtype=np.uint32), -np.arange(size))
    assert np.array_equal(order, np.argsort(keys, kind="stable"))
    assert np.array_equal(times, -order.astype(np.int64))
    assert np.array_equal(np.diff(offsets), np.bincount(keys, minlength=key_count))
    assert np.array_equal(tally(keys, key_count), np.diff(offsets))
    assert np.array_equal(look_up(keys, order), np.sort(keys))


@given(st.lists(st.lists(st.integers(0, 9), unique=True)))
def test_transpose_and_stack(lists):
    expected = [[row for row, columns in enumerate(lists) if column in columns] for column in range(10)]
    assert lists_of(transpose(rows_of(lists), 10)) == expected
    assert lists_of(stack([rows_of(lists), rows_of(expected)])) == lists + expected
