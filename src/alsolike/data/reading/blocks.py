"""A text file, compressed or not, as blocks of whole lines."""

import codecs
import lzma
import zipfile
from collections.abc import Iterator
from typing import IO, NamedTuple, cast

import numpy as np
import pyarrow as pa

from alsolike.errors import DataError

BLOCK_BYTES = 4 << 20
LONGEST_LINE = 64 << 20

ARROW_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
COMPRESSIONS = (*ARROW_CODECS, ".xz", ".zip")


class Block(NamedTuple):
    text: bytes
    first_line: int
    line_count: int

    def decoded(self, name: str) -> str:
        try:
            return self.text.decode()
        except UnicodeError as fault:
            line = self.first_line + self.text.count(b"\n", 0, getattr(fault, "start", 0))
            raise DataError(f"{name}, line {line}: the text is not UTF-8. Save the file as UTF-8.") from None


def decompressed(file: IO[bytes], suffix: str, name: str) -> IO[bytes]:
    if suffix in ARROW_CODECS:
        return cast(IO[bytes], pa.CompressedInputStream(file, ARROW_CODECS[suffix]))
    if suffix == ".xz":
        return cast(IO[bytes], lzma.LZMAFile(file))
    if suffix == ".zip":
        archive = zipfile.ZipFile(file)
        members = [entry for entry in archive.infolist() if not entry.is_dir() and "__MACOSX" not in entry.filename]
        if len(members) != 1:
            raise DataError(f"{name} holds {len(members)} files. Unpack it, and name the file or folder to read.")
        try:
            return archive.open(members[0])
        except RuntimeError:
            raise DataError(f"{name} is encrypted, or packed in an unusual way. Unpack it first.") from None
    return file


def blocks(start: bytes, stream: IO[bytes], name: str, *, quoted: bool) -> Iterator[Block]:
    """Cut `start` and the rest of `stream` at line ends. If `quoted`, prefer an end outside quotes."""
    line, text = 1, start.removeprefix(codecs.BOM_UTF8)
    old_mac = b"\n" not in text and b"\r" in text
    while text:
        more = stream.read(BLOCK_BYTES)
        if old_mac:
            text = text.replace(b"\r", b"\n")
        end = _last_line_end(text, quoted) if more else len(text)
        if end:
            whole = text[:end]
            count = _count(whole, "\n") + (not whole.endswith(b"\n"))
            yield Block(whole, line, count)
            line += count
        elif len(text) > LONGEST_LINE:
            raise DataError(f"{name}, line {line}: longer than the limit of {LONGEST_LINE >> 20} MiB. Split it.")
        text = text[end:] + more


def _count(text: bytes, character: str) -> int:
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord(character)))  # faster than bytes.count


def _last_line_end(text: bytes, quoted: bool) -> int:
    end = last = text.rfind(b"\n") + 1
    if not quoted or b'"' not in text:
        return last
    quotes = _count(text, '"') - text.count(b'"', end)
    for _ in range(10_000):  # a stray quote, as in 5" nail, never closes
        if quotes % 2 == 0:
            return end or last
        earlier = text.rfind(b"\n", 0, end - 1) + 1
        quotes -= text.count(b'"', earlier, end)
        end = earlier
    return last
