"""Answering queries. Those that arrive together, and differ only in their user and item, share one pass."""

import asyncio
from collections.abc import Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from msgspec.structs import replace

from alsolike.config.engine import Algorithm
from alsolike.config.query import Query
from alsolike.config.values import now_millis
from alsolike.data.event_json import events_in
from alsolike.errors import QueryError, shown
from alsolike.model.live import LiveModel
from alsolike.model.live_histories import Pasts
from alsolike.model.results import Explanation, Recommendations
from alsolike.service.engines import Engine
from alsolike.service.loaded_models import LoadedModels
from alsolike.store.store import Store

_QUERIES_AT_ONCE, _THREADS = 32, 2
_EVENTS_AT_ONCE = 4000  # a longer history is left to a thread, so that other requests do not wait for it
_NO_MODEL = "There is no model yet. Train the engine."


class _Batch(NamedTuple):
    engine: Engine
    algorithm: Algorithm
    lone_member_is_item: bool
    shape: Query  # what the queries share
    queries: list[Query]
    replies: list[asyncio.Future[Recommendations | None]]  # None: the history is too long for a batch


class Serving:
    """One event loop uses it. A batch is of what has arrived already: no timer holds a query back."""

    def __init__(self, store: Store, models: LoadedModels) -> None:
        self._store, self._models = store, models
        self._loop, self._threads = asyncio.get_running_loop(), ThreadPoolExecutor(_THREADS, "histories")
        self._gathering: dict[Hashable, _Batch] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    async def answer(self, engine: Engine, query: Query, *, lone_member_is_item: bool) -> Recommendations:
        if (algorithm := engine.algorithm) is None:
            raise QueryError(f"The engine {shown(engine.id)} is a db-cleaner, which answers no queries.")
        shape = query if query.explain else replace(query, user=query.user and "?", item=query.item and "?")
        key = object() if query.explain else (id(engine), lone_member_is_item, shape)
        if (batch := self._gathering.get(key)) is None or len(batch.queries) == _QUERIES_AT_ONCE:
            batch = self._gathering[key] = _Batch(engine, algorithm, lone_member_is_item, shape, [], [])
            self._tasks.add(task := self._loop.create_task(self._answer_all(key, batch)))
            task.add_done_callback(self._tasks.discard)
        batch.queries.append(query)
        batch.replies.append(reply := self._loop.create_future())
        results = await reply
        return await self._answer_long(batch, query) if results is None else results

    async def _answer_all(self, key: Hashable, batch: _Batch) -> None:
        size = 0
        while size < len(batch.queries):  # until a turn of the loop brings no more
            size = len(batch.queries)
            await asyncio.sleep(0)
        if self._gathering.get(key) is batch:
            del self._gathering[key]
        try:
            live = await self._models.ready(batch.engine, batch.algorithm)
            pages = self._pages(live, batch) if live else list(map(_without_model, batch.queries))
        except Exception as fault:
            for reply in batch.replies:
                if not reply.cancelled():
                    reply.set_exception(fault)
        else:
            for reply, page in zip(batch.replies, pages, strict=True):
                if not reply.cancelled():
                    reply.set_result(page)

    def _pages(self, live: LiveModel, batch: _Batch) -> Sequence[Recommendations | None]:
        users, items, now = [each.user for each in batch.queries], [each.item for each in batch.queries], now_millis()
        histories = self._store.events.histories(batch.engine.view(now), users, _EVENTS_AT_ONCE)
        pages = live.recommend(batch.shape, live.read(batch.shape, histories, now), items, batch.lone_member_is_item)
        return [
            None if events_in(history) == _EVENTS_AT_ONCE else page
            for page, history in zip(pages, histories, strict=True)
        ]

    async def _answer_long(self, batch: _Batch, query: Query) -> Recommendations:
        def read(live: LiveModel, now: int) -> Pasts:
            return live.read(
                query, self._store.events.histories(batch.engine.view(now), [query.user]), now, shared=False
            )

        while live := await self._models.ready(batch.engine, batch.algorithm):
            pasts = await asyncio.wrap_future(self._threads.submit(read, live, now_millis()))
            if live is await self._models.ready(batch.engine, batch.algorithm):  # or the numbers are another model's
                return live.recommend(query, pasts, [query.item], batch.lone_member_is_item)[0]
        return _without_model(query)


def _without_model(query: Query) -> Recommendations:
    nothing = Recommendations()
    nothing.explanation = Explanation([_NO_MODEL], [], 0) if query.explain else None
    return nothing
