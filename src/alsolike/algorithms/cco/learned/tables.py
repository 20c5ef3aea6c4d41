"""What learned scoring knows before its network is fitted: weighted links, and facts about each item."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from alsolike.algorithms.cco.learned.factors import RANK, item_factors
from alsolike.algorithms.cco.learned.times import HALF_LIVES, recent_popularity
from alsolike.algorithms.cco.links import LinkOptions, Shared, find_links
from alsolike.algorithms.cco.sampling import downsample, training_users, user_matrix
from alsolike.config.engine import Algorithm
from alsolike.data.histories import Histories
from alsolike.kernels.arrays import Codes, Doubles, Flags, Floats, Longs, Shorts, Words, frozen, shortened
from alsolike.kernels.sparse import Rows, look_up, row_numbers, stack, tally, transpose
from alsolike.progress import Progress

LINKS_PER_SOURCE = 100
AS_SOURCE, AS_TARGET, ACTIVITY, POPULARITY = range(4)  # an item's first facts; its other popularities follow

_DISCOUNT = 0.7
_LEAST_COVERAGE = 0.2


class Tables(NamedTuple):
    """A *source* is a term, or an item in the pool of all events on items. Terms come first."""

    offsets: Longs  # a row for each source
    targets: Codes
    weights: Shorts  # four for each link
    own_items: Codes  # the item that each term is an event on, or the number of items
    own_bonuses: Floats  # for each indicator, what such an event adds to the item's rough score
    leanings: Floats  # for each item, a factor and a term of its rough score
    profiles: Shorts  # for each item, its direction and then its facts
    clock: Longs  # the present and a half-life, in milliseconds; empty without times

    @property
    def items(self) -> int:
        return len(self.leanings) // 2

    def with_primary_events(self) -> Codes:
        return np.flatnonzero(self.profiles.reshape(self.items, -1)[:, RANK + POPULARITY]).astype(np.uint32)


class Material(NamedTuple):
    """What tables are made from."""

    algorithm: Algorithm
    histories: Histories
    user_hashes: Words
    term_items: Codes
    item_hashes: Words


def profile_width(indicators: int, *, timed: bool) -> int:
    return RANK + -(-(POPULARITY + indicators + len(HALF_LIVES) * timed) // 4) * 4


def make_tables(material: Material, about_items: Flags, progress: Progress) -> Tables:
    algorithm, histories, _, term_items, item_hashes = material
    terms, items = histories.terms, len(item_hashes)
    indicators, own_items = len(algorithm.indicators), np.where(about_items[terms.kinds], term_items, np.uint32(items))
    pools = about_items.sum() > 1
    progress.step("Weighing links", terms.starts[indicators] + items * pools)

    def nothing(height: int) -> tuple[Rows, Shorts]:
        return Rows(np.zeros(height + 1, np.int64), np.empty(0, np.uint32)), np.empty(0, np.uint16)

    min_llrs = [indicator.min_llr for indicator in algorithm.indicators]
    matrices, links, bonuses = _matrices(material, own_items if pools else None), [], []
    for kind, matrix in zip(range(indicators), matrices, strict=False):
        span = terms.of_kind(kind)
        own = own_items[span.start : span.stop]
        if kind == 0:
            pooled = primary = Rows(matrix.offsets, look_up(own, matrix.values))
        links.append(
            _weighted_links(matrix, len(span), primary, items, own if kind == 0 else None, min_llrs[kind], progress)
        )
        bonuses.append(_share_linked_to_own(links[-1][0], own, tally(matrix.values, len(span))) if kind else 1)
    links.append(nothing(len(terms) - terms.starts[indicators]))
    if pools:
        pooled = next(matrices)
    itself = np.arange(items, dtype=np.uint32)
    links.append(
        _weighted_links(pooled, items, pooled, items, itself, min(min_llrs), progress) if pools else nothing(items)
    )

    factors, factor_facts = item_factors(pooled, items, algorithm.fixed_seed)
    counts = tally(histories.events.values, len(terms))
    popularity = [
        np.bincount(own_items[span.start : span.stop], counts[span.start : span.stop], items + 1)[:items]
        for span in map(terms.of_kind, range(indicators))
    ]
    clock, recent = recent_popularity(histories, own_items, items)
    activity = np.bincount(pooled.values, np.log1p(np.diff(pooled.offsets))[row_numbers(pooled.offsets)], items)
    activity = (activity + activity.sum() / max(len(pooled.values), 1)) / (tally(pooled.values, items) + 1)
    facts = np.stack([*factor_facts, activity, *np.log1p([*popularity, *recent])], axis=1, dtype=np.float32)
    padding = np.zeros((items, -facts.shape[1] % 4), np.float32)
    return Tables(
        *stack([rows for rows, _ in links]),
        np.concatenate([weights for _, weights in links]),
        own_items,
        np.array(bonuses, np.float32),
        _leanings(popularity[0].astype(np.float64), recent),
        shortened(np.hstack([factors, facts, padding])),
        clock,
    )


def indicators_about_items(material: Material) -> Flags:
    """For each kind of history, whether it is an indicator that names nearly as many items as primary events would.

    Matching ids are not enough, since categories are often numbered as items are.
    """
    terms, items = material.histories.terms, len(material.item_hashes)
    counts = tally(material.histories.events.values, len(terms))
    shares = counts[: terms.starts[1]] / counts[: terms.starts[1]].sum()

    def is_about_items(span: range) -> bool:
        expected = -np.expm1(-shares * counts[span.start : span.stop].sum()).sum()
        return bool(np.count_nonzero(material.term_items[span.start : span.stop] < items) > _LEAST_COVERAGE * expected)

    kinds, indicators = range(len(terms.starts) - 1), len(material.algorithm.indicators)
    return np.array([kind < indicators and is_about_items(terms.of_kind(kind)) for kind in kinds])


def _matrices(material: Material, pool: Codes | None) -> Iterator[Rows]:
    """Training users by each indicator's terms, and then by the pool's items. Only a user's row is capped."""
    algorithm, histories, user_hashes, _, item_hashes = material
    events, terms, seed = histories.events, histories.terms, algorithm.fixed_seed
    users = training_users(events, terms.of_kind(0), algorithm.min_events_per_user)
    row_hashes, term_hashes = user_hashes.take(users), terms.keys.hashes()
    for kind, indicator in enumerate(algorithm.indicators):
        span = terms.of_kind(kind)
        hashes = row_hashes, term_hashes[span.start : span.stop]
        yield downsample(user_matrix(events, users, span), indicator.sample_cap, seed, *hashes, rows_only=True)
    if pool is not None:
        whole = user_matrix(Rows(events.offsets, frozen(look_up(pool, events.values))), users, range(len(item_hashes)))
        cap = max(indicator.sample_cap for indicator in algorithm.indicators)
        yield downsample(whole, cap, seed, row_hashes, item_hashes, rows_only=True)


def _weighted_links(
    sources: Rows, height: int, targets: Rows, width: int, own: Codes | None, min_llr: float, progress: Progress
) -> tuple[Rows, Shorts]:
    users_of = transpose(sources, height)
    source_counts = np.maximum(np.diff(users_of.offsets), 1).astype(np.float32)
    target_counts = np.maximum(tally(targets.values, width), 1).astype(np.float32)
    by_root, by_walk = target_counts**-0.5, target_counts ** (_DISCOUNT - 1)

    def weigh(shared: Shared) -> Shorts:
        counts, both = source_counts[shared.rows], shared.users.astype(np.float32)
        weights = np.empty((len(both), 4), np.float32)
        weights[:, 0] = both * (1 / (counts + 5)).repeat(shared.sizes)
        weights[:, 1] = both * (counts**-0.5).repeat(shared.sizes) * by_root.take(shared.columns)
        weights[:, 2] = np.log1p(shared.llr)
        weights[:, 3] = (counts**-_DISCOUNT).repeat(shared.sizes) * by_walk.take(shared.columns)
        weights[:, 3] *= shared.votes.astype(np.float32)
        return shortened(weights)

    options = LinkOptions(LINKS_PER_SOURCE, min_llr, own, positive_only=True, discount=_DISCOUNT)
    return find_links(users_of, targets, width, options, weigh, progress.advance)


def _share_linked_to_own(links: Rows, own: Codes, counts: Longs) -> float:
    """Near 1 where an event on an item predicts the primary event on it, as a view does, and 0 for a dislike."""
    sources = row_numbers(links.offsets)
    return float(counts[sources[links.values == look_up(own, sources)]].sum() / max(counts.sum(), 1))


def _leanings(popularity: Doubles, recent: list[Doubles]) -> Floats:
    """The rough score favours the popular, and with times, those whose popularity is fresh."""
    current = recent[1] if recent else popularity
    freshness = ((current + 0.01) / (popularity + 10)) ** 0.7 if recent else np.ones(len(popularity))
    prior = 0.05 * (current + 1e-3) / (current.max() + 1) + 0.15 * bool(recent) * freshness
    return np.stack([freshness, prior], axis=1, dtype=np.float32).ravel()
