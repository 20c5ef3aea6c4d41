"""PredictionIO's query server."""

import asyncio
import os
import signal

from litestar import Router, post

from alsolike.config.query import Query
from alsolike.model.results import Explanation, Recommendation
from alsolike.web.calls import Access, Call
from alsolike.web.query_bodies import read_query
from alsolike.web.routing import TheCall
from alsolike.web.shapes import Shape


class ItemScores(Shape):
    item_scores: list[Recommendation]
    explanation: Explanation | None = None


async def answer_query(call: Call, _: str = "") -> ItemScores:
    query = read_query(await call.body())
    call.admit(Access.PIO_QUERY)  # the engine that answers may have changed while the body arrived
    results = await call.node.serving.answer(call.queried_engine(), query, lone_member_is_item=False)
    return ItemScores(results, results.explanation)


@post("/queries.json", summary="Recommend", status_code=200, access=Access.PIO_QUERY, body=Query)
async def post_query(call: TheCall) -> ItemScores:
    return await answer_query(call)


@post(
    "/reload", summary="Nothing is needed: the newest model serves already", status_code=200, access=Access.SERVER_KEY
)
async def reload() -> str:
    return "Reloading..."


@post("/stop", summary="Stop the server", status_code=200, access=Access.SERVER_KEY)
async def stop() -> str:
    asyncio.get_running_loop().call_soon(os.kill, os.getppid(), signal.SIGTERM)
    return "Shutting down..."


router = Router("/", tags=["PredictionIO queries"], route_handlers=[post_query, reload, stop])
