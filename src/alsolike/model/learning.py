"""Fitting learned scoring on hold-outs, and deciding whether the engine is to use it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from alsolike.algorithms.cco.learned.evidence import Shape
from alsolike.algorithms.cco.learned.features import widths
from alsolike.algorithms.cco.learned.network import Lists, Network, fit_networks
from alsolike.algorithms.cco.learned.scorer import SHORTLIST, Learned
from alsolike.algorithms.cco.learned.tables import Material, indicators_about_items, make_tables
from alsolike.algorithms.cco.sampling import training_users
from alsolike.config.engine import Algorithm
from alsolike.data.splitting import fractions
from alsolike.errors import shown
from alsolike.kernels.arrays import Flags, Words
from alsolike.model.hold_outs import HoldOut, at_random, by_time
from alsolike.model.parts import Parts
from alsolike.model.trials import EXAMPLES_PER_USER, JUDGED_AT, Examples, Trial
from alsolike.progress import Progress

MOST_INDICATORS = 50
FEWEST_USERS, FEWEST_EXAMPLES = 100, 30

_MOST_USERS, _MOST_BYTES = 12_000, 600 << 20  # of the features to fit on


class Choice(NamedTuple):
    parts: Parts
    reason: str  # for its scoring


def choose_scoring(parts: Parts, user_hashes: Words, progress: Progress) -> Choice:
    """Add learned scoring to a classic model, if the config and the events speak for it."""
    algorithm, histories, indicators = parts.algorithm, parts.histories, len(parts.algorithm.indicators)
    untimed = replace(histories, times=histories.times[:0])
    classic = replace(parts, histories=untimed)
    if algorithm.scoring == "classic":
        return Choice(classic, "it was asked for.")
    if algorithm.recs_model == "backfill":
        return Choice(classic, "recsModel is 'backfill', so nothing is learned.")
    if indicators > MOST_INDICATORS:
        return Choice(classic, f"learned scoring takes at most {MOST_INDICATORS} indicators.")

    progress.step("Holding out events")
    material = Material(algorithm, histories, user_hashes, parts.term_items, parts.catalogue.ids.hashes())
    about_items = indicators_about_items(material)
    features = widths(Shape.of(indicators, timed=True))[0]
    most_users = min(_MOST_USERS, _MOST_BYTES // (4 * SHORTLIST * features))
    hold_outs = _enough(by_time(material, most_users), algorithm, most_users) if len(histories.times) else []
    if _users_in(hold_outs) < FEWEST_USERS:
        material = material._replace(histories=untimed)
        hold_outs = _enough(at_random(material, about_items, most_users), algorithm, most_users)
    primary = shown(algorithm.indicators[0].name)
    if (users := _users_in(hold_outs)) < FEWEST_USERS:
        return Choice(
            classic,
            f"there is too little data to learn from. That takes {FEWEST_USERS} users with both a {primary} event "
            f"to hold out and other events to predict it from, and there are {users}.",
        )

    trials = [Trial(parts, material, about_items, hold_out, progress) for hold_out in hold_outs]
    progress.step("Fitting the ranker")
    room = EXAMPLES_PER_USER * sum(len(hold_out.users) for hold_out in hold_outs)
    examples = _joined((part for trial in trials for part in trial.examples()), room)
    if len(examples.users) < FEWEST_EXAMPLES:
        return Choice(
            classic,
            f"the events predict too little to learn from. That takes {FEWEST_EXAMPLES} cases in which links lead to "
            f"a held-out {primary} event, and there are {len(examples.users)}.",
        )
    judges = fractions(user_hashes, algorithm.fixed_seed + 1) < 0.5
    subsets = [np.arange(len(examples.users)), np.flatnonzero(~judges[examples.users])]
    is_judged = algorithm.scoring == "auto" and len(subsets[1]) > 0
    network, *rival = fit_networks(examples.lists, examples.hits, subsets[: 1 + is_judged], algorithm.fixed_seed)
    del examples

    reason = "it was asked for."
    if is_judged:
        wins, reason = _judge(trials, rival[0], judges, progress)
        if not wins:
            return Choice(classic, reason)
    del trials, hold_outs
    learned = Learned(make_tables(material, about_items, progress), network)
    return Choice(replace(parts, histories=material.histories, learned=learned), reason)


def _enough(hold_outs: Iterator[HoldOut], algorithm: Algorithm, most_users: int) -> list[HoldOut]:
    """Each costs a set of links, so no more are taken than give plenty of users."""
    taken: list[HoldOut] = []
    for hold_out in hold_outs:
        past = hold_out.past
        if len(hold_out.users) and len(
            training_users(past.events, past.terms.of_kind(0), algorithm.min_events_per_user)
        ):
            taken.append(hold_out)
        if sum(len(each.users) for each in taken) >= 0.75 * most_users:
            break
    return taken


def _users_in(hold_outs: list[HoldOut]) -> int:
    return len(np.unique(np.concatenate([np.empty(0, np.int64), *(hold_out.users for hold_out in hold_outs)])))


def _joined(parts: Iterable[Examples], room: int) -> Examples:
    """Concatenate without holding everything twice."""
    arrays: list[NDArray[Any]] = []
    size = 0
    for part in parts:
        columns: tuple[NDArray[Any], ...] = (*part.lists, part.hits, part.users)
        arrays = arrays or [np.empty((room, *column.shape[1:]), column.dtype) for column in columns]
        for array, column in zip(arrays, columns, strict=True):
            array[size : size + len(column)] = column
        size += len(part.users)
    *lists, hits, users = (array[:size] for array in arrays)
    return Examples(Lists(*lists), hits, users)


def _judge(trials: list[Trial], network: Network, judges: Flags, progress: Progress) -> tuple[bool, str]:
    learned = np.concatenate([trial.learned_gains(network, judges) for trial in trials])
    classic = np.concatenate([trial.classic_gains(judges, progress) for trial in trials])
    ours, theirs = (gains.sum() / max(len(gains), 1) for gains in (learned, classic))
    return ours > theirs, (
        f"on {len(learned):,} held-out cases that it was not fitted on, learned scoring has an NDCG@{JUDGED_AT} "
        f"of {ours:.3g} against classic's {theirs:.3g}."
    )
