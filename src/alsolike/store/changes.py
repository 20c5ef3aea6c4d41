"""`$set`, `$unset` and `$delete` events, and the state of each item that they add up to."""

from collections import Counter
from collections.abc import Iterator, Sequence
from uuid import uuid4

from alsolike.data.event_json import Event
from alsolike.data.item_states import Fold, ItemState, decode_properties, encode_properties
from alsolike.store.tables import Tables

FIELDS = "name, entity_type, entity, NULL, NULL, time, id, properties, pr_id, created"  # of an `Event`
IS_ENTITY = "dataset = ? AND entity_type = ? AND entity = ?"


class Changes(Tables):
    def add(self, dataset: int, changes: Sequence[Event]) -> list[Event]:
        """Returns those that were new: one whose id is there already is not."""
        with self._database.writing():
            revision, added = self._revise("items"), []
            for change in changes:
                if self.insert(dataset, change):
                    added.append(change)
                    if change.entity_type == "item":
                        self._apply(dataset, change, revision)
            return added

    def add_missing(self, dataset: int, changes: Sequence[Event]) -> list[Event]:
        """Add all of some entities' changes, except those that an equal stored one stands for."""
        with self._database.writing():
            stored = Counter(
                _content(change)
                for entity in {(each.entity_type, each.entity) for each in changes if each.id is None}
                for change in self.of_entity(dataset, *entity)
            )
            missing = []
            for change in changes:
                if change.id is None and stored[_content(change)]:
                    stored[_content(change)] -= 1
                else:
                    missing.append(change)
            return self.add(dataset, missing) if missing else []

    def insert(self, dataset: int, change: Event) -> bool:
        """Store a change and leave its item's state as it is."""
        row = (dataset, change.entity_type, change.entity, change.time, change.name, change.id or uuid4().hex)
        statement = """INSERT INTO changes (dataset, entity_type, entity, time, name, id, properties, pr_id, created)
            VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING"""
        return self._database.run(statement, (*row, change.properties, change.pr_id, change.created)) > 0

    def of_entity(self, dataset: int, entity_type: str, entity: str) -> list[Event]:
        """In the order in which they apply."""
        query = f"SELECT {FIELDS} FROM changes WHERE {IS_ENTITY} ORDER BY time, number"
        return [Event(*row) for row in self._database.rows(query, (dataset, entity_type, entity))]

    def remove(self, dataset: int, change_id: str) -> bool:
        with self._database.writing():
            statement = "DELETE FROM changes WHERE dataset = ? AND id = ? RETURNING entity_type, entity"
            removed = self._database.rows(statement, (dataset, change_id))
            if removed and removed[0][0] == "item":
                self._add_up(dataset, removed[0][1], self._revise("items"))
            return bool(removed)

    def erase(self, dataset: int, entity_type: str, entity: str) -> int:
        return self._database.run(f"DELETE FROM changes WHERE {IS_ENTITY}", (dataset, entity_type, entity))

    def entities(self, dataset: int, size: int, least_changes: int = 1) -> Iterator[list[tuple[str, str]]]:
        """The type and id of those that have changes, `size` at a time."""
        query = """SELECT entity_type, entity FROM changes WHERE dataset = ? AND (entity_type, entity) > (?, ?)
            GROUP BY entity_type, entity HAVING count(*) >= ? ORDER BY entity_type, entity LIMIT ?"""
        found = [("", "")]
        while found := self._database.rows(query, (dataset, *found[-1], least_changes, size)):
            yield found

    def states(self, dataset: int, since: int = 0, limit: int = 2**62) -> list[ItemState]:
        """The items that changed after a revision."""
        query = "SELECT item, is_listed, properties FROM items WHERE dataset = ? AND revision > ? LIMIT ?"
        return [
            ItemState(item, None if is_listed is None else bool(is_listed), properties)
            for item, is_listed, properties in self._database.rows(query, (dataset, since, limit))
        ]

    def state(self, dataset: int, item: str) -> tuple[int | None, Fold]:
        """The time of an item's newest change, and the sum of them all."""
        query = "SELECT time, is_listed, properties FROM items WHERE dataset = ? AND item = ?"
        newest, is_listed, properties = (self._database.rows(query, (dataset, item)) or [(None,) * 3])[0]
        return newest, Fold(None if is_listed is None else bool(is_listed), decode_properties(properties))

    def _apply(self, dataset: int, change: Event, revision: int) -> None:
        newest, fold = self.state(dataset, change.entity)
        if newest is not None and change.time < newest:
            self._add_up(dataset, change.entity, revision)
        else:
            fold.apply(change.name, change.properties)
            self._put(dataset, change.entity, revision, change.time, fold)

    def _add_up(self, dataset: int, item: str, revision: int) -> None:
        changes = self.of_entity(dataset, "item", item)
        self._put(dataset, item, revision, changes[-1].time if changes else None, fold_of(changes))

    def _put(self, dataset: int, item: str, revision: int, time: int | None, fold: Fold) -> None:
        statement = """INSERT INTO items VALUES (?1, ?2, ?3, ?4, ?5, ?6)
            ON CONFLICT (dataset, item) DO UPDATE SET revision = ?3, time = ?4, is_listed = ?5, properties = ?6"""
        self._database.run(statement, (dataset, item, revision, time, fold.exists, encode_properties(fold.properties)))


def fold_of(changes: Sequence[Event]) -> Fold:
    fold = Fold()
    for change in changes:
        fold.apply(change.name, change.properties)
    return fold


def _content(change: Event) -> tuple[object, ...]:
    return change.entity_type, change.entity, change.time, change.name, change.properties
