"""The one hash of text. Saved models and downsampling depend on it, so it is the same on every machine."""

import numpy as np

from alsolike.kernels.arrays import Bytes, Codes, Longs
from alsolike.kernels.jit import helper, word_at

LONGEST_IN_KEY = 10
READ_PAST_END = 12  # this many bytes from a string's start are read, however short it is
SEPARATOR = 0xFF  # between strings: UTF-8 never holds this byte
HASHED = np.uint64(0xF)  # in a key's lowest bits, where a short string has its length


@helper
def mix(word: np.uint64) -> np.uint64:
    """Spread every bit of a word over all 64, one to one (the SplitMix64 finaliser)."""
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@helper
def key_of(address: np.int64, length: np.int64) -> tuple[np.uint64, np.uint64]:
    """A key of 64 and 32 bits, whose bits 4 to 15 are left free. A short string is its own key."""
    if length <= LONGEST_IN_KEY:
        head = word_at(address) & ((np.uint64(1) << np.uint64(8 * min(int(length), 4))) - np.uint64(1))
        tail = word_at(address + 4) & ((np.uint64(1) << np.uint64(8 * max(int(length) - 4, 0))) - np.uint64(1))
        return tail << np.uint64(16) | np.uint64(length), head
    hashed = mix(word_at(address + length - 8))
    for step in range(0, length - 8, 8):
        hashed = mix(hashed + word_at(address + step))
    return hashed << np.uint64(16) | HASHED, np.uint64(length)


@helper
def hash_of(key: np.uint64, rest: np.uint64) -> np.uint64:
    return mix(key + rest * np.uint64(0x9E3779B97F4A7C15))


@helper
def home(hashed: np.uint64, places: int) -> np.uint64:
    """Which of `places` a hash belongs in. It goes by the high bits, so tables of any size agree on the order."""
    return ((hashed >> np.uint64(32)) * np.uint64(places)) >> np.uint64(32)


@helper
def hash_text(text: Bytes, start: int, end: int) -> np.uint64:
    key, rest = key_of(np.int64(text.ctypes.data) + start, np.int64(end - start))
    return hash_of(key, rest)


@helper
def find_text(offsets: Longs, text: Bytes, slots: Codes, wanted: Bytes, start: int, end: int) -> int:
    """The number of `wanted[start:end]` in an `Ids` table, which has at least one empty slot; or -1."""
    slot, length = int(np.int64(home(hash_text(wanted, start, end), len(slots)))), end - start
    while slots[slot]:
        code, same = int(slots[slot] - 1), 0
        if offsets[code + 1] - offsets[code] == length:
            while same < length and text[offsets[code] + same] == wanted[start + same]:
                same += 1
            if same == length:
                return code
        slot = slot + 1 if slot + 1 < len(slots) else 0
    return -1


@helper
def fraction(word: np.uint64) -> float:
    """A draw from [0, 1) that depends only on `word`."""
    return float(np.float64(mix(word) >> np.uint64(11)) / 2.0**53)
