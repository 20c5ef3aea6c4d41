import sqlite3
from contextlib import closing

import pytest

from alsolike.errors import StoreError
from alsolike.service.home import Home
from alsolike.store import schema
from tests.helpers import named, stored


@pytest.fixture
def home(tmp_path):
    with Home(tmp_path / "data").open_store(create=True) as store:
        store.events.add(1, [named("ana", "a", 1)])
    return Home(tmp_path / "data")


def test_commits_reach_the_disk_and_only_the_owner_reads(home):
    with home.open_store() as store:
        assert store.database.rows("SELECT * FROM pragma_journal_mode, pragma_synchronous") == [("wal", 2)]
        assert {path.stat().st_mode & 0o077 for path in (home.path, *home.path.iterdir())} == {0}


def test_a_migration_runs_once_and_an_older_version_then_refuses(home, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, "UPDATE events SET time = time + 1"])
        for _ in range(2):
            with home.open_store() as store:
                assert stored(store) == [named("ana", "a", 2)]
    with pytest.raises(StoreError, match="newer than this alsolike reads"):
        home.open_store()


def test_a_failed_migration_changes_nothing(home, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, "DELETE FROM events; DROP TABLE nowhere"])
        with pytest.raises(StoreError):
            home.open_store()
    with home.open_store() as store:
        assert stored(store) == [named("ana", "a", 1)]


def test_other_files_are_left_alone(tmp_path):
    path = tmp_path / "store.sqlite"
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("CREATE TABLE precious (x)")
    for content, cause in ((path.read_bytes(), "another program's database"), (b"text" * 999, "not a database")):
        path.write_bytes(content)
        with pytest.raises(StoreError, match=cause):
            Home(tmp_path).open_store()
        assert path.read_bytes() == content
