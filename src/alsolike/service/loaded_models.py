"""The models of one worker, kept in step with the store."""

import asyncio
import logging
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

from alsolike.config.engine import Algorithm
from alsolike.errors import ModelError, StoreError, reason_of, shown
from alsolike.model.directory import open_parts
from alsolike.model.live import LiveModel
from alsolike.service.engines import Engine
from alsolike.service.home import Home
from alsolike.service.registry import Registry
from alsolike.store.models import ModelRow
from alsolike.store.store import Store

_THREADS = 4
_ITEMS_AT_ONCE = 200  # more are left to a thread, so that other requests do not wait for them

log = logging.getLogger("alsolike")


@dataclass
class _Served:
    live: LiveModel
    dataset: int
    item_revision: int


class LoadedModels:
    """One event loop uses it. While a thread works on a model, queries for that model wait."""

    def __init__(self, home: Home, store: Store, registry: Registry) -> None:
        self._home, self._store, self._registry = home, store, registry
        self._served: dict[str, asyncio.Future[_Served]] = {}
        self._threads = ThreadPoolExecutor(_THREADS, "models")  # not the loop's, which slow requests can fill
        self._setup = -1
        self._reported: set[tuple[str, int]] = set()

    async def ready(self, engine: Engine, algorithm: Algorithm) -> LiveModel | None:
        """The current model with every item change so far. No thread works on it until the caller next waits."""
        while model := self._registry.current_models.get(engine.number):
            task = self._task(model, engine, algorithm)
            if not task.done():
                await asyncio.wait([task])
            elif fault := task.exception():
                raise fault.with_traceback(None)
            elif self._caught_up(model, served := task.result()):
                if served.live.settings is not algorithm:
                    served.live.configure(algorithm)
                return served.live
        return None

    def _task(self, model: ModelRow, engine: Engine, algorithm: Algorithm) -> asyncio.Future[_Served]:
        if model.id not in self._served:
            self._served[model.id] = asyncio.wrap_future(self._threads.submit(self._load, model, engine, algorithm))
        return self._served[model.id]

    def _load(self, model: ModelRow, engine: Engine, algorithm: Algorithm) -> _Served:
        try:
            live = LiveModel(open_parts(self._home.path / model.path), algorithm)
        except ModelError as fault:
            log.error("The engine %s: %s", shown(engine.id), engine.masked(str(fault).rpartition(". ")[0]))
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
            self._served[model.id] = asyncio.wrap_future(self._threads.submit(self._catch_up, served))
            return False
        if states:
            served.live.change_items(states)
        served.item_revision = revision
        return True

    def follow(self) -> list[asyncio.Future[_Served]]:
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
            engine = engines.get(model.engine)  # a job may have staged one just after its engine was deleted
            if not engine or not (algorithm := getattr(engine.usable_settings, "algorithm", None)):
                continue
            if (task := self._task(model, engine, algorithm)).done():
                if not task.exception():
                    self._caught_up(model, task.result())
                if model.staged and (model.id, model.staged) not in self._reported:
                    self._reported.add((model.id, model.staged))
                    self._threads.submit(self._report, model, task.exception())
        return [task for task in self._served.values() if not task.done()]

    def is_whole(self) -> bool:
        """Whether every model could be opened."""
        return not any(task.exception() for task in self._served.values() if task.done())

    def _report(self, model: ModelRow, fault: BaseException | None) -> None:
        reason = None if fault is None else str(fault) or reason_of(fault)
        with suppress(StoreError):  # then the model takes over a little later
            self._store.models.note_loaded(model.id, reason)
