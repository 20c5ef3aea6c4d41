"""db-cleaner's work: a few entities to a transaction, so that events keep arriving and a kill loses nothing."""

from contextlib import nullcontext
from dataclasses import dataclass

import msgspec

from alsolike.config.engine import EventWindow
from alsolike.data.event_json import EARLIEST, Event
from alsolike.data.item_states import decode_properties, encode_properties
from alsolike.progress import Progress
from alsolike.store.changes import Changes, fold_of
from alsolike.store.database import Database
from alsolike.store.datasets import Datasets
from alsolike.store.events import DETAILS, IN_SPAN, IS_KEY, KEY, Events, Span

_EVENTS_AT_ONCE, _ENTITIES_AT_ONCE = 8000, 200
_WORTH_PACKING = 0.1  # of a span removed: its pages would stay, partly empty, unless it is written anew


@dataclass
class Cleaned:
    events: int = 0  # named ones, before cleaning
    too_old: int = 0
    duplicates: int = 0
    folded_changes: int = 0  # by how many there are fewer
    freed_bytes: int = 0

    def in_words(self, *, dry_run: bool = False) -> str:
        return (
            f"{'Would remove' if dry_run else 'Removed'} {self.too_old:,} old and {self.duplicates:,} duplicate events "
            f"of {self.events:,}, and {self.folded_changes:,} property changes by folding."
        ) + ("" if dry_run else f" The store is {self.freed_bytes / 1e6:,.1f} MB smaller.")


class Cleaner:
    def __init__(self, database: Database, dataset: int, *, dry_run: bool = False) -> None:
        self._database, self._dataset, self._dry_run = database, dataset, dry_run
        self._events, self._changes = Events(database), Changes(database)
        self._step = nullcontext if dry_run else database.writing
        self._cleaned = Cleaned()

    def clean(self, window: EventWindow, now: int, progress: Progress) -> Cleaned:
        size, cleaned = self._database.size(), self._cleaned
        cleaned.events = self._events.count(self._dataset)
        if window.duration or window.remove_duplicates:
            progress.step("Cleaning events", cleaned.events or None)
            cutoff = now - window.duration if window.duration else EARLIEST - 1
            for span in self._events.spans(self._dataset, _EVENTS_AT_ONCE):
                with self._step():
                    progress_made = self._clean_span(span, cutoff, window.remove_duplicates)
                progress.advance(progress_made)
        if window.compress_properties:
            progress.step("Folding property changes")
            for entities in self._changes.entities(self._dataset, _ENTITIES_AT_ONCE, least_changes=2):
                with self._step():
                    for entity in entities:
                        self._fold(self._changes.of_entity(self._dataset, *entity))
        if not self._dry_run:
            progress.step("Giving back disk space")
            self._database.shrink()
            cleaned.freed_bytes = max(size - self._database.size(), 0)
        return cleaned

    def _clean_span(self, span: Span, cutoff: int, removes_duplicates: bool) -> int:
        """Returns how many events it had."""
        query = f"SELECT count(*), count(*) FILTER (WHERE time <= ?) FROM events WHERE {IN_SPAN}"
        ((count, too_old),) = self._database.rows(query, (cutoff, *span))
        duplicates = self._duplicates(span, cutoff) if removes_duplicates else []
        self._cleaned.too_old += too_old
        self._cleaned.duplicates += len(duplicates)
        if not self._dry_run and (too_old or duplicates):
            self._database.run(f"DELETE FROM events WHERE {IN_SPAN} AND time <= ?", (*span, cutoff))
            self._database.run_many(f"DELETE FROM events WHERE {IS_KEY}", duplicates)
            Datasets(self._database).note_write(self._dataset)
            if too_old + len(duplicates) >= _WORTH_PACKING * count:
                self._pack(span)
        return int(count)

    def _duplicates(self, span: Span, cutoff: int) -> list[tuple[object, ...]]:
        """The keys of all but the newest of each set of equal events."""
        query = f"""SELECT {", ".join(KEY)}, entity_type, target_type, pr_id, properties FROM events
            WHERE {IN_SPAN} AND time > ? ORDER BY entity, time DESC"""
        seen, duplicates = set[object](), list[tuple[object, ...]]()
        for row in self._database.rows(query, (*span, cutoff)):
            properties = row[-1] and msgspec.json.encode(decode_properties(row[-1]), order="sorted")
            content = (row[0], row[2], row[3], *row[6:9], properties)
            if content in seen:
                duplicates.append((self._dataset, *row[: len(KEY)]))
            seen.add(content)
        return duplicates

    def _pack(self, span: Span) -> None:
        names = ("dataset", *KEY, *DETAILS)
        query = f"SELECT {', '.join(names)} FROM events WHERE {IN_SPAN} ORDER BY entity, time DESC"
        if rows := self._database.rows(query, span):
            self._database.run(f"DELETE FROM events WHERE {IN_SPAN}", span)
            self._database.load("events", dict(zip(names, zip(*rows, strict=True), strict=True)))

    def _fold(self, changes: list[Event]) -> None:
        if len(changes) < 2:
            return
        self._cleaned.folded_changes += len(changes) - 1
        if not self._dry_run:
            fold, last = fold_of(changes), changes[-1]
            name = {True: "$set", False: "$delete", None: "$unset"}[fold.exists]
            properties = fold.properties if fold.exists is not None else dict.fromkeys(sorted(fold.removed))
            folded = msgspec.structs.replace(last, name=name, id=None, properties=encode_properties(properties))
            self._changes.erase(self._dataset, last.entity_type, last.entity)
            self._changes.insert(self._dataset, folded)
