"""Which rows were imported before, by their digests. So a file that comes again, or has grown, is recognised."""

from typing import NamedTuple

from alsolike.store.tables import Tables


class Import(NamedTuple):
    opening: str  # the digest of its first row
    rows: int
    digest: str
    time: int  # given to its undated rows, beyond those of a shorter import that it begins with
    is_finished: bool = False


class Imports(Tables):
    def with_opening(self, dataset: int, opening: str) -> list[Import]:
        """Shortest first."""
        query = f"SELECT {', '.join(Import._fields)} FROM imports WHERE dataset = ? AND opening = ? ORDER BY rows"
        return [Import(*row) for row in self._database.rows(query, (dataset, opening))]

    def put(self, dataset: int, imports: list[Import]) -> None:
        statement = """INSERT INTO imports VALUES (?, ?, ?, ?, ?, ?)
            ON CONFLICT (dataset, opening, digest) DO UPDATE SET is_finished = excluded.is_finished"""
        self._database.run_many(statement, [(dataset, *each) for each in imports])

    def forget(self, dataset: int, opening: str) -> None:
        self._database.run("DELETE FROM imports WHERE dataset = ? AND opening = ?", (dataset, opening))
