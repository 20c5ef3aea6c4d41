"""A copy of what an engine is sent: a file of lines for each day, which nothing ever trims."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import msgspec

from alsolike.config.engine import EngineSettings
from alsolike.config.values import as_path, instant_text
from alsolike.errors import AlsolikeError, ConfigError, DiskFullError


def folder_name(engine_id: str) -> str:
    return quote(engine_id, safe="")


def line_of(body: bytes | msgspec.Raw, now: int) -> bytes:
    """A posted body on one line, or nothing if it is not JSON. It keeps the time that it was given."""
    with suppress(ValueError, RecursionError):
        content = msgspec.json.decode(body)
        if isinstance(content, dict) and content.get("eventTime") is None:
            content["eventTime"] = instant_text(now)
        return msgspec.json.encode(content) + b"\n"
    return b""


@dataclass(frozen=True)
class Mirror:
    """Messages leave its place out, since that may come from an environment variable."""

    container: str
    engine_id: str

    @classmethod
    def of(cls, settings: EngineSettings, engine_id: str) -> Mirror | None:
        if settings.mirror_type and settings.mirror_container:
            return cls(settings.mirror_container.removeprefix("file://"), engine_id)
        return None

    @property
    def folder(self) -> Path | None:
        """None if it is on another file system."""
        return None if "://" in self.container else as_path(self.container) / folder_name(self.engine_id)

    def check(self) -> None:
        with self._explained(ConfigError):
            self._write(None, b"")

    def append(self, lines: bytes, now: int) -> None:
        """Call it while writing to the store, so that writers take turns here too."""
        if lines:
            with self._explained(DiskFullError):
                self._write(f"{instant_text(now)[2:10]}.json", lines)

    def _write(self, name: str | None, lines: bytes) -> None:
        if self.folder is None:
            from pyarrow.fs import FileSystem

            system, place = FileSystem.from_uri(self.container)
            system.create_dir(place := f"{place}/{folder_name(self.engine_id)}")
            if name:
                with system.open_append_stream(f"{place}/{name}") as stream:
                    stream.write(lines)
            return
        self.folder.mkdir(0o700, parents=True, exist_ok=True)
        if name:
            with (self.folder / name).open("a+b", buffering=0) as file:
                size = file.tell()
                is_torn = size > 0 and os.pread(file.fileno(), 1, size - 1) != b"\n"  # by a crash or a full disk
                rest = memoryview(b"\n" * is_torn + lines)
                while rest:
                    rest = rest[file.write(rest) :]
                os.fsync(file.fileno())

    @contextmanager
    def _explained(self, error: type[AlsolikeError]) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, NotImplementedError) as fault:
            number = getattr(fault, "errno", None)
            raise error(
                f"Nothing was stored, because the mirror of the engine {self.engine_id!r} cannot be written: "
                f"{os.strerror(number) if number else 'its file system cannot be used'}. Check mirrorContainer."
            ) from None
