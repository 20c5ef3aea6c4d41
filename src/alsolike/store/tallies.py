"""How many events each app stored in each hour. They are in the store so that all workers add to one count."""

from collections.abc import Iterable

from alsolike.data.event_json import Event
from alsolike.store.tables import Tables

HOUR = 3_600_000


class Tallies(Tables):
    def add(self, app: int, events: Iterable[Event], now: int) -> None:
        statement = """INSERT INTO tallies VALUES (?, ?, ?, ?, ?, 1)
            ON CONFLICT (app, hour, entity_type, target_type, name) DO UPDATE SET count = tallies.count + 1"""
        hour = now - now % HOUR
        self._database.run_many(
            statement, [(app, hour, each.entity_type, each.target_type or "", each.name) for each in events]
        )

    def between(self, app: int, start: int, end: int) -> list[tuple[str, str, str, int]]:
        """The entity type, target type, name and count of events in the hours that start from `start` up to `end`."""
        query = """SELECT entity_type, target_type, name, sum(count) FROM tallies
            WHERE app = ? AND hour >= ? AND hour < ? GROUP BY 1, 2, 3 ORDER BY 1, 2, 3"""
        return self._database.rows(query, (app, start, end))

    def clear(self) -> None:
        self._database.run("DELETE FROM tallies")
