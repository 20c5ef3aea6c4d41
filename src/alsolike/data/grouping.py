"""From an event log to histories that do not depend on the order the events were read in."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from alsolike.data.events import EventLog
from alsolike.data.histories import Histories, Terms
from alsolike.data.ids import Ids, Texts, scoped_keys
from alsolike.kernels.arrays import Codes, Longs, Words, frozen
from alsolike.kernels.jit import kernel
from alsolike.kernels.sparse import Rows, group, look_up, offsets_of, tally
from alsolike.kernels.threads import in_parallel, shares
from alsolike.kernels.topk import first_gap

_UNUSED = 0xFFFFFFFF


class Grouped(NamedTuple):
    histories: Histories
    user_hashes: Words
    targets: pl.Series  # each term's target


def group_by_user(log: EventLog, kinds: Mapping[str, Sequence[str]], more_terms: pl.DataFrame | None = None) -> Grouped:
    """`kinds` gives the event names of each kind of history; other events are left out.

    Each `event` and `item` of `more_terms` gets a term, whether or not the log has it.
    """
    names = pl.DataFrame(
        [(number, kind, event) for number, (kind, events) in enumerate(kinds.items()) for event in events],
        schema={"number": pl.UInt32, "kind": pl.String, "event": pl.String},
        orient="row",
    )
    actions = log.action_table.with_row_index("action").filter(pl.col("count") > 0)
    if more_terms is not None:
        actions = pl.concat([actions, more_terms], how="diagonal")
    uses = actions.join(names, on="event").sort("number", "item")
    uses = uses.with_columns(term=pl.struct("number", "item").rle_id())
    distinct = uses.filter(pl.col("term").is_first_distinct())
    keys = Texts.of(distinct.select(scoped_keys(pl.col("kind"), pl.col("item"))).to_series())
    terms = Terms(offsets_of(tally(distinct["number"].to_numpy(), len(kinds))), Ids.index(keys))

    users, columns = _events_as_terms(log, uses.drop_nulls("action"))
    user_ids, hashes, numbers = _order_users(
        log.user_ids, users, all_used=users is log.users and not log.has_idle_users
    )
    offsets, (history, *times) = group(look_up(numbers, users), len(user_ids), *columns)
    by_time = times[0] if times else np.empty(0, np.int64)
    in_parallel(lambda share: _sort_each(offsets[share.start : share.stop + 1], history, by_time), shares(len(hashes)))
    histories = Histories(user_ids, Rows(frozen(offsets), frozen(history)), terms, frozen(by_time))
    return Grouped(histories, hashes, distinct["item"])


def _events_as_terms(log: EventLog, uses: pl.DataFrame) -> tuple[Codes, list[NDArray[Any]]]:
    """The users, and the terms and times. An event counts once for each kind that lists its name.

    Undated events get a time of their own, just after the others.
    """
    layers: list[list[NDArray[Any]]] = []
    times = [] if log.times is None else [log.times if log.undated is None else log.times + log.undated]
    while len(uses):
        first = uses["action"].is_first_distinct()
        layer, uses = uses.filter(first), uses.filter(~first)
        term_of = np.full(len(log.action_table), _UNUSED, np.uint32)
        term_of[layer["action"].to_numpy()] = layer["term"].to_numpy()
        columns: list[NDArray[Any]] = [
            log.users,
            look_up(term_of, log.actions),
            *times,
        ]
        if layer["count"].sum() < len(log.actions):
            used = columns[1] != _UNUSED
            columns = [column[used] for column in columns]
        layers.append(columns)
    users, *rest = layers[0] if len(layers) == 1 else map(np.concatenate, zip(*layers, strict=True))
    return users, rest


def _order_users(ids: Texts, users: Codes, *, all_used: bool) -> tuple[Ids, Words, Codes]:
    """Put the users that have events in the order of their hashes. Also returns each old number's new one."""
    hashes = ids.hashes()
    keys = hashes >> np.uint64(32) << np.uint64(32) | np.arange(len(ids), dtype=np.uint64)
    keys = pl.Series(keys if all_used else keys[tally(users, len(ids)) > 0]).sort().to_numpy()
    order, high = keys.astype(np.uint32), (keys >> np.uint64(32)).astype(np.uint32)
    tied = np.flatnonzero(high[1:] == high[:-1])
    tied = np.union1d(tied, tied + 1)
    ties = pl.DataFrame({"hash": hashes[order[tied]], "id": ids.take(order[tied]).series, "number": order[tied]})
    order[tied] = ties.sort("hash", "id")["number"].to_numpy()

    ordered = ids.take(order)
    numbers = np.empty(len(ids), np.uint32)
    numbers[order] = np.arange(len(order), dtype=np.uint32)
    hashes = ordered.hashes()
    return Ids.index(ordered, hashes), hashes, numbers


@kernel
def _sort_each(offsets: Longs, terms: Codes, times: Longs) -> None:
    """Shell-sort each row, newest first and then by term. `times` is empty if there are none."""
    timed = len(times) > 0
    for row in range(len(offsets) - 1):
        start, end = offsets[row], offsets[row + 1]
        gap = first_gap(end - start)
        while gap:
            for moving in range(start + gap, end):
                term, time, at = terms[moving], times[moving] if timed else 0, moving
                while at - gap >= start:
                    other_time = times[at - gap] if timed else 0
                    if (other_time > time) | ((other_time == time) & (terms[at - gap] <= term)):
                        break
                    terms[at] = terms[at - gap]
                    if timed:
                        times[at] = other_time
                    at -= gap
                terms[at] = term
                if timed:
                    times[at] = time
            gap //= 3
