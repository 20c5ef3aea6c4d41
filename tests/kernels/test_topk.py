import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from alsolike.kernels.jit import kernel
from alsolike.kernels.topk import keep_largest, pack, sort_descending, unpack


@kernel
def best(scores, k, keys):
    for code in range(len(scores)):
        keys[code] = pack(scores[code], code)
    size = keep_largest(keys, len(keys), k)
    least = keys[size - 1] if size else np.uint64(0)
    sort_descending(keys, size)
    return size, least


@given(st.lists(st.sampled_from([0, 0.5, 1, 3e20]) | st.integers(0, 999), max_size=300), st.integers(1, 120))
def test_the_best_k_are_those_of_a_full_sort(scores, k):
    keys = np.empty(len(scores), np.uint64)
    size, least = best(np.array(scores, np.float64), k, keys)
    codes, kept = unpack(keys[:size])
    expected = sorted(range(len(scores)), key=lambda code: (-scores[code], code))[:k]
    assert codes.tolist() == expected
    assert kept.tolist() == [np.float32(scores[code]) for code in expected]
    assert len(scores) <= k or least == keys[k - 1]
