"""Choosing the events to hold out, in a way that does not depend on their order."""

import numpy as np
import polars as pl

from alsolike.kernels.arrays import Doubles, Longs, Words
from alsolike.kernels.hashing import fraction, mix
from alsolike.kernels.jit import kernel


def moment_after(times: Longs, share: float) -> int:
    """The time that about `share` of the events are older than."""
    return int(np.quantile(times, share, method="higher"))


def draws(user_hashes: Words, item_hashes: Words, salt: int, *, repeats_apart: bool) -> Doubles:
    """A number from [0, 1) for each event. Repeats of a user and an item share one, unless `repeats_apart`."""
    pairs = user_hashes * np.uint64(0x9E3779B97F4A7C15) + item_hashes
    if repeats_apart:
        pairs += (
            pl.DataFrame({"pair": pairs}).select(pl.int_range(pl.len(), dtype=pl.UInt64).over("pair"))[:, 0].to_numpy()
        )
    return fractions(pairs, salt)


def fractions(hashes: Words, salt: int) -> Doubles:
    """Uniform in [0, 1), and the same for the same hash and salt."""
    drawn = np.empty(len(hashes))
    _draw(hashes, np.uint64(salt % 2**64), drawn)
    return drawn


@kernel
def _draw(hashes: Words, salt: np.uint64, drawn: Doubles) -> None:
    for at in range(len(hashes)):
        drawn[at] = fraction(hashes[at] ^ mix(salt))
