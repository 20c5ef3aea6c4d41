"""Numbering strings as they stream past, which is most of the work of reading a large file.

It reads Arrow string views in place. A view is two words: a 32-bit length and four bytes, then eight
more bytes or, for a string over 12 bytes, a buffer number and an offset.

A slot of the hash table is also two words: a 96-bit key, and the string's number plus one. A string of up
to 10 bytes is its own key, so finding it costs one cache miss. A longer one has a hash for its key, and is
then compared byte for byte: ids never collide.
"""

import threading
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from alsolike.data.ids import Texts
from alsolike.kernels.arrays import Bytes, Codes, Longs, Whole, Words, frozen
from alsolike.kernels.hashing import HASHED, READ_PAST_END, hash_of, home, key_of
from alsolike.kernels.jit import helper, kernel, prefetch, put_word, word_at

MOST_SCOPES = 1 << 12

_LONGEST_IN_VIEW = 12
_LARGE = 1 << 19  # a table with this many slots is probed one region at a time, which spares the TLB
_REGIONS = 256
_LOW, _HALF = np.uint64(0xFFFFFFFF), np.uint64(32)
_NO_SCOPES = np.empty(0, np.uint32)


class Interner:
    """Gives each distinct string a number, counting from zero in no particular order. Threads may share one."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._count = 0
        self._slots: Words = np.zeros((1 << 10, 2), np.uint64)
        self._offsets: Longs = np.zeros(1, np.int64)
        self._text: Bytes = np.empty(READ_PAST_END, np.uint8)

    def __len__(self) -> int:
        return self._count

    def texts(self) -> Texts:
        return Texts(self._offsets[: self._count + 1], self._text[: self._offsets[self._count] + READ_PAST_END])

    def scopes(self) -> Codes:
        used = self._slots[self._slots[:, 1] != 0]
        scopes = np.empty(self._count, np.uint32)
        scopes[(used[:, 1] >> _HALF) - 1] = (used[:, 0] >> 4) % MOST_SCOPES
        return scopes

    def add(self, strings: pl.Series, scopes: Codes = _NO_SCOPES) -> Codes:
        """The number of each string, none of them null. One string has a different number in each scope."""
        codes, done = np.empty(len(strings), np.uint32), 0
        for chunk in pa.chunked_array(strings).chunks:
            if not pa.types.is_string_view(chunk.type) or chunk.null_count:
                raise TypeError(f"expected string views without nulls, got {chunk.type}")
            if len(chunk):
                _, views, *buffers = chunk.buffers()
                pairs = frozen(np.frombuffer(views, np.uint64, 2 * len(chunk), 16 * chunk.offset).reshape(-1, 2))
                addresses = np.array([buffer.address if buffer else 0 for buffer in buffers], np.int64)
                rows = slice(done, done := done + len(chunk))
                self._add_views(pairs, addresses, scopes[rows], codes[rows])
        return codes

    def _add_views(self, views: Words, buffers: Longs, scopes: Codes, codes: Codes) -> None:
        probes = np.empty(views.shape, np.uint64)  # like slots, with the row in place of the number
        size = _make_probes(views, buffers, scopes, probes)
        if len(self._slots) >= max(4 * len(probes), _LARGE):  # sorted keys could crowd one end of a smaller table
            unsorted, probes = probes, np.empty_like(probes)
            _sort_by_region(unsorted, np.zeros(_REGIONS + 1, np.uint32), probes)
        with self._lock:
            self._offsets = _with_room(self._offsets, self._count + 1, len(views))
            self._text = _with_room(self._text, self._offsets[self._count], size + READ_PAST_END)
            while True:
                done, self._count = _number(
                    probes, views, buffers, self._slots, self._count, self._offsets, self._text, codes
                )
                if done == len(probes):
                    return
                probes = probes[done:]
                old, self._slots = self._slots, np.zeros((2 * len(self._slots), 2), np.uint64)
                _move_slots(old, self._slots)


def _with_room[Array: NDArray[Any]](array: Array, used: int, more: int) -> Array:
    if used + more <= len(array):
        return array
    larger: Array = np.empty_like(array, shape=2 * (used + more))
    larger[:used] = array[:used]
    return larger


@helper
def _address(views: Words, buffers: Longs, row: Whole) -> np.int64:
    """Where the bytes of a string are."""
    if np.int64(views[row, 0] & _LOW) <= _LONGEST_IN_VIEW:
        return np.int64(np.int64(views.ctypes.data) + 16 * np.int64(row) + 4)
    return np.int64(buffers[views[row, 1] & _LOW] + np.int64(views[row, 1] >> _HALF))


@helper
def _home(keys: Words, at: Whole, places: int) -> np.uint64:
    return home(hash_of(keys[at, 0], keys[at, 1] & _LOW), places)


@kernel
def _make_probes(views: Words, buffers: Longs, scopes: Codes, probes: Words) -> int:
    """Write each string's key, and return the strings' total length."""
    size = 0
    for row in range(np.uint64(len(views))):
        length = np.int64(views[row, 0] & _LOW)
        size += int(length)
        key, rest = key_of(_address(views, buffers, row), length)
        probes[row, 0] = key | np.uint64(scopes[row] if len(scopes) else 0) << np.uint64(4)
        probes[row, 1] = row << _HALF | rest
    return size


@kernel
def _sort_by_region(probes: Words, cursors: Codes, out: Words) -> None:
    for at in range(np.uint64(len(probes))):
        cursors[_home(probes, at, _REGIONS) + np.uint64(1)] += 1
    for earlier in range(_REGIONS):
        cursors[earlier + 1] += cursors[earlier]
    for at in range(np.uint64(len(probes))):
        region = _home(probes, at, _REGIONS)
        place = cursors[region]
        cursors[region] = place + 1
        out[place, 0], out[place, 1] = probes[at, 0], probes[at, 1]


@helper
def _same_bytes(first: np.int64, second: np.int64, length: np.int64) -> bool:
    differences = word_at(first + length - 8) ^ word_at(second + length - 8)
    for step in range(0, length - 8, 8):
        differences |= word_at(first + step) ^ word_at(second + step)
    return not differences


@kernel
def _number(
    probes: Words, views: Words, buffers: Longs, slots: Words, count: int, offsets: Longs, text: Bytes, codes: Codes
) -> tuple[int, int]:
    """Number the probes' strings until the table is half full. Returns how many it did, and the new count."""
    text_address, last_slot = np.int64(text.ctypes.data), np.uint64(len(slots) - 1)
    for at in range(np.uint64(len(probes))):
        key, rest, row = probes[at, 0], probes[at, 1] & _LOW, probes[at, 1] >> _HALF
        is_hashed = key & HASHED == HASHED
        if np.int64(at) + 24 < len(probes) and len(slots) > 1 << 12:
            # What a later probe will read, fetched in the order that one address leads to the next.
            far, near, nearest = at + np.uint64(24), at + np.uint64(16), at + np.uint64(8)
            prefetch(slots, 2 * np.int64(_home(probes, far, len(slots))))
            prefetch(views, 2 * np.int64(probes[far, 1] >> _HALF))
            if is_hashed:
                prefetch(text, _address(views, buffers, probes[near, 1] >> _HALF) - text_address)
                prefetch(offsets, slots[_home(probes, near, len(slots)), 1] >> _HALF)
                prefetch(text, offsets[slots[_home(probes, nearest, len(slots)), 1] >> _HALF] - np.int64(rest))
        slot = _home(probes, at, len(slots))
        while slots[slot, 1]:
            if (slots[slot, 0] == key) & (slots[slot, 1] & _LOW == rest):
                if not is_hashed:
                    break
                stored = text_address + offsets[np.int64(slots[slot, 1] >> _HALF) - 1]
                if _same_bytes(stored, _address(views, buffers, row), np.int64(rest)):
                    break
            slot = (slot + np.uint64(1)) & last_slot
        code = np.int64(slots[slot, 1] >> _HALF) - 1
        if code < 0:
            if 2 * count >= len(slots):
                return int(np.int64(at)), count
            code, length = np.int64(count), np.int64(views[row, 0] & _LOW)
            count += 1
            slots[slot, 0], slots[slot, 1] = key, np.uint64(count) << _HALF | rest
            offsets[count] = offsets[code] + length
            source, target = _address(views, buffers, row), text_address + offsets[code]
            last_word = max(int(length), _LONGEST_IN_VIEW) - 8
            for step in range(0, last_word, 8):
                put_word(target + step, word_at(source + step))
            put_word(target + last_word, word_at(source + last_word))
        codes[row] = code
    return len(probes), count


@kernel
def _move_slots(old: Words, new: Words) -> None:
    for at in range(np.uint64(len(old))):
        if old[at, 1]:
            slot = _home(old, at, len(new))
            while new[slot, 1]:
                slot = (slot + np.uint64(1)) & np.uint64(len(new) - 1)
            new[slot, 0], new[slot, 1] = old[at, 0], old[at, 1]
