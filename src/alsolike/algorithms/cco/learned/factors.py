"""A low-rank view of the items, which sees likeness that no single link holds."""

import numpy as np

from alsolike.kernels.arrays import Codes, Floats, Longs, all_frozen, frozen
from alsolike.kernels.jit import kernel, prefetch
from alsolike.kernels.lanes import fill64, load64, store
from alsolike.kernels.sparse import Rows, tally, transpose
from alsolike.kernels.threads import in_parallel, shares

RANK = 64  # the width of the lanes that hold a vector

_ROUNDS = 4
_SHRINK = 10  # added to each item's degree, so that rare items do not take up the dimensions
_MOST_CELLS = 1_200_000


def item_factors(matrix: Rows, items: int, seed: int) -> tuple[Floats, list[Floats]]:
    """Each item's direction, and its weights as part of a history and as a target.

    They come from the leading singular vectors of the users' matrix, with both sides divided by the root of their
    degree. Users are in random order, so the first are a sample.
    """
    users = max(1, int(matrix.offsets.searchsorted(_MOST_CELLS, "right")) - 1)
    sample = Rows(matrix.offsets[: users + 1], matrix.values[: matrix.offsets[users]])
    holders, degrees = transpose(sample, items), tally(sample.values, items)
    by_user = (1 / np.maximum(np.diff(sample.offsets), 1)).astype(np.float32)
    by_item = ((degrees > 0) / np.sqrt(degrees + _SHRINK)).astype(np.float32)

    vectors = np.random.default_rng(seed % 2**64).standard_normal((items, RANK), np.float32)
    for _ in range(_ROUNDS):
        vectors = _product(holders, _product(sample, vectors * by_item[:, None], by_user), by_item)
        strengths, axes = np.linalg.eigh((vectors.T @ vectors).astype(np.float64))
        kept = strengths > 1e-5 * strengths[-1]
        vectors = vectors @ (axes * kept / np.sqrt(np.where(kept, strengths, 1))).astype(np.float32)
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    vectors /= np.maximum(lengths, 1e-12)[:, None]
    as_source, as_target = lengths * by_item, lengths * np.sqrt(degrees, dtype=np.float32)
    return vectors, [as_source / max(as_source.mean(), 1e-12), np.sqrt(as_target / max(as_target.mean(), 1e-12))]


def _product(rows: Rows, vectors: Floats, scales: Floats) -> Floats:
    """For each row, its scale times the sum of its columns' vectors."""
    sums, flat = np.empty((rows.height, RANK), np.float32), frozen(vectors.ravel())
    offsets, values = all_frozen(rows)
    in_parallel(
        lambda share: _sum_rows(offsets[share.start :], values, flat, scales[share], sums[share].ravel()),
        shares(rows.height),
    )
    return sums


@kernel
def _sum_rows(offsets: Longs, columns: Codes, vectors: Floats, scales: Floats, sums: Floats) -> None:
    for row in range(len(scales)):
        lanes = fill64(0)
        for at in range(offsets[row], offsets[row + 1]):
            for part in range(0, RANK, 16):
                prefetch(vectors, columns[min(at + 12, len(columns) - 1)] * RANK + part)
            lanes = lanes + load64(vectors, columns[at] * RANK)
        store(sums, row * RANK, lanes * scales[row])
