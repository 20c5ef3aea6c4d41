"""Numbering strings as they stream past, which is most of the work of reading a large file.

It reads Arrow string views in place. A view is two words: a 32-bit length and four bytes, then eight
more bytes or, for a string over 12 bytes, a buffer number and an offset. A slot of the hash table is
also two words. A string of up to 11 bytes fits whole beside its number, so finding it costs one cache
miss. A longer one is there as a hash, and is then compared byte for byte: ids never collide.
"""

import numpy as np
import polars as pl
import pyarrow as pa

from alsolike.data.ids import Texts
from alsolike.kernels.arrays import Array, Bytes, Codes, Longs, Words, frozen
from alsolike.kernels.jit import helper, kernel, mix, prefetch, put_word, word_at

_LONGEST_IN_SLOT, _LONGEST_IN_VIEW = 11, 12
_SLACK = 16  # the text is written a word at a time
_LOW, _HALF = np.uint64(0xFFFFFFFF), np.uint64(32)


class Interner:
    """Gives each distinct string the next free number."""

    def __init__(self) -> None:
        self._count = 0
        self._slots: Words = np.zeros((1 << 10, 2), np.uint64)
        self._offsets: Longs = np.zeros(1, np.int64)
        self._text: Bytes = np.empty(0, np.uint8)

    @property
    def texts(self) -> Texts:
        return Texts(self._offsets[: self._count + 1], self._text[: self._offsets[self._count]])

    def add(self, strings: pl.Series) -> Codes:
        """The number of each string. None may be null."""
        codes, done = np.empty(len(strings), np.uint32), 0
        for chunk in pa.chunked_array(strings).chunks:
            if not pa.types.is_string_view(chunk.type) or chunk.null_count:
                raise TypeError(f"expected string views without nulls, got {chunk.type}")
            if len(chunk):
                _, views, *buffers = chunk.buffers()
                pairs = np.frombuffer(views, np.uint64, 2 * len(chunk), 16 * chunk.offset).reshape(-1, 2)
                addresses = np.array([buffer.address if buffer else 0 for buffer in buffers], np.int64)
                self._add_views(pairs, addresses, codes[done : done + len(chunk)])
                done += len(chunk)
        return codes

    def add_pairs(self, first: Codes, second: Codes) -> Codes:
        """The number of each pair, which `texts` then holds as eight bytes."""
        views = np.zeros((len(first), 4), np.uint32)
        views[:, 0], views[:, 1], views[:, 2] = 8, first, second
        codes = np.empty(len(first), np.uint32)
        self._add_views(views.view(np.uint64), np.empty(0, np.int64), codes)
        return codes

    def _add_views(self, views: Words, buffers: Longs, codes: Codes) -> None:
        views, keys = frozen(views), np.empty(len(views), np.uint64)
        size = _make_keys(views, buffers, keys)
        self._offsets = _with_room(self._offsets, self._count + 1, len(views))
        self._text = _with_room(self._text, self._offsets[self._count], size + _SLACK)
        done = 0
        while True:
            done, self._count = _number(
                views, buffers, keys, done, self._slots, self._count, self._offsets, self._text, codes
            )
            if done == len(views):
                return
            growth = 4 if len(self._slots) < 1 << 23 else 2
            old, self._slots = self._slots, np.zeros((len(self._slots) * growth, 2), np.uint64)
            _move_slots(old, self._slots)


def _with_room(array: Array, used: int, more: int) -> Array:
    if used + more <= len(array):
        return array
    larger = np.empty_like(array, shape=2 * (used + more))
    larger[:used] = array[:used]
    return larger


@helper
def _address(views: Words, buffers: Longs, at: int) -> np.int64:
    """Where the bytes of string `at` are."""
    if np.int64(views[at, 0] & _LOW) <= _LONGEST_IN_VIEW:
        return np.int64(np.int64(views.ctypes.data) + 16 * at + 4)
    return np.int64(buffers[views[at, 1] & _LOW] + np.int64(views[at, 1] >> _HALF))


@helper
def _rest_of_key(head: np.uint64) -> np.uint64:
    """The 32 bits of a key that share a word with the number: a short string's first bytes, or the length."""
    return head >> _HALF if np.int64(head & _LOW) <= _LONGEST_IN_SLOT else head & _LOW


@helper
def _home(key: np.uint64, rest: np.uint64, slots: Words) -> np.uint64:
    hashed = mix(key + rest * np.uint64(0x9E3779B97F4A7C15))
    return ((hashed >> _HALF) * np.uint64(len(slots))) >> _HALF  # the high bits, so growing keeps the order


@kernel
def _make_keys(views: Words, buffers: Longs, keys: Words) -> int:
    """Write the first word of each string's key, and return the strings' total length."""
    size = 0
    for at in range(len(views)):
        length = int(np.int64(views[at, 0] & _LOW))
        size += length
        if length <= _LONGEST_IN_SLOT:
            keys[at] = (views[at, 1] << np.uint64(8)) | np.uint64(length)
        else:
            address = _address(views, buffers, at)
            hashed = word_at(address + length - 8)
            for step in range(0, length - 8, 8):
                hashed = mix(hashed) + word_at(address + step)
            keys[at] = mix(hashed) | np.uint64(0xFF)  # no short string has that length
    return size


@helper
def _same_bytes(first: np.int64, second: np.int64, length: np.int64) -> bool:
    differences = word_at(first + length - 8) ^ word_at(second + length - 8)
    for step in range(0, length - 8, 8):
        differences |= word_at(first + step) ^ word_at(second + step)
    return not differences


@kernel
def _number(
    views: Words,
    buffers: Longs,
    keys: Words,
    start: int,
    slots: Words,
    count: int,
    offsets: Longs,
    text: Bytes,
    codes: Codes,
) -> tuple[int, int]:
    """Number strings from `start` on, until the table is half full. Returns where it stopped, and the count."""
    text_address, last_slot = np.int64(text.ctypes.data), np.uint64(len(slots) - 1)
    for at in range(start, len(views)):
        length = np.int64(views[at, 0] & _LOW)
        if at + 24 < len(views):
            prefetch(slots, 2 * np.int64(_home(keys[at + 24], _rest_of_key(views[at + 24, 0]), slots)))
            if length > _LONGEST_IN_SLOT:
                prefetch(offsets, slots[_home(keys[at + 12], _rest_of_key(views[at + 12, 0]), slots), 1] >> _HALF)
                soon = slots[_home(keys[at + 6], _rest_of_key(views[at + 6, 0]), slots), 1] >> _HALF
                prefetch(text, offsets[soon] - length)
        key, rest = keys[at], _rest_of_key(views[at, 0])
        slot = _home(key, rest, slots)
        while slots[slot, 1]:
            if (slots[slot, 0] == key) & ((slots[slot, 1] & _LOW) == rest):
                if length <= _LONGEST_IN_SLOT:
                    break
                stored = text_address + offsets[np.int64(slots[slot, 1] >> _HALF) - 1]
                if _same_bytes(stored, _address(views, buffers, at), length):
                    break
            slot = (slot + np.uint64(1)) & last_slot
        code = np.int64(slots[slot, 1] >> _HALF) - 1
        if code < 0:
            if 2 * count >= len(slots):
                return at, count
            code = np.int64(count)
            count += 1
            slots[slot, 0], slots[slot, 1] = key, (np.uint64(count) << _HALF) | rest
            offsets[count] = offsets[code] + length
            source, target = _address(views, buffers, at), text_address + offsets[code]
            last_word = max(int(length), _LONGEST_IN_VIEW) - 8
            for step in range(0, last_word, 8):
                put_word(target + step, word_at(source + step))
            put_word(target + last_word, word_at(source + last_word))
        codes[at] = code
    return len(views), count


@kernel
def _move_slots(old: Words, new: Words) -> None:
    for at in range(len(old)):
        if old[at, 1]:
            slot = _home(old[at, 0], old[at, 1] & _LOW, new)
            while new[slot, 1]:
                slot = (slot + np.uint64(1)) & np.uint64(len(new) - 1)
            new[slot, 0], new[slot, 1] = old[at, 0], old[at, 1]
