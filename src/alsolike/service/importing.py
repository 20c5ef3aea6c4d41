"""Imports: the same as posting each line, in large sorted steps, and harmless to repeat."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import batched
from typing import NamedTuple

import msgspec
import polars as pl

from alsolike.config.engine import Algorithm
from alsolike.config.values import now_millis
from alsolike.data.event_json import Event, to_lines
from alsolike.data.event_table import NO_EVENTS, ItemSheet
from alsolike.data.item_states import CHANGE_NAMES, encode_properties
from alsolike.data.reading.pieces import Intake
from alsolike.errors import NotFoundError, counted, listed
from alsolike.kernels.threads import steps
from alsolike.progress import Progress
from alsolike.service.effects import effect_of_change, effect_on_app
from alsolike.service.engines import Engine, all_engines, expired_until, retentions
from alsolike.service.import_memory import WAS_IMPORTED, recognise
from alsolike.service.mirror import Mirror
from alsolike.service.recording import Erasure
from alsolike.store.events import Span
from alsolike.store.imports import Import
from alsolike.store.store import Store

# In one transaction, which posted events wait for.
_EVENTS_AT_ONCE, _CHANGES_AT_ONCE = 1 << 15, 1000
_ITEMS = "items"  # in place of an opening: only the last table of items is remembered


class Destination(NamedTuple):
    dataset: int
    follows_harness: bool = False
    ttl: int | None = None
    retention: int | None = None  # longer than the ttl, if other engines share the dataset
    mirror: Mirror | None = None
    algorithm: Algorithm | None = None

    @classmethod
    def of(cls, store: Store, engine: Engine) -> Destination:
        retention = retentions(store, all_engines(store).values()).get(engine.dataset)
        return cls(
            engine.dataset,
            engine.settings.style == "harness",
            engine.settings.ttl,
            retention,
            engine.mirror,
            engine.algorithm,
        )


@dataclass
class Imported:
    read: Intake = field(default_factory=partial(Intake, quotes_rows=False))
    stored: int = 0
    already_stored: int = 0
    too_old: int = 0
    erased_users: int = 0

    def in_words(self) -> str:
        counts = {
            "stored already": self.already_stored,
            "older than the ttl": self.too_old,
            "erasing a user": self.erased_users,
        }
        others = "".join(f"; {count:,} {words}" for words, count in counts.items() if count)
        return " ".join(
            [f"Stored {counted(self.stored, 'event')}{others}.", *self.read.summary("events"), *self.read.warnings]
        )


class Importer:
    """With `only_once`, what was imported before is skipped, even if it has been erased, cleaned or changed since."""

    def __init__(
        self, store: Store, destination: Destination, imported: Imported, progress: Progress, *, only_once: bool = False
    ) -> None:
        self._store, self._to, self._imported, self._progress = store, destination, imported, progress
        self._only_once = only_once

    def load(self, table: pl.DataFrame) -> None:
        if not len(table):
            return
        self._progress.step("Sorting events")
        store, dataset, now = self._store, self._to.dataset, now_millis()
        table, records = recognise(store, dataset, _without_empty_columns(table), now)
        if self._only_once and table[WAS_IMPORTED].all():
            self._imported.already_stored += len(table)
            return
        store.imports.put(dataset, records)
        changes, table = self._take_changes(table)
        if "id" in table:
            is_repeat = pl.col("id").is_not_null() & ~pl.col("id").is_first_distinct()
            table = self._without(table, is_repeat, "repeats an earlier eventId")
        self._warn_of_unused(table)
        table = _as_stored(self._unexpired(table, now), self._to.follows_harness)
        if self._only_once:  # only now, since a new row may repeat an old one
            self._imported.already_stored += int(table[WAS_IMPORTED].sum())
            table = table.filter(~pl.col(WAS_IMPORTED))
        table = table.drop(WAS_IMPORTED)
        self._progress.step("Storing events", len(changes) + len(table))
        for some in _by_entity(changes):
            with self._writing(len(some)):
                self._note_added(len(some), store.changes.add_missing(dataset, some))
        for rows in steps(len(table), _EVENTS_AT_ONCE):
            with self._writing(size := rows.stop - rows.start):
                added, events = store.events.load(dataset, table[rows], returns_new=self._to.mirror is not None)
                self._note_added(size, events, added)
        store.imports.put(dataset, [record._replace(is_finished=True) for record in records])

    def load_items(self, sheet: ItemSheet) -> None:
        """Store the changes that make the items as the sheet has them. Other items and properties stay."""
        store, dataset = self._store, self._to.dataset
        digest = hashlib.sha256(msgspec.json.encode(sheet, order="sorted")).hexdigest()
        if self._only_once and any(last.digest == digest for last in store.imports.with_opening(dataset, _ITEMS)):
            self._imported.already_stored += len(sheet.items)
            return
        self._progress.step("Storing items", len(sheet.items))
        for some in batched(sheet.items.items(), _CHANGES_AT_ONCE, strict=False):
            with self._writing(len(some)):
                changes = [each for pair in some for each in self._changes_to(*pair, sheet.names)]
                self._note_added(len(changes), store.changes.add(dataset, changes) if changes else [])
            self._imported.already_stored += len(some) - len({change.entity for change in changes})
        with store.writing():
            store.imports.forget(dataset, _ITEMS)
            store.imports.put(dataset, [Import(_ITEMS, len(sheet.items), digest, now_millis(), True)])

    def _changes_to(self, item: str, wanted: dict[str, object] | None, names: set[str]) -> Iterator[Event]:
        newest, held = self._store.changes.state(self._to.dataset, item)
        time = max(now_millis(), newest or 0)

        def change(name: str, properties: dict[str, object] | None = None) -> Event:
            return Event(name, "item", item, None, None, time, None, encode_properties(properties))

        if wanted is None:
            yield from [change("$delete")] * (held.exists is not False)
            return
        if (
            differing := {name: value for name, value in wanted.items() if held.properties.get(name) != value}
        ) or not held.exists:
            yield change("$set", differing)
        if emptied := sorted((names & held.properties.keys()) - wanted.keys()):
            yield change("$unset", dict.fromkeys(emptied))

    def _warn_of_unused(self, table: pl.DataFrame) -> None:
        if self._to.algorithm and (unused := set(table["name"].unique()).difference(self._to.algorithm.events)):
            self._imported.read.warn(f"The config does not use the events {listed(sorted(unused))}.")

    def _without(self, table: pl.DataFrame, unwanted: pl.Expr, reason: str) -> pl.DataFrame:
        kept = table.filter(~unwanted)
        self._imported.read.left_out += {reason: len(table) - len(kept)}
        return kept

    def _take_changes(self, table: pl.DataFrame) -> tuple[list[Event], pl.DataFrame]:
        """Returns the changes to store, and the named events. Users are erased on the way."""
        is_change = table["name"].is_in(CHANGE_NAMES)
        if not is_change.any():
            return [], table
        table = table.with_row_index("row")
        rows = pl.concat([NO_EVENTS, table.filter(is_change)], how="diagonal")
        changes, erased_above = list[Event](), dict[str, int]()
        for row, was_imported, *cells in rows.select("row", WAS_IMPORTED, *Event.__struct_fields__).iter_rows():
            change = Event(*cells)
            effect = effect_of_change(change) if self._to.follows_harness else effect_on_app(change)
            if isinstance(effect, Erasure):
                erased_above[effect.user] = row
                if not was_imported:
                    self._erase(effect._replace(until=change.time), change)
            elif was_imported and self._only_once:
                self._imported.already_stored += 1
            elif effect:
                changes.append(effect)
        named = table.filter(~is_change)
        if erased_above:
            self._store.database.scrub()
            is_erased = pl.col("row") < pl.col("entity").replace_strict(erased_above, default=0)
            named = self._without(named, is_erased, "erased by its user's $delete")
        return changes, named.drop("row")

    def _erase(self, erasure: Erasure, line: Event) -> None:
        with self._writing(0):
            erasure.apply(self._store, self._to.dataset)
            self._store.datasets.note_write(self._to.dataset)
            survivors = self._store.events.within(Span(self._to.dataset, erasure.user, erasure.user), erasure.until)
            self._mirror([line, *survivors])  # a replay erases all that is above the line
        self._imported.erased_users += 1

    def _unexpired(self, table: pl.DataFrame, now: int) -> pl.DataFrame:
        if self._to.ttl is None:
            return table
        self._imported.too_old += int((table["time"] <= expired_until(self._to.ttl, now)).sum())
        return table.filter(pl.col("time") > expired_until(self._to.retention, now))

    @contextmanager
    def _writing(self, rows: int) -> Iterator[None]:
        with self._store.writing():
            yield
        self._progress.advance(rows)

    def _note_added(self, offered: int, events: list[Event], added: int | None = None) -> None:
        """`added` counts them where `events` was not asked for."""
        added = len(events) if added is None else added
        self._imported.stored += added
        self._imported.already_stored += offered - added
        if added and not self._store.datasets.note_write(self._to.dataset):
            raise NotFoundError("The engine or app was deleted during the import.")
        self._mirror(events)

    def _mirror(self, events: list[Event]) -> None:
        if self._to.mirror:
            self._to.mirror.append(to_lines(events), now_millis())


def _without_empty_columns(table: pl.DataFrame) -> pl.DataFrame:
    return table.select(column.name for column in table if column.null_count() < len(table))


def _by_entity(changes: list[Event]) -> Iterator[list[Event]]:
    """Parts that never divide an entity's changes, whose order they keep."""
    part: list[Event] = []
    for change in sorted(changes, key=lambda change: (change.entity_type, change.entity)):
        if len(part) >= _CHANGES_AT_ONCE and change.entity != part[-1].entity:
            yield part
            part = []
        part.append(change)
    if part:
        yield part


def _as_stored(table: pl.DataFrame, follows_harness: bool) -> pl.DataFrame:
    """The store's columns in the order of its key, with equal events numbered."""
    if not len(table):
        return table
    usual = {"entity_type": "user", "target_type": "item"}
    if follows_harness:
        table = table.drop("target_type", strict=False)
    table = table.with_columns(pl.col(name).replace(value, None) for name, value in usual.items() if name in table)
    table = _without_empty_columns(table)
    table = table.with_columns(pl.col(name).fill_null("") for name in ("target", "id") if name in table)
    key = [name for name in ("entity", "time", "name", "target", "id") if name in table]
    order = [*key, WAS_IMPORTED] if table[WAS_IMPORTED].any() else key
    table = table.sort(order, descending=[name in ("time", WAS_IMPORTED) for name in order])
    is_first, row = pl.any_horizontal(pl.col(key).ne_missing(pl.col(key).shift())), pl.int_range(pl.len())
    return table.with_columns(repeat=row - pl.when(is_first).then(row).forward_fill())
