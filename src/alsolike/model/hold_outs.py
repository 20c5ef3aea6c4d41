"""Hiding some of an engine's own events, to fit the network on and to judge it by."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from alsolike.algorithms.cco.learned.tables import Material
from alsolike.algorithms.cco.sampling import training_users
from alsolike.data.histories import Histories
from alsolike.data.splitting import draws, moment_after
from alsolike.kernels.arrays import Codes, Flags, Longs, frozen
from alsolike.kernels.sparse import Rows, look_up, offsets_of, row_numbers, tally
from alsolike.model.accuracy import among, cells, distinct_rows

FEWEST_USERS = 100

_MOST_HOLD_OUTS = 4
_PLENTY_RETURNING, _LEAST_RETURNING_SHARE = 1000, 0.1
_USERS_PER_WANTED = 10  # in the sample: most have no event to lose
_TIME_SHARE, _DRAWN_SHARE, _UNHERALDED_SHARE = 0.1, 0.15, 0.15


class HoldOut(NamedTuple):
    past: Histories
    users: Longs  # who have events left, and lost a primary one
    wanted: Rows  # the items that each of them lost
    known_share: float  # of the users who lost a primary event, those with events left


def choose_hold_outs(material: Material, about_items: Flags, most_users: int) -> tuple[Material, list[HoldOut]]:
    """By time, unless few users come back: then at random, from material without its times."""
    if len(material.histories.times):
        hold_outs = _enough(_by_time(material, most_users), material, most_users)
        users = users_in(hold_outs)
        if users >= _PLENTY_RETURNING or (
            users >= FEWEST_USERS and np.mean([each.known_share for each in hold_outs]) >= _LEAST_RETURNING_SHARE
        ):
            return material, hold_outs
        material = material._replace(histories=material.histories.untimed())
    return material, _enough(_at_random(material, about_items, most_users), material, most_users)


def users_in(hold_outs: list[HoldOut]) -> int:
    return len(np.unique(np.concatenate([np.empty(0, np.int64), *(hold_out.users for hold_out in hold_outs)])))


def _enough(hold_outs: Iterator[HoldOut], material: Material, most_users: int) -> list[HoldOut]:
    """Each costs a set of links, so no more are taken than give plenty of users."""
    taken: list[HoldOut] = []
    primary, min_events = material.histories.terms.of_kind(0), material.algorithm.min_events_per_user
    for hold_out in hold_outs:
        if len(hold_out.users) and len(training_users(hold_out.past.events, primary, min_events)):
            taken.append(hold_out)
        if sum(len(each.users) for each in taken) >= 0.75 * most_users:
            break
    return taken


def _by_time(material: Material, most_users: int) -> Iterator[HoldOut]:
    """The newest tenth of the events, then the tenth before it, and so on."""
    times, end = material.histories.times, np.iinfo(np.int64).max
    is_primary = material.histories.are_primary()
    for number in range(1, _MOST_HOLD_OUTS + 1):
        start = moment_after(times, 1 - _TIME_SHARE * number)
        yield _hold_out(material, times < start, is_primary & (times >= start) & (times < end), most_users)
        end = start


def _at_random(material: Material, about_items: Flags, most_users: int) -> Iterator[HoldOut]:
    """Some of the primary events of a sample of users, then others of them.

    Without times, there is no telling whether a view came before the purchase or with it. So a few of the hidden
    events take the user's other events on their item along.
    """
    algorithm, histories, user_hashes, term_items, item_hashes = material
    events, is_primary = histories.events, histories.are_primary()
    primary_users = np.flatnonzero(np.logical_or.reduceat(is_primary, events.offsets[:-1]))
    sampled = primary_users[: _USERS_PER_WANTED * most_users][-1] + 1
    places = np.flatnonzero(is_primary[: events.offsets[sampled]])
    users, items = _owners(events, places), look_up(term_items, events.values[places])
    drawn = draws(user_hashes[users], item_hashes[items], algorithm.fixed_seed, repeats_apart=algorithm.allows_repeats)
    sample = Rows(events.offsets[: sampled + 1], events.values[: events.offsets[sampled]])
    pairs = cells(row_numbers(sample.offsets), look_up(term_items, sample.values))
    is_on_item = about_items[look_up(histories.terms.kinds, sample.values)] & ~is_primary[: len(pairs)]
    for number in range(_MOST_HOLD_OUTS):
        place_in_share = drawn / _DRAWN_SHARE - number
        hidden = np.zeros(len(is_primary), np.bool_)
        hidden[places[(place_in_share >= 0) & (place_in_share < 1)]] = True
        kept, unheralded = ~hidden, places[(place_in_share >= 0) & (place_in_share < _UNHERALDED_SHARE)]
        kept[: len(pairs)] &= ~(is_on_item & among(pairs, pairs[unheralded]))
        yield _hold_out(material, kept, hidden, most_users)


def _owners(events: Rows, places: Longs) -> Codes:
    return (events.offsets.searchsorted(places, "right") - 1).astype(np.uint32)


def _hold_out(material: Material, kept: Flags, hidden: Flags, most_users: int) -> HoldOut:
    histories, term_items = material.histories, material.term_items
    events, height = histories.events, histories.events.height
    sizes = np.diff(events.offsets) - tally(_owners(events, np.flatnonzero(~kept)), height)
    past = Rows(frozen(offsets_of(sizes)), frozen(events.values[kept]))

    places = np.flatnonzero(hidden)
    users, terms = _owners(events, places), events.values[places]
    # Users are in random order, so the first few are a sample.
    sample = np.unique(users)[: _USERS_PER_WANTED * most_users]
    end = sample.max(initial=0) + 1
    users, terms = users[users < end], terms[users < end]
    is_wanted = sizes[users] > 0
    if not material.algorithm.allows_repeats:
        is_wanted &= ~among(cells(users, terms), _primary_cells(past, int(end), histories.terms.starts[1]))
    chosen, rows = np.unique(users[is_wanted], return_inverse=True)
    wanted = distinct_rows(rows.astype(np.uint32), term_items[terms[is_wanted]], len(chosen))
    count = min(len(chosen), most_users)
    return HoldOut(
        replace(histories, events=past, times=frozen(histories.times[kept[: len(histories.times)]])),
        chosen[:count].astype(np.int64),
        Rows(wanted.offsets[: count + 1], wanted.values[: wanted.offsets[count]]),
        int(np.count_nonzero(sizes[sample])) / max(len(sample), 1),
    )


def _primary_cells(events: Rows, users: int, primary_end: int) -> Longs:
    places = np.flatnonzero(events.values[: events.offsets[users]] < primary_end)
    return cells(row_numbers(events.offsets[: users + 1])[places], events.values[places])
