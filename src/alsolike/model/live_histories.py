"""Histories as a store gives them, turned into a model's numbers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from alsolike.config.engine import Algorithm
from alsolike.data.event_json import PackedHistory, events_in
from alsolike.data.ids import UNKNOWN, Ids, Texts, scoped
from alsolike.kernels.arrays import Bytes, Codes, Flags, Longs, all_frozen, frozen
from alsolike.kernels.hashing import READ_PAST_END, SEPARATOR, find_text
from alsolike.kernels.jit import helper, pinned_kernel
from alsolike.kernels.sparse import Rows, offsets_of
from alsolike.model.parts import Parts
from alsolike.model.shelf import Shelf

_PADDING = bytes(READ_PAST_END)
_USERS_KEPT, _BYTES_KEPT, _SHORTEST_EVENT = 64, 1 << 16, 6
_MINUS, _ZERO = ord("-"), ord("0")


class _Table(NamedTuple):
    offsets: Longs
    text: Bytes
    slots: Codes

    @classmethod
    def of(cls, ids: Ids) -> _Table:
        return cls(ids.offsets, ids.text, ids.slots)


class _Names(NamedTuple):
    """What the events of each name count as."""

    table: _Table
    kind_offsets: Longs
    kinds: Codes
    blacklists: Flags
    scope_offsets: Longs  # of each kind: how the keys of its terms begin
    scopes: Bytes


class _Room(NamedTuple):
    key: Bytes
    left_to_read: Longs  # of each kind
    terms: Rows
    times: Longs
    banned: Rows
    ban_places: Longs


class Pasts(NamedTuple):
    """A row for each history."""

    users: Longs  # the row, or UNKNOWN if it has no events at all
    terms: Rows
    times: Longs
    banned: Rows  # the items that the model has; for any other, the number of those
    ban_places: Longs  # beside `banned.values`: where the id starts in `text`
    text: bytes

    def bans(self, shelf: Shelf) -> Rows:
        """As items of the shelf, which may have more than the model."""
        if len(shelf) == shelf.trained:
            return self.banned
        items = self.banned.values[: self.banned.offsets[len(self.users)]].copy()
        for at in np.flatnonzero(items == shelf.trained).tolist():
            start = self.ban_places[at]
            item = shelf.find(self.text[start : self.text.index(SEPARATOR, start)].decode())
            items[at] = len(shelf) if item == UNKNOWN else item
        return Rows(self.banned.offsets, frozen(items))


class HistoryReader:
    def __init__(self, parts: Parts, trained: Algorithm, settings: Algorithm) -> None:
        """Terms go by the indicators as they were `trained`, and blacklists by the present `settings`."""
        blacklisting = {event for name in settings.blacklist for event in settings.histories[name]}
        kinds_of: dict[str, list[int]] = {name: [] for name in blacklisting}
        for kind, indicator in enumerate(trained.indicators):
            for event in indicator.events:
                kinds_of.setdefault(event, []).append(kind)
        scopes = Texts.of_list([scoped(indicator.name, "") for indicator in trained.indicators])
        self._names = _Names(
            _Table.of(Ids.index(Texts.of_list(list(kinds_of)))),
            offsets_of(np.array(list(map(len, kinds_of.values())))),
            np.array([kind for kinds in kinds_of.values() for kind in kinds], np.uint32),
            np.array([name in blacklisting for name in kinds_of]),
            scopes.offsets,
            scopes.text,
        )
        self._tables = _Table.of(parts.histories.terms.keys), _Table.of(parts.catalogue.ids)
        self._most_kinds = max(map(len, kinds_of.values()))
        # Classic scoring reads so many events, those on unknown targets included. Learned scoring counts for itself.
        classic = np.array([indicator.events_read(learned=False) for indicator in trained.indicators])
        self._lengths = classic, np.full_like(classic, 1 << 62)
        self._shared_room = self._room(_USERS_KEPT, _BYTES_KEPT)

    def read(self, histories: Sequence[PackedHistory], now: int, *, learned: bool, shared: bool) -> Pasts:
        """With `shared`, what it returns may be overwritten by the next such call."""
        text, users = b"".join([*histories, _PADDING]), np.array(list(map(events_in, histories)))
        fits = shared and len(users) <= _USERS_KEPT and len(text) <= _BYTES_KEPT
        out, terms, times, banned = self._shared_room if fits else self._room(len(users), len(text))
        _read(np.frombuffer(text, np.uint8), self._names, *self._tables, self._lengths[learned], now, users, out)
        return Pasts(users, terms, times, banned, out.ban_places, text)

    def _room(self, users: int, size: int) -> tuple[_Room, Rows, Longs, Rows]:
        """For `size` bytes of histories, with the read-only views that other kernels take."""
        events = size // _SHORTEST_EVENT
        room = _Room(
            np.empty(len(self._names.scopes) + size, np.uint8),
            np.empty_like(self._lengths[0]),
            Rows(np.zeros(users + 1, np.int64), np.empty(events * self._most_kinds, np.uint32)),
            np.empty(events * self._most_kinds, np.int64),
            Rows(np.zeros(users + 1, np.int64), np.empty(events, np.uint32)),
            np.empty(events, np.int64),
        )
        return room, all_frozen(room.terms), frozen(room.times), all_frozen(room.banned)


@helper
def _after(text: Bytes, at: int, cells: int) -> int:
    while cells:
        cells -= text[at] == SEPARATOR
        at += 1
    return at


@helper
def _number(text: Bytes, start: int, end: int) -> int:
    is_negative, number = text[start] == _MINUS, 0
    for digit in text[start + is_negative : end]:
        number = 10 * number + int(digit) - _ZERO
    return -number if is_negative else number


@helper
def _copy(source: Bytes, start: int, end: int, out: Bytes, size: int) -> int:
    for at in range(start, end):
        out[size + at - start] = source[at]
    return size + end - start


@pinned_kernel
def _read(
    text: Bytes, names: _Names, term_keys: _Table, items: _Table, lengths: Longs, now: int, users: Longs, out: _Room
) -> None:
    """`users` comes in as the number of each one's events."""
    key, left_to_read, terms, times, banned, ban_places = out
    at = size = bans = 0
    for user in range(len(users)):
        for kind in range(len(left_to_read)):
            left_to_read[kind] = lengths[kind]
        next_name = at
        next_target = _after(text, next_name, users[user])
        at = _after(text, next_target, users[user])
        for _ in range(users[user]):
            name_start, start, time_start = next_name, next_target, at
            next_name, next_target, at = _after(text, name_start, 1), _after(text, start, 1), _after(text, at, 1)
            end = next_target - 1
            name = find_text(names.table.offsets, names.table.text, names.table.slots, text, name_start, next_name - 1)
            if name == UNKNOWN:
                continue
            if names.blacklists[name]:
                item = find_text(items.offsets, items.text, items.slots, text, start, end)
                banned.values[bans], ban_places[bans] = len(items.offsets) - 1 if item == UNKNOWN else item, start
                bans += 1
            for kind in names.kinds[names.kind_offsets[name] : names.kind_offsets[name + 1]]:
                left_to_read[kind] -= 1
                if left_to_read[kind] >= 0:
                    length = _copy(names.scopes, names.scope_offsets[kind], names.scope_offsets[kind + 1], key, 0)
                    length = _copy(text, start, end, key, length)
                    term = find_text(term_keys.offsets, term_keys.text, term_keys.slots, key, 0, length)
                    # A date in the future would make all the user's other events seem old.
                    terms.values[size], times[size] = term, min(_number(text, time_start, at - 1), now)
                    size += term != UNKNOWN
        users[user] = user if users[user] else UNKNOWN
        terms.offsets[user + 1], banned.offsets[user + 1] = size, bans
