"""Engines: an id, a config and a dataset."""

from typing import NamedTuple

from alsolike.store.tables import Tables


class EngineRow(NamedTuple):
    number: int  # never used again, as an id may be
    id: str
    dataset: int
    config: str


class Engines(Tables):
    def all(self) -> list[EngineRow]:
        return [
            EngineRow(*row)
            for row in self._database.rows("SELECT number, id, dataset, config FROM engines ORDER BY id")
        ]

    def add(self, engine_id: str, dataset: int, config: str) -> None:
        self._change_setup("INSERT INTO engines (id, dataset, config) VALUES (?, ?, ?)", engine_id, dataset, config)

    def update(self, number: int, config: str) -> None:
        self._change_setup("UPDATE engines SET config = ? WHERE number = ?", config, number)

    def remove(self, number: int) -> None:
        self._change_setup("DELETE FROM engines WHERE number = ?", number)

    def note_training(self, number: int, now: int) -> None:
        statement = """UPDATE engines SET tried_at = ?, tried_writes = (SELECT writes FROM datasets WHERE id = dataset)
            WHERE number = ?"""
        self._database.run(statement, (now, number))

    def with_new_events(self) -> dict[int, int]:
        """The engines whose events changed since their last training began, and when that was."""
        query = (
            "SELECT number, tried_at FROM engines JOIN datasets ON datasets.id = dataset WHERE writes != tried_writes"
        )
        return dict(self._database.rows(query))
