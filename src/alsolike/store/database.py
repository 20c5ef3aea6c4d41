"""What the store needs of a database. The rest of this package is SQL that any of them runs."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    import polars as pl

Parameters = Sequence[object]


class Database(Protocol):
    """Any number of threads and processes may use one. Parameters are written `?`. A fault is a `StoreError`."""

    def rows(self, query: str, parameters: Parameters = ()) -> list[Any]:
        """Read, without waiting for writers. It sees all that was committed before the call."""

    def run(self, statement: str, parameters: Parameters = ()) -> int:
        """Write, and return the number of rows changed."""

    def run_many(self, statement: str, rows: Iterable[Parameters]) -> int: ...

    def reading(self) -> AbstractContextManager[None]:
        """This thread's reads see one moment."""

    def writing(self) -> AbstractContextManager[None]:
        """This thread's writes happen all or not at all, and are on disk when the outermost block ends.

        Writers take turns, so that a job that writes block after block starves nobody.
        """

    def load(self, table: str, columns: Mapping[str, Sequence[object]], returning: str = "") -> tuple[int, list[Any]]:
        """Insert many rows, skipping those whose keys are there. Returns how many were new, and `returning` of each."""

    def table(self, texts: Sequence[str], numbers: Sequence[str], rest: str, parameters: Parameters) -> pl.DataFrame:
        """Read many rows of columns that hold no null. `rest` is the query from FROM on."""

    def scrub(self) -> bool:
        """Remove what logs and journals still hold of deleted rows. False if a reader is in the way."""

    def shrink(self) -> None:
        """Give the room of deleted rows back."""

    def check(self) -> None:
        """Read everything, and raise if it is damaged."""

    def size(self) -> int:
        """In bytes."""

    def copy_to(self, path: Path) -> None:
        """Write a SQLite file of one moment, while others go on writing."""

    def close(self) -> None: ...
