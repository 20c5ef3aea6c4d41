"""Many strings in flat arrays, and finding one among them."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from alsolike.kernels.arrays import Bytes, Codes, Longs, Words, frozen
from alsolike.kernels.hashing import READ_PAST_END, SEPARATOR, find_text, hash_text, home
from alsolike.kernels.jit import kernel, prefetch
from alsolike.kernels.sparse import look_up, offsets_of
from alsolike.kernels.threads import in_parallel, shares

if TYPE_CHECKING:
    import polars as pl

UNKNOWN = -1

_PADDING = bytes(READ_PAST_END)
_USUAL_LENGTH = 128  # of an id, at most


class Texts:
    """String number `n` is the UTF-8 in `text[offsets[n]:offsets[n + 1]]`. Padding for the hash follows the last."""

    def __init__(self, offsets: Longs, text: Bytes) -> None:
        self.offsets, self.text = frozen(offsets), frozen(text)

    @staticmethod
    def of(strings: pl.Series) -> Texts:
        array = strings.rechunk().to_arrow()
        _, offsets, text = array.buffers()
        edges = np.frombuffer(offsets, np.int64)[array.offset : array.offset + len(array) + 1]
        return Texts(edges, np.frombuffer(b"".join([(text or b"")[: edges[-1]], _PADDING]), np.uint8))

    @staticmethod
    def of_list(strings: Sequence[str]) -> Texts:
        encoded = [each.encode() for each in strings]
        offsets = offsets_of(np.array(list(map(len, encoded)), np.int64))
        return Texts(offsets, np.frombuffer(b"".join([*encoded, _PADDING]), np.uint8))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, code: int) -> str:
        return self.decode([code])[0]

    def decode(self, codes: Iterable[int]) -> list[str]:
        offsets, text = self.offsets.data, self.text.data
        return [str(text[offsets[code] : offsets[code + 1]], "utf-8", "replace") for code in codes]

    def decode_many(self, codes: Codes) -> list[str]:
        """Like `decode`, with the bytes gathered by a kernel."""
        out = np.empty(_USUAL_LENGTH * len(codes), np.uint8)
        size = _join(self.offsets, self.text, codes, out)
        strings = str(out.data[:size], "utf-8", "replace").split("\0")[:-1]
        return strings if size and len(strings) == len(codes) else self.decode(codes.tolist())

    @cached_property
    def series(self) -> pl.Series:
        import polars as pl
        import pyarrow as pa

        buffers = pa.py_buffer(self.offsets), pa.py_buffer(self.text)
        return pl.Series(pa.LargeStringArray.from_buffers(len(self), *buffers))

    def take(self, codes: Codes) -> Texts:
        offsets = offsets_of(look_up(np.diff(self.offsets).astype(np.uint32), codes))
        text = np.zeros(offsets[-1] + READ_PAST_END, np.uint8)
        in_parallel(
            lambda share: _copy(self.offsets, self.text, frozen(codes[share]), offsets[share.start], text),
            shares(len(codes)),
        )
        return Texts(offsets, text)

    def hashes(self) -> Words:
        """A hash of each string that is the same on every machine and in every version."""
        hashes = np.empty(len(self), np.uint64)
        in_parallel(lambda share: _hash_each(self.offsets[share.start :], self.text, hashes[share]), shares(len(self)))
        return hashes


class Ids(Texts):
    """Distinct strings, with a hash table whose slots hold a string's number plus one, or zero."""

    def __init__(self, offsets: Longs, text: Bytes, slots: Codes) -> None:
        super().__init__(offsets, text)
        self.slots = frozen(slots)

    @classmethod
    def index(cls, texts: Texts, hashes: Words | None = None) -> Self:
        slots = np.zeros(min(len(texts) * 3 // 2 + 1, 2**32), np.uint32)
        _fill(frozen(texts.hashes() if hashes is None else hashes), slots)
        return cls(texts.offsets, texts.text, slots)

    def find(self, wanted: str) -> int:
        """The number of `wanted`, or UNKNOWN."""
        encoded = wanted.encode("utf-8", "surrogatepass")
        return _find(self.offsets, self.text, self.slots, np.frombuffer(encoded + _PADDING, np.uint8), len(encoded))

    def find_all(self, wanted: Sequence[str]) -> Longs:
        """Like `find`, in one call of a kernel."""
        text = bytes([SEPARATOR]).join([*(each.encode("utf-8", "surrogatepass") for each in wanted), _PADDING])
        codes = np.empty(len(wanted), np.int64)
        _find_separated(self.offsets, self.text, self.slots, np.frombuffer(text, np.uint8), codes)
        return codes

    def find_known(self, wanted: Sequence[str]) -> list[int]:
        return [code for code in self.find_all(wanted).tolist() if code != UNKNOWN]

    def find_each(self, wanted: Texts) -> Longs:
        codes = np.empty(len(wanted), np.int64)
        table = self.offsets, self.text, self.slots
        in_parallel(
            lambda share: _find_each(*table, wanted.offsets[share.start :], wanted.text, codes[share]),
            shares(len(codes)),
        )
        return codes


def scoped(scope: str, value: str) -> str:
    """The key of a value within one indicator or property, so that one table serves them all."""
    return f"{scope}\0{value}"


def scoped_keys(scope: pl.Expr, value: pl.Expr) -> pl.Expr:
    return scope + "\0" + value


@kernel
def _hash_each(offsets: Longs, text: Bytes, hashes: Words) -> None:
    for code in range(len(hashes)):
        hashes[code] = hash_text(text, offsets[code], offsets[code + 1])


@kernel
def _copy(offsets: Longs, text: Bytes, codes: Codes, end: int, out: Bytes) -> None:
    for at in range(len(codes)):
        if at + 32 < len(codes):
            prefetch(offsets, codes[at + 32])
            prefetch(text, offsets[codes[at + 16]])
        for byte in text[offsets[codes[at]] : offsets[codes[at] + 1]]:
            out[end] = byte
            end += 1


@kernel
def _join(offsets: Longs, text: Bytes, codes: Codes, out: Bytes) -> int:
    """Write each string and a NUL. Returns the size, or 0 if they do not fit."""
    size = 0
    for code in codes:
        if size + offsets[code + 1] - offsets[code] >= len(out):
            return 0
        for byte in text[offsets[code] : offsets[code + 1]]:
            out[size] = byte
            size += 1
        out[size] = 0
        size += 1
    return size


@kernel
def _fill(hashes: Words, slots: Codes) -> None:
    for code in range(len(hashes)):
        slot = int(np.int64(home(hashes[code], len(slots))))
        while slots[slot]:
            slot = slot + 1 if slot + 1 < len(slots) else 0
        slots[slot] = code + 1


@kernel
def _find(offsets: Longs, text: Bytes, slots: Codes, wanted: Bytes, end: int) -> int:
    return find_text(offsets, text, slots, wanted, 0, end)


@kernel
def _find_separated(offsets: Longs, text: Bytes, slots: Codes, wanted: Bytes, codes: Longs) -> None:
    end = -1
    for at in range(len(codes)):
        start = end = end + 1
        while wanted[end] != SEPARATOR:
            end += 1
        codes[at] = find_text(offsets, text, slots, wanted, start, end)


@kernel
def _find_each(offsets: Longs, text: Bytes, slots: Codes, wanted_offsets: Longs, wanted: Bytes, codes: Longs) -> None:
    for at in range(len(codes)):
        codes[at] = find_text(offsets, text, slots, wanted, wanted_offsets[at], wanted_offsets[at + 1])
