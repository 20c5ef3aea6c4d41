"""The `Database` contract on SQLite, in WAL mode with a connection for each thread."""

import fcntl
import os
import shutil
import sqlite3
import threading
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from alsolike.errors import DiskFullError, StoreError, reason_of
from alsolike.store import schema
from alsolike.store.database import Parameters

if TYPE_CHECKING:
    import polars as pl

_SETTINGS = """
PRAGMA synchronous = FULL;
PRAGMA fullfsync = ON;
PRAGMA secure_delete = ON;
PRAGMA journal_size_limit = 67108864;
"""
_BUSY_SECONDS, _SCRUB_MILLIS = 30, 200
_ROWS_PER_INSERT, _PAGES_PER_SHRINK = 256, 2000
_MAIN_CACHE, _OTHER_CACHE = 32_000, 4000  # the main thread reads histories, and keeps the tree's inner pages
_LOCKS = ("door", "turn")
_NEARLY_FULL = 1 << 20


class _Connection(sqlite3.Connection):
    @cached_property
    def locks(self) -> list[int]:
        """Descriptors of the `_LOCKS` files, once it has written."""
        return []

    def close(self) -> None:
        while self.locks:
            os.close(self.locks.pop())
        super().close()

    def __del__(self) -> None:  # with its thread
        self.close()


class SqliteDatabase:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._local, self._connections = threading.local(), weakref.WeakSet[_Connection]()
        try:
            if not path.exists():  # closing a file that is in use would drop this process's locks on it
                path.touch(0o600)
            self._migrate()
        except (OSError, sqlite3.Error) as fault:
            raise self._explained(fault) from None

    def _migrate(self) -> None:
        connection, latest = self._connection(), len(schema.MIGRATIONS)
        if self._version() == latest:
            return
        with self._turn():
            if not (version := self._version()):
                connection.executescript("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL")
            with self._transaction("BEGIN IMMEDIATE"):
                connection.executescript(";".join(schema.MIGRATIONS[version:]))
                connection.executescript(
                    f"PRAGMA application_id = {schema.APPLICATION_ID}; PRAGMA user_version = {latest}"
                )

    def _version(self) -> int:
        ((application, version, tables),) = self.rows(
            "SELECT *, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version"
        )
        if tables and application != schema.APPLICATION_ID:
            raise StoreError(f"{self._path} is another program's database, so it was left alone. Name another folder.")
        if version > len(schema.MIGRATIONS):
            raise StoreError(
                f"The store {self._path} has version {version}, which is newer than this alsolike reads "
                f"({len(schema.MIGRATIONS)}). Upgrade alsolike."
            )
        return int(version)

    def _connection(self) -> _Connection:
        connection: _Connection | None = getattr(self._local, "connection", None)
        if connection is None:
            connection = sqlite3.connect(
                self._path, timeout=_BUSY_SECONDS, factory=_Connection, autocommit=True, check_same_thread=False
            )
            kibibytes = _MAIN_CACHE if threading.current_thread() is threading.main_thread() else _OTHER_CACHE
            connection.executescript(f"{_SETTINGS} PRAGMA cache_size = -{kibibytes}")
            self._local.connection = connection
            self._connections.add(connection)
        return connection

    def rows(self, query: str, parameters: Parameters = ()) -> list[Any]:
        try:
            return self._connection().execute(query, parameters).fetchall()
        except sqlite3.Error as fault:
            raise self._explained(fault) from None

    def run(self, statement: str, parameters: Parameters = ()) -> int:
        with self.writing():
            return self._connection().execute(statement, parameters).rowcount

    def run_many(self, statement: str, rows: Iterable[Parameters]) -> int:
        with self.writing():
            return self._connection().executemany(statement, rows).rowcount

    @contextmanager
    def reading(self) -> Iterator[None]:
        with self._transaction("BEGIN"):
            yield

    @contextmanager
    def writing(self) -> Iterator[None]:
        try:
            if self._connection().in_transaction:
                yield
            else:
                with self._turn(), self._transaction("BEGIN IMMEDIATE"):
                    yield
        except sqlite3.Error as fault:
            raise self._explained(fault) from None

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[None]:
        connection = self._connection()
        if connection.in_transaction:
            yield
            return
        connection.execute(begin)
        try:
            yield
            connection.execute("COMMIT")
        finally:
            if connection.in_transaction:
                connection.execute("ROLLBACK")

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """SQLite's writers poll, so a busy one shuts the rest out. Here the next in line holds the door."""
        connection = self._connection()
        try:
            while len(connection.locks) < len(_LOCKS):
                name = f"{self._path}-{_LOCKS[len(connection.locks)]}"
                connection.locks.append(os.open(name, os.O_RDWR | os.O_CREAT, 0o600))
        except OSError as fault:
            raise self._explained(fault) from None
        door, turn = connection.locks
        try:
            fcntl.flock(door, fcntl.LOCK_EX)
            try:
                fcntl.flock(turn, fcntl.LOCK_EX)
            finally:
                fcntl.flock(door, fcntl.LOCK_UN)
            yield
        finally:
            fcntl.flock(turn, fcntl.LOCK_UN)

    def load(self, table: str, columns: Mapping[str, Sequence[object]], returning: str = "") -> tuple[int, list[Any]]:
        width, height = len(columns), len(next(iter(columns.values())))
        cells: list[object] = [None] * (width * height)
        for at, column in enumerate(columns.values()):
            cells[at::width] = column
        added, returned = 0, []
        with self.writing():
            for start in range(0, len(cells), width * _ROWS_PER_INSERT):
                part = cells[start : start + width * _ROWS_PER_INSERT]
                values = ",".join([f"({','.join('?' * width)})"] * (len(part) // width))
                cursor = self._connection().execute(
                    f"INSERT OR IGNORE INTO {table} ({','.join(columns)}) VALUES {values}"
                    + (f" RETURNING {returning}" if returning else ""),
                    part,
                )
                returned += cursor.fetchall()
                added += cursor.rowcount
        return added, returned

    def table(self, texts: Sequence[str], numbers: Sequence[str], rest: str, parameters: Parameters) -> pl.DataFrame:
        """Each column comes as one string, parted by a byte that UTF-8 never holds. So no row becomes an object."""
        import polars as pl
        import pyarrow as pa
        from pyarrow import compute

        names = [*texts, *numbers]
        joined = ", ".join(f"CAST(group_concat({name}, x'ff') AS BLOB)" for name in names)
        ((count, *blobs),) = self.rows(f"SELECT count(*), {joined} {rest}", parameters)
        columns = {}
        for name, blob in zip(names, blobs, strict=True):
            cells = compute.split_pattern(pa.array([blob or b""], pa.large_binary()), b"\xff").values[:count]
            columns[name] = cells.view(pa.large_string())
        return pl.DataFrame(columns).with_columns(pl.col(numbers).cast(pl.Int64))

    def scrub(self) -> bool:
        with self._turn():
            try:  # a long reader, such as a backup, must not hold up the writers behind this one
                self.rows(f"PRAGMA busy_timeout = {_SCRUB_MILLIS}")
                return not self.rows("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]
            finally:
                self.rows(f"PRAGMA busy_timeout = {_BUSY_SECONDS * 1000}")

    def shrink(self) -> None:
        for _ in range(0, self.rows("PRAGMA freelist_count")[0][0], _PAGES_PER_SHRINK):
            with self.writing():
                self._connection().executescript(f"PRAGMA incremental_vacuum({_PAGES_PER_SHRINK})")
        self.scrub()

    def check(self) -> None:
        if (verdict := self.rows("PRAGMA quick_check(1)")[0][0]) != "ok":
            raise StoreError(
                f"The store {self._path} is damaged: {verdict.splitlines()[-1]}. Restore it from a backup."
            )

    def size(self) -> int:
        return int(self.rows("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")[0][0])

    def copy_to(self, path: Path) -> None:
        path.touch(0o600, exist_ok=False)
        copy = _Connection(path)
        try:
            self._connection().backup(copy)
        except sqlite3.Error as fault:
            raise StoreError(
                f"The store cannot be copied to {path}: {reason_of(fault)}. Check the room there."
            ) from None
        finally:
            copy.close()

    def close(self) -> None:
        for connection in list(self._connections):
            connection.close()

    def _explained(self, fault: Exception) -> StoreError:
        name, is_full = getattr(fault, "sqlite_errorname", ""), False
        with suppress(OSError):
            is_full = name.startswith("SQLITE_IOERR") and shutil.disk_usage(self._path).free < _NEARLY_FULL
        if is_full or name in ("SQLITE_FULL", "SQLITE_IOERR_WRITE"):
            return DiskFullError(
                f"Nothing was stored, because the server's disk is full or refuses writes ({reason_of(fault)}). "
                "Make room, and send it again."
            )
        is_damaged = name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB"))
        fix = "Restore it from a backup" if is_damaged else "Check its disk and its permissions"
        return StoreError(f"The store {self._path} cannot be used: {reason_of(fault)}. {fix}.")
