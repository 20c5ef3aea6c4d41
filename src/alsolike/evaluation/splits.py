"""Parting the events to train on from the items that users are then to be offered."""

from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from alsolike.config.engine import Algorithm
from alsolike.data.events import NOW, EventLog
from alsolike.data.ids import Texts
from alsolike.data.splitting import draws, moment_after
from alsolike.errors import DataError, listed, shown
from alsolike.kernels.arrays import Flags
from alsolike.kernels.sparse import tally

Method = Literal["time", "user", "file"]

FEWEST_USERS = 10

_TIME_SHARE, _DRAWN_SHARE = 0.1, 0.2
_NEW_PER_TESTED = 4
_SALT = 0x5EED  # not that of training's own hold-outs


class Split(NamedTuple):
    method: Method
    training: EventLog
    wanted: pl.DataFrame  # distinct pairs of `user` and `item`
    moment: int | None  # when the queries are asked
    new_users: int  # left out, since training has no event of theirs
    repeats: int  # pairs left out, since training has them too and the blacklist keeps them from being offered


def split_events(log: EventLog, algorithm: Algorithm, warnings: list[str]) -> Split:
    """By time, or where that leaves too few users to test, within each user."""
    if log.times is not None:
        dated = log if log.undated is None else log.only(~log.undated)
        split = _by_time(dated, algorithm)
        users, can_train = split.wanted["user"].n_unique(), split.training.named(algorithm.indicators[0].events).any()
        if users >= FEWEST_USERS and can_train and len(dated.users) > len(log.users) // 2:
            if dated is not log:
                warnings.append("Events with no time were left out, since they may be from either side of the split.")
            if split.new_users > _NEW_PER_TESTED * users:
                warnings.append(
                    "Most users of the test period are new, and the figures are only for those who came back."
                )
            return split
        warnings.append(
            "A split by time leaves too little to train on or to test, so the split is within each user. "
            "That is easier than predicting the future."
        )
    split = _within_users(log, algorithm)
    if (users := split.wanted["user"].n_unique()) < FEWEST_USERS:
        raise DataError(
            f"There is too little data to evaluate. That takes {FEWEST_USERS} users with both a "
            f"{shown(algorithm.indicators[0].name)} event to hold out and other events to predict it from; "
            f"the data has {users}. Collect more events, or give a test file with --test."
        )
    return split


def given_split(log: EventLog, test: EventLog, algorithm: Algorithm, warnings: list[str]) -> Split:
    """Every user of the test file counts, known or not."""
    primary = algorithm.indicators[0].events
    if not (pairs := _pairs(test, test.named(primary))).height:
        raise DataError(
            f"The test events have no {listed(primary)}, only {listed(test.counts())}. "
            "Give primary events, or a table with no event column."
        )
    if others := {name: count for name, count in test.counts().items() if name not in primary}:
        warnings.append(
            f"Only {listed(primary)} events are to be found, so the test events {listed(others)} were left out "
            f"({sum(others.values()):,} in all)."
        )
    wanted = _without_repeats(pairs, log, algorithm)
    if not wanted.height:
        raise DataError("There is nothing to evaluate: training has every test event too. Remove them from EVENTS.")
    if log.times is not None and test.times is not None and (later := np.count_nonzero(log.times > test.times.min())):
        warnings.append(
            f"{later:,} training events are newer than the first test event, which can flatter the figures. "
            "Without --test, the split is by time."
        )
    return Split("file", log, wanted, _newest(log), 0, len(pairs) - len(wanted))


def _by_time(log: EventLog, algorithm: Algorithm) -> Split:
    assert log.times is not None
    moment = moment_after(log.times, 1 - _TIME_SHARE)
    is_earlier = log.times < moment
    # A change with no time describes the catalogue, as an items file does.
    changes = log.item_changes.filter((pl.col("order") < moment) | (pl.col("order") >= NOW))
    training = replace(log.only(is_earlier), item_changes=changes)
    return _held_out("time", log, training, ~is_earlier & log.named(algorithm.indicators[0].events), algorithm, moment)


def _within_users(log: EventLog, algorithm: Algorithm) -> Split:
    places = np.flatnonzero(log.named(algorithm.indicators[0].events))
    if log.times is not None:
        places = places[np.argsort(log.times[places])]  # repeats draw in the order they come
    hashes = log.user_ids.hashes()[log.users[places]], Texts.of(log.action_table["item"]).hashes()[log.actions[places]]
    hidden = np.zeros(len(log.users), np.bool_)
    hidden[places] = draws(*hashes, _SALT, repeats_apart=algorithm.allows_repeats) < _DRAWN_SHARE
    hidden &= _is_known(log.only(~hidden), algorithm)[log.users]
    return _held_out("user", log, log.only(~hidden), hidden, algorithm, _newest(log))


def _held_out(
    method: Method, log: EventLog, training: EventLog, hidden: Flags, algorithm: Algorithm, moment: int | None
) -> Split:
    is_known = _is_known(training, algorithm)[log.users]
    pairs = _pairs(log, hidden & is_known)
    wanted = _without_repeats(pairs, training, algorithm)
    return Split(
        method, training, wanted, moment, len(np.unique(log.users[hidden & ~is_known])), len(pairs) - len(wanted)
    )


def _newest(log: EventLog) -> int | None:
    return None if log.times is None else int(log.times.max())


def _is_known(log: EventLog, algorithm: Algorithm) -> Flags:
    """For each user, whether they have an event of an indicator."""
    used = log.named(event for indicator in algorithm.indicators for event in indicator.events)
    return tally(log.users[used], len(log.user_ids)) > 0


def _pairs(log: EventLog, chosen: Flags) -> pl.DataFrame:
    users, items = log.user_ids.series.gather(log.users[chosen]), log.action_table["item"].gather(log.actions[chosen])
    return pl.DataFrame({"user": users, "item": items}).unique()


def _without_repeats(pairs: pl.DataFrame, training: EventLog, algorithm: Algorithm) -> pl.DataFrame:
    if algorithm.allows_repeats:
        return pairs
    is_tested = training.user_ids.series.is_in(pairs["user"].implode()).to_numpy()[training.users]
    earlier = _pairs(training, is_tested & training.named(algorithm.indicators[0].events))
    return pairs.join(earlier, on=["user", "item"], how="anti")
