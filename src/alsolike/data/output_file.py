"""Writing a file so that it appears whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO

from alsolike.config.values import as_path
from alsolike.errors import DataError, reason_of


class OutputFile:
    """Refuses a bad place at once, before the work that fills it."""

    def __init__(self, path: str | os.PathLike[str], inputs: Iterable[object] = ()) -> None:
        self._path = as_path(path)
        if self._path.exists() and not self._path.is_file():
            raise DataError(f"{path} is a folder or a device. Name a file to write.")
        if any(
            isinstance(each, str | os.PathLike) and as_path(each).resolve() == self._path.resolve() for each in inputs
        ):
            raise DataError(f"{path} is also the input, so it was left alone. Name another file to write.")

    @contextmanager
    def replacing(self) -> Iterator[IO[bytes]]:
        target = self._path.resolve()
        unfinished = target.with_name(f".{secrets.token_hex(8)}.unfinished")
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            try:
                with unfinished.open("xb") as file:
                    if target.exists():
                        shutil.copymode(target, unfinished)
                    yield file
                unfinished.replace(target)
            finally:
                unfinished.unlink(missing_ok=True)
        except OSError as fault:
            raise DataError(f"{self._path} cannot be written: {reason_of(fault)}. Choose another place.") from None
