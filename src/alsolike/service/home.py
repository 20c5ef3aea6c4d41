"""The data folder: the store, the models, and the secrets that stay out of both."""

import fcntl
import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from alsolike.config.values import as_path
from alsolike.errors import ServerError, StoreError, reason_of
from alsolike.store.sqlite import SqliteDatabase
from alsolike.store.store import Store

STORE, MODELS = "store.sqlite", "models"

_PRIVATE = (STORE, "admin.", "token.")
_SECONDS_TO_LEAVE = 3  # that a server which was just told to stop is given


class Home:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = as_path(path).absolute()
        self.admin_id, self.admin_secret = self.path / "admin.id", self.path / "admin.secret"

    def is_private(self, path: Path) -> bool:
        """Whether a resolved path is the store, a secret or a model."""
        own = self.path.resolve()
        return path.is_relative_to(own / MODELS) or (path.parent == own and path.name.startswith(_PRIVATE))

    def make(self) -> None:
        with self._explained():
            self.path.mkdir(0o700, parents=True, exist_ok=True)

    def open_store(self, *, create: bool = False) -> Store:
        if create:
            self.make()
        elif not os.path.exists(self.path / STORE):  # noqa: PTH110 - it never raises
            raise StoreError(f"{self.path} holds no alsolike store. Name the server's folder with --data.")
        return Store(SqliteDatabase(self.path / STORE))

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keep every other server out. The lock ends with this process, however that ends."""
        self.make()
        with self._explained():
            file = (self.path / "server.lock").open("ab")
        with file:
            deadline = time.monotonic() + _SECONDS_TO_LEAVE
            while not _locked(file.fileno()):
                if time.monotonic() > deadline:
                    raise ServerError(
                        f"A server is running on {self.path}. Stop it, or name another folder with --data."
                    )
                time.sleep(0.05)
            yield

    def token_key(self) -> bytes:
        """What signs tokens. It is made on first use, and no backup has it."""
        path = self.path / "token.key"
        with self._explained():
            if not path.exists():
                self.write_secret(path, secrets.token_hex(16))
            return path.read_bytes()

    def write_secret(self, path: Path, text: str) -> None:
        with self._explained():
            unfinished = path.with_suffix(".unfinished")
            unfinished.unlink(missing_ok=True)
            with open(unfinished, "x", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.write(text + "\n")
                file.flush()
                os.fsync(file.fileno())
            unfinished.replace(path)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as fault:
            raise StoreError(
                f"The data folder {self.path} cannot be used: {reason_of(fault)}. Name another with --data."
            ) from None


def _locked(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
