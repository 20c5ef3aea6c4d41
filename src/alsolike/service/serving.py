"""Answering queries. Those that arrive together, and differ only in their user and item, share one pass."""

import asyncio
from collections.abc import Hashable
from typing import NamedTuple

from msgspec.structs import replace

from alsolike.config.engine import Algorithm
from alsolike.config.query import Query
from alsolike.config.values import now_millis
from alsolike.data.event_json import events_in
from alsolike.errors import QueryError, shown
from alsolike.model.live import LiveModel
from alsolike.model.results import Explanation, Recommendations
from alsolike.service.engines import Engine
from alsolike.service.loaded_models import LoadedModels
from alsolike.service.registry import Registry
from alsolike.store.models import ModelRow
from alsolike.store.store import Store

_QUERIES_AT_ONCE = 32
_EVENTS_AT_ONCE = 4000  # a longer history is left to a thread, so that other requests do not wait for it
_NO_MODEL = "There is no model yet. Train the engine."


class _Batch(NamedTuple):
    model: ModelRow
    engine: Engine
    algorithm: Algorithm
    lone_member_is_item: bool
    shape: Query  # what the queries share
    queries: list[Query]
    replies: list[asyncio.Future[Recommendations | None]]  # None: the history is too long for a batch


class Serving:
    """One event loop uses it. A batch is of what has arrived already: no timer holds a query back."""

    def __init__(self, store: Store, registry: Registry, models: LoadedModels) -> None:
        self._store, self._registry, self._models = store, registry, models
        self._loop = asyncio.get_running_loop()
        self._gathering: dict[Hashable, _Batch] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    async def answer(self, engine: Engine, query: Query, *, lone_member_is_item: bool) -> Recommendations:
        if (algorithm := engine.algorithm) is None:
            raise QueryError(f"The engine {shown(engine.id)} is a db-cleaner, which answers no queries.")
        if (model := self._registry.current_models.get(engine.number)) is None:
            nothing = Recommendations()
            nothing.explanation = Explanation([_NO_MODEL], [], 0) if query.explain else None
            return nothing
        shape = query if query.explain else replace(query, user=query.user and "?", item=query.item and "?")
        key = object() if query.explain else (model.id, id(engine), lone_member_is_item, shape)
        if (batch := self._gathering.get(key)) is None or len(batch.queries) == _QUERIES_AT_ONCE:
            batch = self._gathering[key] = _Batch(model, engine, algorithm, lone_member_is_item, shape, [], [])
            self._tasks.add(task := self._loop.create_task(self._answer_all(key, batch)))
            task.add_done_callback(self._tasks.discard)
        batch.queries.append(query)
        batch.replies.append(reply := self._loop.create_future())
        results = await reply
        return await self._answer_long(batch, query) if results is None else results

    async def _answer_all(self, key: Hashable, batch: _Batch) -> None:
        size = 0
        while size < (size := len(batch.queries)):  # until a turn of the loop brings no more
            await asyncio.sleep(0)
        if self._gathering.get(key) is batch:
            del self._gathering[key]
        try:
            pages = self._pages(await self._models.ready(*batch[:3]), batch)
        except Exception as fault:
            for reply in batch.replies:
                if not reply.cancelled():
                    reply.set_exception(fault)
        else:
            for reply, page in zip(batch.replies, pages, strict=True):
                if not reply.cancelled():
                    reply.set_result(page)

    def _pages(self, live: LiveModel, batch: _Batch) -> list[Recommendations | None]:
        queries, now = batch.queries, now_millis()
        histories = self._store.events.histories(
            batch.engine.view(now), [each.user for each in queries], _EVENTS_AT_ONCE
        )
        pages = live.recommend(
            batch.shape,
            live.read(batch.shape, histories, now),
            [each.item for each in queries],
            batch.lone_member_is_item,
        )
        return [
            None if events_in(history) == _EVENTS_AT_ONCE else page
            for page, history in zip(pages, histories, strict=True)
        ]

    async def _answer_long(self, batch: _Batch, query: Query) -> Recommendations:
        live, now = await self._models.ready(*batch[:3]), now_millis()
        view, histories = batch.engine.view(now), self._store.events.histories
        pasts = await asyncio.to_thread(lambda: live.read(query, histories(view, [query.user]), now, shared=False))
        live = await self._models.ready(*batch[:3])
        return live.recommend(query, pasts, [query.item], batch.lone_member_is_item)[0]
