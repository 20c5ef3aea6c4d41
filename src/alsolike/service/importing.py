"""Imports: the same as posting each line, in large sorted steps, and harmless to repeat."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

import polars as pl

from alsolike.config.values import now_millis
from alsolike.data.event_json import Event, to_lines
from alsolike.data.event_table import NO_EVENTS
from alsolike.data.item_states import CHANGE_NAMES
from alsolike.data.reading.pieces import Intake
from alsolike.errors import NotFoundError
from alsolike.kernels.threads import steps
from alsolike.progress import Progress
from alsolike.service.effects import effect_of_change
from alsolike.service.engines import Engine, all_engines, expired_until, retentions
from alsolike.service.mirror import Mirror
from alsolike.service.recording import Erasure
from alsolike.store.store import Store

# In one transaction, which posted events wait for.
_EVENTS_AT_ONCE, _CHANGES_AT_ONCE = 1 << 15, 1000


class Destination(NamedTuple):
    dataset: int
    follows_harness: bool = False
    ttl: int | None = None
    retention: int | None = None  # longer than the ttl, if other engines share the dataset
    mirror: Mirror | None = None

    @classmethod
    def of(cls, store: Store, engine: Engine) -> Destination:
        retention = retentions(store, all_engines(store).values()).get(engine.dataset)
        return cls(engine.dataset, engine.settings.style == "harness", engine.settings.ttl, retention, engine.mirror)


@dataclass
class Imported:
    read: Intake = field(default_factory=Intake)
    stored: int = 0
    already_stored: int = 0
    too_old: int = 0
    erased_users: int = 0

    def in_words(self) -> str:
        counts = {
            "were stored already": self.already_stored,
            "were older than the ttl": self.too_old,
            "users were erased": self.erased_users,
        }
        others = "".join(f"; {count:,} {words}" for words, count in counts.items() if count)
        return " ".join([f"Stored {self.stored:,} events{others}.", *self.read.summary("events"), *self.read.warnings])


class Importer:
    def __init__(self, store: Store, destination: Destination, imported: Imported, progress: Progress) -> None:
        self._store, self._to, self._imported, self._progress = store, destination, imported, progress

    def load(self, table: pl.DataFrame, *, only_once: bool = False) -> None:
        """`only_once` skips rows that were imported before, even if some have been erased or cleaned since."""
        self._progress.step("Sorting events")
        table = table.select(column.name for column in table if column.null_count() < len(table))
        if not len(table):
            return
        dataset, fingerprint, now = self._to.dataset, _fingerprint(table), now_millis()
        first_time, is_finished = self._store.datasets.begin_import(dataset, fingerprint, now)
        if is_finished and only_once:
            self._imported.already_stored += len(table)
            return
        table = table.with_columns(
            time=pl.col("time").fill_null(first_time) if "time" in table else pl.lit(first_time, pl.Int64)
        )
        if "id" in table:
            table = self._without(
                table, pl.col("id").is_not_null() & ~pl.col("id").is_first_distinct(), "repeats an earlier eventId"
            )
        changes, table = self._take_changes(table)
        table = _as_stored(self._unexpired(table, now), self._to.follows_harness)
        self._progress.step("Storing events", len(changes) + len(table))
        for some in _by_entity(changes):
            with self._writing(len(some)) as note:
                note(self._store.changes.add_missing(dataset, some))
        for rows in steps(len(table), _EVENTS_AT_ONCE):
            with self._writing(rows.stop - rows.start) as note:
                added, events = self._store.events.load(dataset, table[rows], returns_new=self._to.mirror is not None)
                note(events, added)
        self._store.datasets.finish_import(dataset, fingerprint)

    def _without(self, table: pl.DataFrame, unwanted: pl.Expr, reason: str) -> pl.DataFrame:
        kept = table.filter(~unwanted)
        self._imported.read.left_out += {reason: len(table) - len(kept)}
        return kept

    def _take_changes(self, table: pl.DataFrame) -> tuple[list[Event], pl.DataFrame]:
        """Returns the changes to store, and the named events. Users are erased on the way."""
        is_change = table["name"].is_in(CHANGE_NAMES)
        if not is_change.any():
            return [], table
        rows = pl.concat([NO_EVENTS, table.filter(is_change)], how="diagonal").select(Event.__struct_fields__)
        changes, erased_above = list[Event](), dict[str, int]()
        for row, change in zip(is_change.arg_true(), (Event(*cells) for cells in rows.iter_rows()), strict=True):
            effect = effect_of_change(change) if self._to.follows_harness else change
            if isinstance(effect, Event):
                changes.append(effect)
            elif effect:
                erased_above[effect.user] = row
                self._erase(effect._replace(until=change.time), change)
        if not erased_above:
            return changes, table.filter(~is_change)
        self._store.database.scrub()
        is_erased = pl.col("row") < pl.col("entity").replace_strict(erased_above, default=0)
        named = self._without(table.with_row_index("row").filter(~is_change), is_erased, "erased by its user's $delete")
        return changes, named.drop("row")

    def _erase(self, erasure: Erasure, line: Event) -> None:
        with self._writing(0):
            erasure.apply(self._store, self._to.dataset)
            self._store.datasets.note_write(self._to.dataset)
            self._mirror([line])
        self._imported.erased_users += 1

    def _unexpired(self, table: pl.DataFrame, now: int) -> pl.DataFrame:
        if self._to.ttl is None:
            return table
        self._imported.too_old += int((table["time"] <= expired_until(self._to.ttl, now)).sum())
        return table.filter(pl.col("time") > expired_until(self._to.retention, now))

    @contextmanager
    def _writing(self, offered: int) -> Iterator[Callable[..., None]]:
        """A transaction. It yields a function to be told of the events that were new."""

        def note(events: list[Event], added: int | None = None) -> None:
            added = len(events) if added is None else added
            self._imported.stored += added
            self._imported.already_stored += offered - added
            if added and not self._store.datasets.note_write(self._to.dataset):
                raise NotFoundError("The engine or app was deleted during the import.")
            self._mirror(events)

        with self._store.writing():
            yield note
        self._progress.advance(offered)

    def _mirror(self, events: list[Event]) -> None:
        if self._to.mirror:
            self._to.mirror.append(to_lines(events), now_millis())


def _fingerprint(table: pl.DataFrame) -> str:
    """The same for the same rows in the same order, whatever the format and the version."""
    digest = hashlib.sha256()
    for part in table.select(sorted(table.columns)).iter_slices(1 << 20):
        digest.update(part.write_csv().encode())
    return digest.hexdigest()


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
    usual = {"entity_type": "user", "target_type": "item"}
    if follows_harness:
        table = table.drop("target_type", strict=False)
    table = table.with_columns(pl.col(name).replace(value, None) for name, value in usual.items() if name in table)
    table = table.select(column.name for column in table if column.null_count() < len(table))
    if not len(table):
        return table
    key = [name for name in ("entity", "time", "name", "target", "id") if name in table]
    table = table.with_columns(pl.col(name).fill_null("") for name in ("target", "id") if name in table)
    table = table.sort(key, descending=[name == "time" for name in key])
    is_first, row = pl.any_horizontal(pl.col(key).ne_missing(pl.col(key).shift())), pl.int_range(pl.len())
    return table.with_columns(repeat=row - pl.when(is_first).then(row).forward_fill())
