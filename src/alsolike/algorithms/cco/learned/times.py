"""Time as learned scoring sees it: a clock by which events fade, and no trust in stray dates."""

import numpy as np

from alsolike.data.histories import Histories
from alsolike.kernels.arrays import Codes, Doubles, Longs, frozen
from alsolike.kernels.sparse import look_up

HALF_LIVES = (12, 50, 170)  # in the span of the events: the first for a user's history, and all for popularity

_SHORTEST_GAP = 30 * 86_400_000


def trusted_times(times: Longs, warnings: list[str], *, newest_are_undated: bool) -> Longs:
    """Times that can set a clock, or none if most are unknown.

    An undated event is given the median time. Events that a long silence parts from the rest are moved to its edge.
    """
    if not len(times):
        return times
    ordered = np.sort(times)
    if newest_are_undated:
        stamp, ordered = ordered[-1], ordered[ordered < ordered[-1]]
        if len(ordered) <= len(times) // 2:
            return times[:0]
        times = np.where(times == stamp, ordered[len(ordered) // 2], times)
    early, late = len(ordered) // 10, len(ordered) - 1 - len(ordered) // 10
    gaps = np.flatnonzero(np.diff(ordered) > max((ordered[late] - ordered[early]) // 4, _SHORTEST_GAP))
    first, last = gaps[gaps < early].max(initial=-1) + 1, gaps[gaps >= late].min(initial=len(ordered) - 1)
    if strays := len(ordered) - (last + 1 - first):
        start, end = ordered[[first, last]].astype("datetime64[ms]").astype("datetime64[D]")
        warnings.append(
            f"Most events are from {start} to {end}, but {strays:,} lie far outside that. "
            "Learned scoring takes them as the oldest or the newest. Check their dates."
        )
        times = times.clip(ordered[first], ordered[last])
    return frozen(times)


def recent_popularity(histories: Histories, own_items: Codes, items: int) -> tuple[Longs, list[Doubles]]:
    """The clock, and each item's primary events as they fade at each half-life."""
    if not len(histories.times):
        return np.empty(0, np.int64), []
    primary = np.flatnonzero(histories.are_primary())
    times, bought = histories.times[primary], look_up(own_items, histories.events.values[primary]).astype(np.int64)
    start, now = np.quantile(times, [0.001, 0.999], method="nearest")
    span = max(now - start, HALF_LIVES[0])
    ages = np.maximum(now - times, 0).astype(np.float32) / np.float32(span)
    recent = [np.bincount(bought, np.exp2(-ages * parts), items).astype(np.float64) for parts in HALF_LIVES]
    return np.array([now, span // HALF_LIVES[0]]), recent
