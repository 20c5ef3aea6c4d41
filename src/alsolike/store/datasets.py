"""Datasets: the events of an engine, of engines that share them, or of one channel of an app."""

from typing import NamedTuple

from alsolike.store.events import IN_SPAN, Events
from alsolike.store.tables import Tables

_ROWS_AT_ONCE = 20_000


class Dataset(NamedTuple):
    id: int
    name: str
    channel: str  # empty for an app's default one, and for engines
    is_app: bool


class Datasets(Tables):
    def all(self) -> list[Dataset]:
        query = "SELECT id, name, channel, is_app FROM datasets WHERE name IS NOT NULL ORDER BY name, channel"
        return [Dataset(*row) for row in self._database.rows(query)]

    def find(self, name: str, channel: str = "") -> Dataset | None:
        query = "SELECT id, name, channel, is_app FROM datasets WHERE name = ? AND channel = ?"
        return next((Dataset(*row) for row in self._database.rows(query, (name, channel))), None)

    def ensure(self, name: str, channel: str = "") -> Dataset:
        with self._database.writing():
            if not (found := self.find(name, channel)):
                self._change_setup("INSERT INTO datasets (name, channel) VALUES (?, ?)", name, channel)
            return found or self.ensure(name, channel)

    def mark_as_app(self, dataset: int) -> None:
        self._change_setup("UPDATE datasets SET is_app = 1 WHERE id = ?", dataset)

    def note_write(self, dataset: int) -> bool:
        """False if the dataset was dropped, so that nothing may be written to it."""
        return (
            self._database.run("UPDATE datasets SET writes = writes + 1 WHERE id = ? AND name IS NOT NULL", (dataset,))
            > 0
        )

    def with_channels(self, dataset: int) -> list[int]:
        query = "SELECT id FROM datasets WHERE id != ?1 AND name = (SELECT name FROM datasets WHERE id = ?1)"
        return [dataset, *(other for (other,) in self._database.rows(query, (dataset,)))]

    def drop(self, dataset: int) -> None:
        """It is gone at once. Its rows wait for `sweep`, since a large one would hold up every writer."""
        self._change_setup("UPDATE datasets SET name = NULL WHERE id = ?", dataset)

    def sweep(self) -> None:
        """Delete the rows of dropped datasets."""
        for (dataset,) in (dropped := self._database.rows("SELECT id FROM datasets WHERE name IS NULL")):
            for span in Events(self._database).spans(dataset, _ROWS_AT_ONCE):
                self._database.run(f"DELETE FROM events WHERE {IN_SPAN}", span)
            for table, key in (("changes", "id"), ("items", "item"), ("imports", "digest")):
                some = f"SELECT {key} FROM {table} WHERE dataset = ?1 LIMIT {_ROWS_AT_ONCE}"
                while self._database.run(f"DELETE FROM {table} WHERE dataset = ?1 AND {key} IN ({some})", (dataset,)):
                    pass
            self._database.run("DELETE FROM datasets WHERE id = ?", (dataset,))
        if dropped:
            self._database.shrink()
