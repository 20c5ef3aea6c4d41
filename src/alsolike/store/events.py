"""Named events: what users did."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from alsolike.data.event_json import EARLIEST, Event, PackedHistory
from alsolike.store.tables import Tables

if TYPE_CHECKING:
    import polars as pl

# The members of an `Event`.
FIELDS = """name, coalesce(entity_type, 'user'), entity, CASE WHEN target != '' THEN coalesce(target_type, 'item') END,
    nullif(target, ''), time, nullif(id, ''), properties, pr_id, created"""
KEY = ("entity", "time", "name", "target", "id", "repeat")  # within a dataset
DETAILS = ("entity_type", "target_type", "properties", "pr_id", "created")
IN_SPAN = "dataset = ? AND entity BETWEEN ? AND ?"
IS_KEY = "dataset = ? AND " + " AND ".join(f"{column} = ?" for column in KEY)

_ADD = f"""
    INSERT INTO events (dataset, {", ".join(KEY + DETAILS)})
    VALUES (?1, ?2, ?3, ?4, ?5, ?6, (
        SELECT coalesce(max(repeat) + 1, 0) FROM events
        WHERE dataset = ?1 AND entity = ?2 AND time = ?3 AND name = ?4 AND target = ?5 AND id = ?6
    ), nullif(?7, 'user'), nullif(?8, 'item'), ?9, ?10, ?11)
    ON CONFLICT DO NOTHING"""
_NEWEST_FIRST = "ORDER BY time DESC, name, target"


class View(NamedTuple):
    """The events that an engine sees."""

    dataset: int
    after: int = EARLIEST - 1
    users_and_items_only: bool = False  # PredictionIO reads no other types

    @property
    def condition(self) -> str:
        types = " AND entity_type IS NULL AND target_type IS NULL" if self.users_and_items_only else ""
        return f"dataset = ? AND time > ? AND target != ''{types}"


@cache
def _histories_query(users_and_items_only: bool, users: int) -> str:
    columns = " || ".join(f"group_concat({name}, x'ff') || x'ff'" for name in ("name", "target", "time"))
    return f"""SELECT (
        SELECT CAST({columns} AS BLOB) FROM (
            SELECT name, target, time FROM events
            WHERE {View(0, 0, users_and_items_only).condition} AND entity = users.column1 {_NEWEST_FIRST} LIMIT ?)
        ) FROM (VALUES {",".join(["(?)"] * users)}) AS users"""


class Span(NamedTuple):
    """The events of some entities: few enough to work on at once."""

    dataset: int
    first: str
    last: str


class Events(Tables):
    def add(self, dataset: int, events: Sequence[Event]) -> int:
        """Returns how many were new: one whose id is there already is not."""
        rows = [
            (dataset, each.entity, each.time, each.name, each.target or "", each.id or "",
             each.entity_type, each.target_type, each.properties, each.pr_id, each.created)
            for each in events
        ]  # fmt: skip
        return self._database.run_many(_ADD, rows)

    def load(self, dataset: int, table: pl.DataFrame, *, returns_new: bool = False) -> tuple[int, list[Event]]:
        """Add the rows that are not there yet, fastest in the order of the key. Some columns may be left out."""
        columns = {"dataset": [dataset] * len(table)} | {column.name: column.to_list() for column in table}
        added, rows = self._database.load("events", columns, FIELDS if returns_new else "")
        return added, [Event(*row) for row in rows]

    def histories(self, view: View, users: Sequence[str | None], limit: int = 2**62) -> list[PackedHistory]:
        """The newest events of each of a few users."""
        query = _histories_query(view.users_and_items_only, len(users))
        return [text or b"" for (text,) in self._database.rows(query, (view.dataset, view.after, limit, *users))]

    def of_user(self, view: View, user: str, names: Sequence[str], skip: int, limit: int) -> list[Event]:
        query = f"""SELECT {FIELDS} FROM events WHERE {view.condition} AND entity = ?
            AND name IN ({",".join("?" * len(names))}) {_NEWEST_FIRST} LIMIT ? OFFSET ?"""
        return [Event(*row) for row in self._database.rows(query, (*view[:2], user, *names, limit, skip))]

    def erase(self, dataset: int, user: str, until: int, *, any_type: bool) -> int:
        types = "" if any_type else "AND entity_type IS NULL"
        return self._database.run(
            f"DELETE FROM events WHERE dataset = ? AND entity = ? AND time <= ? {types}", (dataset, user, until)
        )

    def spans(self, dataset: int, size: int) -> Iterator[Span]:
        """Cut a dataset into spans of about `size` events. An entity is never cut."""
        later, last = "FROM events WHERE dataset = ? AND entity > ?", ""
        while (first := self._database.rows(f"SELECT min(entity) {later}", (dataset, last))[0][0]) is not None:
            found = self._database.rows(
                f"SELECT entity {later} ORDER BY entity LIMIT 1 OFFSET ?", (dataset, last, size)
            )
            found = found or self._database.rows(f"SELECT max(entity) {later}", (dataset, last))
            last = found[0][0] or first
            yield Span(dataset, first, last)

    def count(self, dataset: int) -> int:
        return int(self._database.rows("SELECT count(*) FROM events WHERE dataset = ?", (dataset,))[0][0])

    def within(self, span: Span, after: int) -> list[Event]:
        query = f"SELECT {FIELDS} FROM events WHERE {IN_SPAN} AND time > ?"
        return [Event(*row) for row in self._database.rows(query, (*span, after))]

    def table(self, view: View, span: Span) -> pl.DataFrame:
        """The `entity`, `name`, `target` and `time` of each event."""
        rest = f"FROM events WHERE {view.condition} AND entity BETWEEN ? AND ?"
        return self._database.table(("entity", "name", "target"), ("time",), rest, (*view[:2], *span[1:]))
