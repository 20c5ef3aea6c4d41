"""Reading events into flat arrays of numbers."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from alsolike.data.ids import Texts
from alsolike.data.interner import Interner
from alsolike.data.reading.columns import ColumnNames, event_layout
from alsolike.data.reading.event_lines import CHANGES, UNREADABLE_TIME, Checked, check_events
from alsolike.data.reading.pieces import Intake, Origin
from alsolike.data.reading.sources import Source, name_of, read_pieces
from alsolike.data.reading.times import Readings, check_time_format, settle
from alsolike.errors import DataError, listed
from alsolike.kernels.arrays import Codes, Flags, Longs, Words
from alsolike.kernels.sparse import MOST_CELLS, tally
from alsolike.progress import Progress

UNNAMED_EVENT = "event"

# An event without a time happened "now": after every dated one, and after those above it in the file.
_NOW = 1 << 60


class ReadOptions(NamedTuple):
    columns: ColumnNames | None = None
    time_format: str | None = None
    default_event: str = UNNAMED_EVENT  # the name of every event in a table with no event column
    pio: bool = False  # follow PredictionIO where it differs from Harness


@dataclass(frozen=True)
class EventLog:
    """Event number `e` is user `users[e]` doing `actions[e]`. Numbers are in no particular order."""

    users: Codes
    actions: Codes
    times: Longs | None
    user_ids: Texts  # may include some that have no event left
    action_table: pl.DataFrame  # a row for each action: its event, item and count
    item_changes: pl.DataFrame  # `$set`, `$unset` and `$delete`, oldest first: event, item, properties

    def counts(self) -> dict[str, int]:
        """How many events have each name, commonest first."""
        totals = self.action_table.group_by("event").agg(pl.col("count").sum()).filter(pl.col("count") > 0)
        return dict(totals.sort("count", "event", descending=[True, False]).iter_rows())


def read_events(source: Source, options: ReadOptions, intake: Intake, progress: Progress) -> EventLog:
    check_time_format(options.time_format)
    check = partial(check_events, time_format=options.time_format, users_and_items_only=options.pio)
    collector = _Collector(options, intake)
    for checked in read_pieces(source, "events", event_layout(options.columns), check, intake, progress):
        collector.add(checked)
    if not collector.rows:
        fault = f"no usable rows. {'; '.join(intake.examples)}." if intake.examples else "no events."
        hint = " Describe the times with --time-format." if UNREADABLE_TIME in intake.left_out else ""
        raise DataError(f"{name_of(source, 'events')} has {fault}{hint or ' Check the export that made it.'}")
    return collector.finish()


class _Collector:
    """Numbers each piece's ids as it arrives, so that its text can be let go."""

    def __init__(self, options: ReadOptions, intake: Intake) -> None:
        self.rows = 0
        self._options, self._intake = options, intake
        self._user_ids, self._item_ids, self._names, self._pairs = Interner(), Interner(), Interner(), Interner()
        self._users: list[Codes] = []
        self._actions: list[Codes] = []
        self._times: list[Readings | None] = []
        self._event_ids: list[pl.DataFrame] = []
        self._changes: list[pl.DataFrame] = []
        self._origins: dict[bool, Origin] = {}

    def add(self, checked: Checked) -> None:
        piece = checked.piece
        size, named = len(piece.table), "event" in piece.origin.roles
        self._check_event_column(piece.origin, named)
        if self.rows + size > MOST_CELLS:
            raise DataError(f"There are more events than the limit of {MOST_CELLS:,}. Train on the newest of them.")
        if named:
            names = self._names.add(piece.column("event"))
        else:
            names = self._names.add(pl.Series([self._options.default_event])).repeat(size)
        self._users.append(self._user_ids.add(piece.column("user")))
        self._actions.append(self._pairs.add_pairs(names, self._item_ids.add(piece.column("item"))))
        self._times.append(checked.times)
        for table, kept in ((checked.event_ids, self._event_ids), (checked.changes, self._changes)):
            if table is not None:
                kept.append(table.with_columns(pl.col("row") + self.rows))
        self.rows += size

    def _check_event_column(self, origin: Origin, named: bool) -> None:
        self._origins.setdefault(named, origin)
        if len(self._origins) > 1:
            raise DataError(
                f"{self._origins[False].name} has no event column, but {self._origins[True].name} has one. "
                "Add the column, or move the file away."
            )
        if not named and (unused := [name for name in origin.columns if name not in origin.roles.values()]):
            self._intake.warn(
                f"No column is known to hold event names, so all rows count as one kind of event. "
                f"If one of {listed(unused)} does, say so with --columns event=NAME."
            )

    def finish(self) -> EventLog:
        times = self._settled_times()
        users, actions = _joined(self._users), _joined(self._actions)
        changes = pl.concat([pl.DataFrame(schema=CHANGES), *self._changes])
        if self._event_ids or len(changes):
            kept = self._first_deliveries()
            changes = changes.filter(kept[changes["row"].to_numpy()])
            rows = changes["row"].to_numpy()
            kept[rows] = False
            order = _NOW + np.arange(self.rows) if times is None else times
            changes = changes.with_columns(order=order[rows], user=users[rows]).sort("order", "row")
            if not self._options.pio:
                self._erase_users(changes.filter(type="user", event="$delete"), users, order, kept)
            users, actions, times = users[kept], actions[kept], None if times is None else times[kept]

        pairs = self._pairs.texts.text.view(np.uint32).reshape(-1, 2)
        action_table = pl.DataFrame(
            {
                "event": self._names.texts.series.gather(pairs[:, 0]),
                "item": self._item_ids.texts.series.gather(pairs[:, 1]),
                "count": tally(actions, len(pairs)),
            }
        )
        item_changes = changes.filter(type="item").select("event", "item", "properties")
        return EventLog(users, actions, self._dated(times), self._user_ids.texts, action_table, item_changes)

    def _settled_times(self) -> Longs | None:
        settled = iter(settle([readings for readings in self._times if readings is not None]))
        if all(readings is None for readings in self._times):
            return None
        times, done = np.empty(self.rows, np.int64), 0
        for users, readings in zip(self._users, self._times, strict=True):
            end = done + len(users)
            if readings is None:
                times[done:end] = _NOW + np.arange(done, end)
            else:
                millis = next(settled)
                now = pl.int_range(_NOW + done, _NOW + end, eager=True) if millis.has_nulls() else 0
                times[done:end] = millis.fill_null(now).to_numpy()
            done = end
        self._times.clear()
        return times

    def _dated(self, times: Longs | None) -> Longs | None:
        if times is None or not len(times) or times.min() >= _NOW:
            return None
        if times.max() >= _NOW:
            undated = times >= _NOW
            times[undated] = times[~undated].max()
            self._intake.warn(f"Events with no time count as the newest; there are {undated.sum():,}.")
        return times

    def _first_deliveries(self) -> Flags:
        """False for each row that repeats an earlier row's eventId."""
        kept = np.ones(self.rows, np.bool_)
        if self._event_ids:
            ids = pl.concat(self._event_ids)
            ordered: Words = ids["hash"].sort().to_numpy()
            suspects = ids.filter(pl.col("hash").is_in(pl.Series(ordered[1:][ordered[1:] == ordered[:-1]]).implode()))
            repeats = suspects.filter(~pl.struct("hash", "second_hash").is_first_distinct())["row"]
            kept[repeats.to_numpy()] = False
            self._intake.left_out += {"repeats an earlier eventId": len(repeats)}
        return kept

    def _erase_users(self, deletions: pl.DataFrame, users: Codes, order: Longs, kept: Flags) -> None:
        if len(deletions):
            erased_until = np.full(len(self._user_ids.texts), np.iinfo(np.int64).min)
            np.maximum.at(erased_until, deletions["user"].to_numpy(), deletions["order"].to_numpy())
            erased = kept & (order <= erased_until[users])
            kept &= ~erased
            self._intake.left_out += {"erased by its user's $delete": int(erased.sum())}


def _joined(parts: list[Codes]) -> Codes:
    whole = np.concatenate(parts)
    parts.clear()
    return whole
