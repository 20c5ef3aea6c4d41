"""Events of both kinds, by their ids or by PredictionIO's filters."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from contextlib import suppress
from typing import Annotated, Any, NamedTuple

import msgspec

from alsolike.data.event_json import EARLIEST, LATEST, Event
from alsolike.store import changes, events
from alsolike.store.tables import Tables

_MADE_UP = "_key_"  # starts the id that stands for the key of an event that was stored without one
_Whole = Annotated[int, msgspec.Meta(ge=EARLIEST, le=LATEST)]


class Filter(NamedTuple):
    start: int | None = None
    until: int | None = None
    name: str | None = None
    entity_type: str | None = None
    entity: str | None = None
    target_type: str | None = None
    target: str | None = None


_ON_BOTH = {"start": "time >= ?", "until": "time < ?", "name": "name = ?", "entity": "entity = ?"}
_ON_CHANGES = _ON_BOTH | {"entity_type": "entity_type = ?", "target_type": "NULL = ?", "target": "NULL = ?"}
_ON_EVENTS = _ON_BOTH | {
    "entity_type": "coalesce(entity_type, 'user') = ?",
    "target_type": "target != '' AND coalesce(target_type, 'item') = ?",
    "target": "target = ?",
}


class Lookups(Tables):
    def get(self, dataset: int, event_id: str) -> Event | None:
        condition, parameters = _having_id(dataset, event_id)
        rows = self._database.rows(f"SELECT {events.FIELDS}, repeat FROM events WHERE {condition}", parameters)
        query = f"SELECT {changes.FIELDS}, number FROM changes WHERE dataset = ? AND id = ?"
        return next(map(_with_id, rows or self._database.rows(query, (dataset, event_id))), None)

    def remove(self, dataset: int, event_id: str) -> bool:
        condition, parameters = _having_id(dataset, event_id)
        removed = self._database.run(f"DELETE FROM events WHERE {condition}", parameters)
        return removed > 0 or changes.Changes(self._database).remove(dataset, event_id)

    def find(self, dataset: int, wanted: Filter, limit: int, *, newest_first: bool = False) -> list[Event]:
        """By time. Without an entity to look for, this reads the whole dataset."""
        given = {name: value for name, value in wanted._asdict().items() if value is not None}
        direction, found = "DESC" if newest_first else "ASC", list[Event]()
        for table, fields, conditions, tie in (
            ("events", events.FIELDS, _ON_EVENTS, "repeat"),
            ("changes", changes.FIELDS, _ON_CHANGES, "number"),
        ):
            query = f"""SELECT {fields}, {tie} FROM {table}
                WHERE {" AND ".join(["dataset = ?", *(conditions[name] for name in given)])}
                ORDER BY time {direction}, {tie} {direction} LIMIT ?"""
            found += map(_with_id, self._database.rows(query, (dataset, *given.values(), limit)))
        return sorted(found, key=lambda event: event.time, reverse=newest_first)[:limit]


def _with_id(row: Any) -> Event:
    event = Event(*row[:-1])
    if event.id is None:
        key = msgspec.msgpack.encode((event.entity, event.time, event.name, event.target or "", "", row[-1]))
        event.id = _MADE_UP + urlsafe_b64encode(key).decode().rstrip("=")
    return event


def _having_id(dataset: int, event_id: str) -> tuple[str, tuple[object, ...]]:
    if event_id.startswith(_MADE_UP):
        with suppress(ValueError):
            packed = urlsafe_b64decode(event_id.removeprefix(_MADE_UP) + "==")
            key = msgspec.msgpack.decode(packed, type=tuple[str, _Whole, str, str, str, _Whole])
            return events.IS_KEY, (dataset, *key)
    return "dataset = ? AND id = ? AND id != ''", (dataset, event_id)
