"""Reading events into flat arrays of numbers."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from alsolike.data.ids import Texts
from alsolike.data.interner import MOST_SCOPES, Interner
from alsolike.data.reading.columns import ColumnNames, event_layout
from alsolike.data.reading.event_lines import CHANGES, UNREADABLE_TIME, Checked, check_events
from alsolike.data.reading.pieces import Intake, Origin, Piece
from alsolike.data.reading.sources import Source, name_of, read_pieces
from alsolike.data.reading.times import Readings, check_time_format, settle
from alsolike.errors import DataError, listed
from alsolike.kernels.arrays import Codes, Flags, Longs, Words
from alsolike.kernels.sparse import MOST_CELLS, tally
from alsolike.progress import Progress

UNNAMED_EVENT = "event"

# An event without a time happened "now": after every dated one, and after those above it in the file.
NOW = 1 << 60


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
    undated: Flags | None  # where only some events have times, the others; they are given the newest time
    user_ids: Texts
    has_idle_users: bool  # some of `user_ids` may have no event left
    action_table: pl.DataFrame  # a row for each action: its event, item and count
    item_changes: pl.DataFrame  # `$set`, `$unset` and `$delete`, as they were read: event, item, properties, order

    def counts(self) -> dict[str, int]:
        """How many events have each name, commonest first."""
        totals = self.action_table.group_by("event").agg(pl.col("count").sum()).filter(pl.col("count") > 0)
        return dict(totals.sort("count", "event", descending=[True, False]).iter_rows())

    def named(self, names: Iterable[str]) -> Flags:
        """Whether each event has one of `names`."""
        flags: Flags = self.action_table["event"].is_in(list(names)).to_numpy()[self.actions]
        return flags

    def only(self, kept: Flags) -> EventLog:
        actions, undated = self.actions[kept], None if self.undated is None else self.undated[kept]
        return replace(
            self,
            users=self.users[kept],
            actions=actions,
            times=None if self.times is None else self.times[kept],
            undated=undated if undated is not None and undated.any() else None,
            has_idle_users=True,
            action_table=self.action_table.with_columns(count=tally(actions, len(self.action_table))),
        )


def read_events(
    source: Source, options: ReadOptions, intake: Intake, progress: Progress, noun: str = "events"
) -> EventLog:
    check_time_format(options.time_format)
    collector = _Collector(options, intake)
    for numbered in read_pieces(source, noun, event_layout(options.columns), collector.number, intake, progress):
        collector.add(*numbered)
    if not collector.rows:
        raise nothing_usable(name_of(source, noun), intake)
    return collector.finish()


def nothing_usable(name: str, intake: Intake) -> DataError:
    fault = f"no usable rows. The first is {intake.examples[0]}." if intake.examples else "no events."
    hint = " Describe the times with --time-format." if UNREADABLE_TIME in intake.left_out else ""
    return DataError(f"{name} has {fault}{hint or ' Check the export that made it.'}")


def check_event_column(origin: Origin, seen: dict[bool, Origin], intake: Intake) -> None:
    """Either every file names its events or none does. `seen` keeps the first of each kind."""
    named = "event" in origin.roles
    seen.setdefault(named, origin)
    if len(seen) > 1:
        raise DataError(
            f"{seen[False].name} has no event column, but {seen[True].name} has one. "
            "Add the column, or move the file away."
        )
    if not named and (unused := [name for name in origin.columns if name not in origin.roles.values()]):
        intake.warn(
            f"No column is known to hold event names, so all rows count as one kind of event. "
            f"If one of {listed(unused)} does, say so with --columns event=NAME."
        )


class _Collector:
    """Numbers each piece's ids as it arrives, so that its text can be let go."""

    def __init__(self, options: ReadOptions, intake: Intake) -> None:
        self.rows = 0
        self._options, self._intake = options, intake
        self._user_ids, self._names = Interner(), Interner()
        self._targets = Interner()  # with the event's name as the scope, so that each number is an action
        self._users: list[Codes] = []
        self._actions: list[Codes] = []
        self._times: list[Readings | None] = []
        self._event_ids: list[pl.DataFrame] = []
        self._changes: list[pl.DataFrame] = []
        self._origins: dict[bool, Origin] = {}

    def number(self, piece: Piece) -> tuple[Checked, Codes, Codes]:
        """Check a piece, and number its users and actions. This runs on many threads at once."""
        checked = check_events(piece, time_format=self._options.time_format, users_and_items_only=self._options.pio)
        if "event" in piece.origin.roles:
            names = self._names.add(piece.column("event"))
        else:
            names = self._names.add(pl.Series([self._options.default_event])).repeat(len(piece.table))
        if len(self._names) > MOST_SCOPES:
            raise DataError(
                f"{piece.origin.name} has more event names than the limit of {MOST_SCOPES:,}. "
                "Say which column holds names like buy and view with --columns event=NAME."
            )
        return checked, self._user_ids.add(piece.column("user")), self._targets.add(piece.column("item"), names)

    def add(self, checked: Checked, users: Codes, actions: Codes) -> None:
        check_event_column(checked.piece.origin, self._origins, self._intake)
        if self.rows + len(users) > MOST_CELLS:
            raise DataError(f"There are more events than the limit of {MOST_CELLS:,}. Train on the newest of them.")
        self._users.append(users)
        self._actions.append(actions)
        self._times.append(checked.times)
        for table, kept in ((checked.event_ids, self._event_ids), (checked.changes, self._changes)):
            if table is not None:
                kept.append(table.with_columns(pl.col("row") + self.rows))
        self.rows += len(users)

    def finish(self) -> EventLog:
        times = self._settled_times()
        users, actions = _joined(self._users), _joined(self._actions)
        changes = pl.concat([pl.DataFrame(schema=CHANGES), *self._changes]).with_columns(order=pl.col("row"))
        if self._event_ids or len(changes):
            kept = self._first_deliveries()
            changes = changes.filter(kept[changes["row"].to_numpy()])
            rows = changes["row"].to_numpy()
            kept[rows] = False
            order = NOW + np.arange(self.rows) if times is None else times
            changes = changes.with_columns(order=order[rows], user=users[rows])
            if not self._options.pio:
                self._erase_users(changes.filter(type="user", event="$delete"), users, order, kept)
            users, actions, times = users[kept], actions[kept], None if times is None else times[kept]

        action_table = pl.DataFrame(
            {
                "event": self._names.texts().series.gather(self._targets.scopes()),
                "item": self._targets.texts().series,
                "count": tally(actions, len(self._targets)),
            }
        )
        item_changes = changes.filter(type="item").select("event", "item", "properties", "order")
        return EventLog(
            users,
            actions,
            *self._dated(times),
            self._user_ids.texts(),
            len(users) < self.rows,
            action_table,
            item_changes,
        )

    def _settled_times(self) -> Longs | None:
        settled = iter(settle([readings for readings in self._times if readings is not None]))
        if all(readings is None for readings in self._times):
            return None
        times, done = np.empty(self.rows, np.int64), 0
        for users, readings in zip(self._users, self._times, strict=True):
            end = done + len(users)
            if readings is None:
                times[done:end] = NOW + np.arange(done, end)
            else:
                millis = next(settled)
                now = pl.int_range(NOW + done, NOW + end, eager=True) if millis.has_nulls() else 0
                times[done:end] = millis.fill_null(now).to_numpy()
            done = end
        self._times.clear()
        return times

    def _dated(self, times: Longs | None) -> tuple[Longs | None, Flags | None]:
        if times is None or not len(times) or times.min() >= NOW:
            return None, None
        if times.max() < NOW:
            return times, None
        undated = times >= NOW
        times[undated] = times[~undated].max()
        self._intake.warn(f"Events with no time count as the newest; there are {undated.sum():,}.")
        return times, undated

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
            erased_until = np.full(len(self._user_ids), np.iinfo(np.int64).min)
            np.maximum.at(erased_until, deletions["user"].to_numpy(), deletions["order"].to_numpy())
            erased = kept & (order <= erased_until[users])
            kept &= ~erased
            self._intake.left_out += {"erased by its user's $delete": int(erased.sum())}


def _joined(parts: list[Codes]) -> Codes:
    whole = np.concatenate(parts)
    parts.clear()
    return whole
