"""Answering queries in one worker: its models, kept in step with the store."""

import asyncio
import logging
from contextlib import suppress
from dataclasses import dataclass

from alsolike.config.engine import Algorithm
from alsolike.config.query import Query
from alsolike.config.values import now_millis
from alsolike.data.event_json import LONGEST_ID
from alsolike.errors import ModelError, QueryError, StoreError, reason_of, shown
from alsolike.model.directory import open_parts
from alsolike.model.live import LiveModel
from alsolike.model.querying import LiveHistory
from alsolike.model.results import Explanation, Recommendations
from alsolike.service.engines import Engine
from alsolike.service.home import Home
from alsolike.service.registry import Registry
from alsolike.store.models import ModelRow
from alsolike.store.store import Store

MOST_RESULTS, MOST_RULES, MOST_VALUES = 10_000, 100, 10_000

# More than this is left to a thread, so that other requests do not wait for it.
_EVENTS_AT_ONCE, _ITEMS_AT_ONCE = 2000, 200
_NO_MODEL = "There is no model yet. Train the engine."

log = logging.getLogger("alsolike")


@dataclass
class _Served:
    live: LiveModel
    dataset: int
    item_revision: int


class Serving:
    """One event loop uses it. While a thread works on a model, queries for that model wait."""

    def __init__(self, home: Home, store: Store, registry: Registry) -> None:
        self._home, self._store, self._registry = home, store, registry
        self._served: dict[str, asyncio.Task[_Served]] = {}
        self._setup = -1
        self._reported: set[tuple[str, int]] = set()

    async def answer(self, engine: Engine, query: Query, *, lone_member_is_item: bool) -> Recommendations:
        check_limits(query)
        if (algorithm := engine.algorithm) is None:
            raise QueryError(f"The engine {shown(engine.id)} is a db-cleaner, which answers no queries.")
        if (model := self._registry.current_models.get(engine.number)) is None:
            nothing = Recommendations()
            nothing.explanation = Explanation([_NO_MODEL], [], 0) if query.explain else None
            return nothing
        live, now = await self._ready(model, engine, algorithm), now_millis()
        events = [] if query.user is None else self._store.events.history(engine.view(now), query.user, _EVENTS_AT_ONCE)
        if len(events) < _EVENTS_AT_ONCE:
            history = live.history(query, events, now)
        else:
            history = await asyncio.to_thread(self._long_history, live, engine, query, now)
            live = await self._ready(model, engine, algorithm)
        return live.recommend(query, history, lone_member_is_item=lone_member_is_item)

    def _long_history(self, live: LiveModel, engine: Engine, query: Query, now: int) -> LiveHistory:
        return live.history(query, self._store.events.history(engine.view(now), str(query.user)), now)

    async def _ready(self, model: ModelRow, engine: Engine, algorithm: Algorithm) -> LiveModel:
        """The model with every item change so far. No thread works on it until the caller next waits."""
        while True:
            task = self._task(model, engine, algorithm)
            if not task.done():
                await asyncio.wait([task])
                continue
            if fault := task.exception():
                raise fault.with_traceback(None)
            served = task.result()
            if self._caught_up(model, served):
                if served.live.settings is not algorithm:
                    served.live.configure(algorithm)
                return served.live

    def _task(self, model: ModelRow, engine: Engine, algorithm: Algorithm) -> asyncio.Task[_Served]:
        if model.id not in self._served:
            self._served[model.id] = asyncio.create_task(asyncio.to_thread(self._load, model, engine, algorithm))
        return self._served[model.id]

    def _load(self, model: ModelRow, engine: Engine, algorithm: Algorithm) -> _Served:
        try:
            live = LiveModel(open_parts(self._home.path / model.path), algorithm)
        except ModelError as fault:
            log.error("The engine %s: %s", shown(engine.id), fault)
            raise ModelError(
                f"The model of the engine {shown(engine.id)} cannot be opened; the server's log says why. Train again."
            ) from None
        served = self._catch_up(_Served(live, engine.dataset, model.item_revision))
        live.warm_up()
        return served

    def _catch_up(self, served: _Served) -> _Served:
        revision = self._store.revisions().items
        served.live.change_items(self._store.changes.states(served.dataset, served.item_revision))
        served.item_revision = revision
        return served

    def _caught_up(self, model: ModelRow, served: _Served) -> bool:
        """Apply a few changes now, or leave many to a thread."""
        if served.item_revision >= (revision := self._registry.revisions.items):
            return True
        states = self._store.changes.states(served.dataset, served.item_revision, _ITEMS_AT_ONCE)
        if len(states) == _ITEMS_AT_ONCE:
            self._served[model.id] = asyncio.create_task(asyncio.to_thread(self._catch_up, served))
            return False
        if states:
            served.live.change_items(states)
        served.item_revision = revision
        return True

    def follow(self) -> list[asyncio.Task[_Served]]:
        """Begin to load staged models, let go of replaced ones, and apply item changes. Returns what is under way."""
        registry = self._registry
        registry.refresh()
        engines = {engine.number: engine for engine in registry.engines.values()}
        wanted, is_new_setup = {model.id for model in registry.models}, self._setup != registry.revisions.setup
        self._setup = registry.revisions.setup
        for model_id, task in list(self._served.items()):
            fault = task.exception() if task.done() else None
            if model_id not in wanted or isinstance(fault, StoreError) or (fault and is_new_setup):
                del self._served[model_id]
        self._reported &= {(model.id, model.staged) for model in registry.models}
        for model in registry.models:
            engine = engines[model.engine]
            if not (algorithm := getattr(engine.usable_settings, "algorithm", None)):
                continue
            if (task := self._task(model, engine, algorithm)).done():
                if not task.exception():
                    self._caught_up(model, task.result())
                if model.staged and (model.id, model.staged) not in self._reported:
                    self._reported.add((model.id, model.staged))
                    asyncio.get_running_loop().run_in_executor(None, self._report, model, task.exception())
        return [task for task in self._served.values() if not task.done()]

    def is_whole(self) -> bool:
        """Whether every model could be opened."""
        return not any(task.exception() for task in self._served.values() if task.done())

    def _report(self, model: ModelRow, fault: BaseException | None) -> None:
        reason = None if fault is None else str(fault) or reason_of(fault)
        with suppress(StoreError):  # then the model takes over a little later
            self._store.models.note_loaded(model.id, reason)


def check_limits(query: Query) -> None:
    values = len(query.item_set) + len(query.blacklist_items) + sum(len(rule.values) for rule in query.rules)
    for what, size, most in (
        ("num is", query.num or 0, MOST_RESULTS),
        ("the number of rules is", len(query.rules), MOST_RULES),
        ("the number of ids and values in itemSet, blacklistItems and rules is", values, MOST_VALUES),
        ("the length of an id is", max(len(query.user or ""), len(query.item or "")), LONGEST_ID),
    ):
        if size > most:
            raise QueryError(f"The query is not valid: {what} {size:,}, and the limit is {most:,}.")
