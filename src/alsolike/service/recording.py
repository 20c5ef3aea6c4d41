"""Storing events durably. Requests that arrive together share one commit."""

import asyncio
import math
import threading
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import groupby
from queue import Empty, SimpleQueue
from typing import NamedTuple

from alsolike.config.values import now_millis
from alsolike.data.event_json import LATEST, Event
from alsolike.errors import AlsolikeError, NotFoundError, StoreError
from alsolike.service.mirror import Mirror
from alsolike.store.store import Store

_SECONDS_TO_SCRUB = 3
_MOST_ENTRIES = 20_000  # in one commit, unless one request has more


class Erasure(NamedTuple):
    """All that is stored of a user is to go."""

    user: str
    any_type: bool  # under Harness, every named event is a user's
    until: int = LATEST

    def apply(self, store: Store, dataset: int) -> None:
        for each in store.datasets.with_channels(dataset):
            store.events.erase(each, self.user, self.until, any_type=self.any_type and each == dataset)
            store.changes.erase(each, "user", self.user)


@dataclass(slots=True)
class Write:
    dataset: int
    entries: Sequence[Event | Erasure]
    mirrors: Sequence[Mirror] = ()
    lines: bytes = b""  # for the mirrors
    tallied_app: int | None = None
    fault: Exception | None = None
    done: asyncio.Future[None] = field(init=False)


class Recorder:
    """One event loop uses it. Its thread does the waiting for the disk."""

    def __init__(self, store: Store) -> None:
        self._store, self._loop = store, asyncio.get_running_loop()
        self._waiting: SimpleQueue[Write] = SimpleQueue()
        self._next_scrub = math.inf
        threading.Thread(target=self._work, name="recorder", daemon=True).start()

    async def record(self, write: Write) -> None:
        """When this returns, the write is on disk."""
        if not (write.entries or write.lines):
            return
        write.done = self._loop.create_future()
        self._waiting.put(write)
        await write.done
        if write.fault:
            raise write.fault

    def _work(self) -> None:
        while True:
            writes = []
            with suppress(Empty):
                writes.append(self._waiting.get(timeout=None if self._next_scrub == math.inf else _SECONDS_TO_SCRUB))
                self._commit(writes)
            self._scrub_if_due()
            self._loop.call_soon_threadsafe(_acknowledge, writes)

    def _commit(self, writes: list[Write]) -> None:
        """Those who queued while this waited for its turn join `writes`."""
        try:
            with self._store.writing():
                size = len(writes[0].entries)
                while size < _MOST_ENTRIES and not self._waiting.empty():
                    writes.append(self._waiting.get())
                    size += len(writes[-1].entries)
                if _store_all(self._store, writes):
                    self._next_scrub = 0
        except Exception as fault:
            for write in writes:
                write.fault = fault

    def _scrub_if_due(self) -> None:
        """After an erasure. A backup can be in the way, and then it is tried again."""
        if time.monotonic() >= self._next_scrub:
            self._next_scrub = time.monotonic() + _SECONDS_TO_SCRUB
            with suppress(StoreError):
                if self._store.database.scrub():
                    self._next_scrub = math.inf


def _acknowledge(writes: list[Write]) -> None:
    for write in writes:
        if not write.done.cancelled():
            write.done.set_result(None)


def _store_all(store: Store, writes: list[Write]) -> bool:
    """Returns whether a user was erased."""
    now, has_erased = now_millis(), False
    by_mirror, by_dataset = defaultdict[Mirror, list[Write]](list), defaultdict[int, list[Write]](list)
    for write in writes:
        by_dataset[write.dataset].append(write)
        for mirror in write.mirrors:
            by_mirror[mirror].append(write)
    for mirror, its_writes in by_mirror.items():
        try:
            mirror.append(b"".join(write.lines for write in its_writes), now)
        except AlsolikeError as fault:
            for write in its_writes:
                write.fault = fault
    for dataset, its_writes in by_dataset.items():
        if not (its_writes := [write for write in its_writes if write.entries and not write.fault]):
            continue
        if not store.datasets.note_write(dataset):
            for write in its_writes:
                write.fault = NotFoundError("Nothing was stored, because the engine or app has just been deleted.")
            continue
        for app, alike in groupby(its_writes, lambda write: write.tallied_app):
            entries = (entry for write in alike for entry in write.entries)
            for is_erasure, run in groupby(entries, lambda entry: isinstance(entry, Erasure)):
                has_erased |= is_erasure
                _store_run(store, dataset, list(run), app, now)
    return has_erased


def _store_run(store: Store, dataset: int, entries: list[Event | Erasure], tallied_app: int | None, now: int) -> None:
    named, changes = list[Event](), list[Event]()
    for entry in entries:
        if isinstance(entry, Erasure):
            entry.apply(store, dataset)
        else:
            (changes if entry.is_change else named).append(entry)
    changes = store.changes.add(dataset, changes) if changes else []
    if tallied_app is not None:
        store.tallies.add(tallied_app, changes + [event for event in named if store.events.add(dataset, [event])], now)
    elif named:
        store.events.add(dataset, named)
