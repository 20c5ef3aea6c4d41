"""Fitting learned scoring on hold-outs, and deciding whether the engine is to use it."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from alsolike.algorithms.cco.learned.evidence import Shape
from alsolike.algorithms.cco.learned.features import widths
from alsolike.algorithms.cco.learned.network import Lists, Network, fit_networks
from alsolike.algorithms.cco.learned.scorer import SHORTLIST, Learned
from alsolike.algorithms.cco.learned.tables import Material, indicators_about_items, make_tables
from alsolike.algorithms.cco.learned.times import trusted_times
from alsolike.config.engine import Algorithm
from alsolike.data.splitting import fractions
from alsolike.errors import shown
from alsolike.kernels.arrays import Flags, Words
from alsolike.model.hold_outs import FEWEST_USERS, choose_hold_outs, users_in
from alsolike.model.parts import Parts
from alsolike.model.trials import EXAMPLES_PER_USER, JUDGED_AT, Examples, Trial
from alsolike.progress import Progress

MOST_INDICATORS = 50
FEWEST_EXAMPLES = 30

_ASKED_FOR = "it was asked for."
_MOST_USERS, _MOST_BYTES = 12_000, 600 << 20  # of the features to fit on


class Choice(NamedTuple):
    parts: Parts
    reason: str  # for its scoring


class _NotLearnedError(Exception):
    """Why the engine keeps classic scoring."""


def choose_scoring(
    parts: Parts, user_hashes: Words, has_undated: bool, warnings: list[str], progress: Progress
) -> Choice:
    """Add learned scoring to a classic model, if the config and the events speak for it."""
    algorithm, histories = parts.algorithm, parts.histories
    try:
        _check_config(algorithm)
        progress.step("Holding out events")
        doubts: list[str] = []
        times = trusted_times(histories.times, doubts, newest_are_undated=has_undated)
        hashes = parts.catalogue.ids.hashes()
        material = Material(algorithm, replace(histories, times=times), user_hashes, parts.term_items, hashes)
        about_items = indicators_about_items(material)
        material, network, reason = _fit(parts, material, about_items, progress)
    except _NotLearnedError as cause:
        if algorithm.scoring == "learned":
            warnings.append(f"Scoring is classic, not learned: {cause}")
        return Choice(replace(parts, histories=histories.untimed()), str(cause))
    if len(material.histories.times):
        warnings += doubts
    elif len(histories.times):
        reason += " It does not use the times: too few users are seen to come back."
    learned = Learned(make_tables(material, about_items, progress), network)
    return Choice(replace(parts, histories=material.histories, learned=learned), reason)


def _check_config(algorithm: Algorithm) -> None:
    if algorithm.scoring == "classic":
        raise _NotLearnedError(_ASKED_FOR)
    if algorithm.recs_model == "backfill":
        raise _NotLearnedError("recsModel is 'backfill', so nothing is learned.")
    if algorithm.user_bias < 0:
        raise _NotLearnedError("userBias is negative, which makes a filter of each user's classic links.")
    if len(algorithm.indicators) > MOST_INDICATORS:
        raise _NotLearnedError(f"learned scoring takes at most {MOST_INDICATORS} indicators.")


def _fit(parts: Parts, material: Material, about_items: Flags, progress: Progress) -> tuple[Material, Network, str]:
    """The material as the network knows it, with or without times; the network; and the reason to use it."""
    algorithm = material.algorithm
    features = widths(Shape.of(len(algorithm.indicators), timed=True))[0]
    most_users = min(_MOST_USERS, _MOST_BYTES // (4 * SHORTLIST * features))
    material, hold_outs = choose_hold_outs(material, about_items, most_users)
    primary = shown(algorithm.indicators[0].name)
    if (users := users_in(hold_outs)) < FEWEST_USERS:
        raise _NotLearnedError(
            f"there is too little data to learn from. That takes {FEWEST_USERS} users with both a {primary} event "
            f"to hold out and other events to predict it from; the data has {users}."
        )

    trials = [Trial(parts, material, about_items, hold_out, progress) for hold_out in hold_outs]
    progress.step("Fitting the ranker")
    room = EXAMPLES_PER_USER * sum(len(hold_out.users) for hold_out in hold_outs)
    examples = _joined((part for trial in trials for part in trial.examples()), room)
    judges = fractions(material.user_hashes, algorithm.fixed_seed + 1) < 0.5
    subsets = [np.arange(len(examples.users)), np.flatnonzero(~judges[examples.users])]
    if len(examples.users) < FEWEST_EXAMPLES or not len(subsets[1]):
        raise _NotLearnedError(
            f"the events predict too little to learn from. That takes {FEWEST_EXAMPLES} cases in which links lead to "
            f"a held-out {primary} event; the data has {len(examples.users)}."
        )
    is_judged = algorithm.scoring == "auto"
    network, *rival = fit_networks(examples.lists, examples.hits, subsets[: 1 + is_judged], algorithm.fixed_seed)
    del examples
    return material, network, _judge(trials, rival[0], judges, progress) if is_judged else _ASKED_FOR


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


def _judge(trials: list[Trial], network: Network, judges: Flags, progress: Progress) -> str:
    learned = np.concatenate([trial.learned_gains(network, judges) for trial in trials])
    classic = np.concatenate([trial.classic_gains(judges, progress) for trial in trials])
    ours, theirs = (gains.sum() / max(len(gains), 1) for gains in (learned, classic))
    verdict = (
        f"on {len(learned):,} held-out cases that it was not fitted on, learned scoring has an NDCG@{JUDGED_AT} "
        f"of {ours:.3g} against classic's {theirs:.3g}."
    )
    if ours <= theirs:
        raise _NotLearnedError(verdict)
    return verdict
