"""Histories as a store gives them, turned into a model's numbers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from alsolike.config.engine import Algorithm
from alsolike.data.event_json import PackedHistory
from alsolike.data.ids import UNKNOWN, Ids, Texts, scoped
from alsolike.kernels.arrays import Bytes, Codes, Flags, Longs, all_frozen, frozen
from alsolike.kernels.hashing import READ_PAST_END, SEPARATOR, find_text
from alsolike.kernels.jit import helper, pinned_kernel
from alsolike.kernels.sparse import Rows, offsets_of
from alsolike.model.parts import Parts
from alsolike.model.shelf import Shelf

_END = bytes([SEPARATOR]) * (READ_PAST_END + 1)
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
        items = self.banned.values.copy()
        for at in np.flatnonzero(items == shelf.trained).tolist():
            start = self.ban_places[at]
            item = shelf.find(self.text[start : self.text.index(SEPARATOR, start)].decode())
            items[at] = len(shelf) if item == UNKNOWN else item
        return Rows(self.banned.offsets, frozen(items))


class HistoryReader:
    """Any number of threads may share one."""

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

    def read(self, histories: Sequence[PackedHistory], now: int, *, learned: bool) -> Pasts:
        counts = [count for count, _ in histories]
        text, events = _END[:1].join([*(text for count, text in histories if count), _END]), sum(counts)
        users, room = np.array(counts), events * self._most_kinds
        terms = Rows(np.zeros(len(counts) + 1, np.int64), np.empty(room, np.uint32))
        banned = Rows(np.zeros(len(counts) + 1, np.int64), np.empty(events, np.uint32))
        times, places = np.empty(room, np.int64), np.empty(events, np.int64)
        scratch = np.empty(len(self._names.scopes) + len(text), np.uint8), np.empty_like(self._lengths[0])
        source = np.frombuffer(text, np.uint8)
        bans = _read(
            source,
            self._names,
            *self._tables,
            self._lengths[learned],
            now,
            *scratch,
            users,
            terms,
            times,
            banned,
            places,
        )
        terms, banned = all_frozen(terms), Rows(frozen(banned.offsets), frozen(banned.values[:bans]))
        return Pasts(users, terms, frozen(times), banned, places, text)


@helper
def _end_of(text: Bytes, at: int) -> int:
    while text[at] != SEPARATOR:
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
    text: Bytes,
    names: _Names,
    term_keys: _Table,
    items: _Table,
    lengths: Longs,
    now: int,
    key: Bytes,
    room: Longs,
    users: Longs,
    terms: Rows,
    times: Longs,
    banned: Rows,
    ban_places: Longs,
) -> int:
    """`users` comes in as the number of each one's events. Returns the number of bans."""
    at = size = bans = 0
    for user in range(len(users)):
        for kind in range(len(room)):
            room[kind] = lengths[kind]
        for _ in range(users[user]):
            name_end = _end_of(text, at)
            start = name_end + 1
            end = _end_of(text, start)
            name = find_text(names.table.offsets, names.table.text, names.table.slots, text, at, name_end)
            at = _end_of(text, end + 1) + 1
            if name == UNKNOWN:
                continue
            if names.blacklists[name]:
                item = find_text(items.offsets, items.text, items.slots, text, start, end)
                banned.values[bans], ban_places[bans] = len(items.offsets) - 1 if item == UNKNOWN else item, start
                bans += 1
            for kind in names.kinds[names.kind_offsets[name] : names.kind_offsets[name + 1]]:
                room[kind] -= 1
                if room[kind] >= 0:
                    length = _copy(names.scopes, names.scope_offsets[kind], names.scope_offsets[kind + 1], key, 0)
                    length = _copy(text, start, end, key, length)
                    term = find_text(term_keys.offsets, term_keys.text, term_keys.slots, key, 0, length)
                    # A date in the future would make all the user's other events seem old.
                    terms.values[size], times[size] = term, min(_number(text, end + 1, at - 1), now)
                    size += term != UNKNOWN
        users[user] = user if users[user] else UNKNOWN
        terms.offsets[user + 1], banned.offsets[user + 1] = size, bans
    return bans
