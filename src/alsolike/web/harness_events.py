"""Harness's routes for events and queries."""

import asyncio
from collections.abc import Sequence
from typing import Annotated, Any

import msgspec
from litestar import Router, delete, get, post, route
from litestar.params import FromPath, QueryParameter
from litestar.response import Stream

from alsolike.config.query import Query
from alsolike.config.values import now_millis
from alsolike.data.event_json import LONGEST_ID, Event, EventBody, event_of, read_body, to_json
from alsolike.errors import AlsolikeError, DataError, UnsupportedError, reason_of
from alsolike.service.effects import effect_of_change, erasure_line
from alsolike.service.engines import Engine, expired_until
from alsolike.service.exporting import export_lines
from alsolike.service.mirror import line_of
from alsolike.service.recording import Erasure, Write
from alsolike.web.calls import Access, Call
from alsolike.web.query_bodies import read_query
from alsolike.web.replies import status_of
from alsolike.web.routing import MOST_ROWS, EngineId, TheCall
from alsolike.web.shapes import BatchOutcome, Comment, Refused, Results

MOST_IN_BATCH, LARGEST_BATCH, MOST_READ = 10_000, 16 << 20, 100_000

_PROCESSED, _UNKNOWN = Comment("UR input processed"), Comment("Unknown event")
_TOO_OLD = Comment("The event is older than the engine's ttl, so it has expired already")

Body = bytes | msgspec.Raw


def _entry(engine: Engine, retention: int | None, body: Body, now: int) -> tuple[Event | Erasure | None, Comment]:
    """What to store, and what to reply."""
    event = event_of(read_body(body), now)
    if event.is_change:
        return effect_of_change(event), _PROCESSED
    is_indicator = event.name in engine.indicator_events
    if is_indicator and not event.target:
        raise DataError(f"The event is not valid: a {event.name!r} event needs a targetEntityId.")
    event.target_type = event.pr_id = None
    if event.time <= expired_until(engine.settings.ttl, now):
        return event if event.time > expired_until(retention, now) else None, _TOO_OLD
    return event, _PROCESSED if is_indicator else _UNKNOWN


def _write_of(
    engine: Engine, retention: int | None, bodies: Sequence[Body]
) -> tuple[Write, list[Comment | AlsolikeError]]:
    now, entries, outcomes, lines = now_millis(), list[Event | Erasure](), list[Comment | AlsolikeError](), []
    for body in bodies:
        if engine.mirror:
            lines.append(line_of(body, now))
        try:
            entry, comment = _entry(engine, retention, body, now)
        except AlsolikeError as fault:
            outcomes.append(fault)
            continue
        outcomes.append(comment)
        if entry:
            entries.append(entry)
        if isinstance(entry, Erasure) and engine.settings.style == "pio":
            entries[-1] = entry._replace(any_type=False)
            lines[-1:] = [erasure_line(entry.user, now)]
    return Write(engine.dataset, entries, [engine.mirror] if engine.mirror else (), b"".join(lines)), outcomes


async def add_event(call: Call, engine_id: str) -> Comment:
    body, registry = await call.body(), call.node.registry
    engine = registry.engine(engine_id)
    write, (outcome,) = _write_of(engine, registry.retentions.get(engine.dataset), [body])
    await call.node.recorder.record(write)
    if isinstance(outcome, AlsolikeError):
        raise outcome
    return outcome


async def answer_query(call: Call, engine_id: str) -> Results:
    body = await call.body()
    engine = call.node.registry.engine(engine_id)
    results = await call.node.serving.answer(engine, read_query(body), lone_member_is_item=True)
    return Results(results, results.explanation)


@route(
    "/engines/{engine_id:str}/events",
    http_method=["POST", "PUT"],
    summary="Store one event",
    status_code=201,
    access=Access.CLIENT,
    body=EventBody,
)
async def post_event(call: TheCall, engine_id: EngineId) -> Comment:
    return await add_event(call, engine_id)


@post("/engines/{engine_id:str}/queries", summary="Recommend", access=Access.CLIENT, body=Query)
async def post_query(call: TheCall, engine_id: EngineId) -> Results:
    return await answer_query(call, engine_id)


def split_batch(text: bytes, most: int) -> list[Body]:
    """A JSON array, or an event to a line."""
    bodies: list[Body] = []
    if text.lstrip().startswith(b"["):
        try:
            bodies += msgspec.json.decode(text, type=Annotated[list[msgspec.Raw], msgspec.Meta(max_length=most + 1)])
        except msgspec.ValidationError:
            bodies = [b""] * (most + 1)
        except (ValueError, RecursionError) as fault:
            raise DataError(f"The batch is not a valid JSON array: {reason_of(fault)}.") from None
    else:
        bodies += (line for line in text.split(b"\n", 2 * most + 1) if line.strip())
    if len(bodies) > most:
        raise DataError(
            f"The batch has more events than the limit of {most:,}, so none was stored. Send fewer at a time."
        )
    return bodies


@post(
    "/engines/{engine_id:str}/events/batch",
    summary="Store many events",
    status_code=200,
    access=Access.CLIENT,
    body=list[EventBody],
)
async def post_batch(call: TheCall, engine_id: EngineId) -> BatchOutcome:
    text, registry = await call.body(LARGEST_BATCH), call.node.registry
    engine = registry.engine(engine_id)
    retention = registry.retentions.get(engine.dataset)
    write, outcomes = await asyncio.to_thread(lambda: _write_of(engine, retention, split_batch(text, MOST_IN_BATCH)))
    await call.node.recorder.record(write)
    refused = [
        Refused(at, status_of(each), str(each)) for at, each in enumerate(outcomes) if isinstance(each, AlsolikeError)
    ]
    return BatchOutcome(len(outcomes) - len(refused), refused)


@get("/engines/{engine_id:str}/events/{event_id:str}", summary="Always 501, as in Harness", access=Access.CLIENT)
async def get_event(call: TheCall, engine_id: EngineId, event_id: FromPath[str]) -> Comment:
    call.node.registry.engine(engine_id)
    raise UnsupportedError("An engine's events cannot be read by id. Read a user's, or export them all.")


def _user(call: Call) -> str:
    """Harness's client does not escape the id, so it may hold slashes."""
    if len(user := call.path_after(3)) > LONGEST_ID:
        raise DataError(f"The user's id is longer than the limit of {LONGEST_ID:,} characters.")
    return user


@get("/engines/{engine_id:str}/entities/{user:path}", summary="A user's indicator events, newest first")
async def user_events(
    call: TheCall,
    engine_id: EngineId,
    user: FromPath[str],
    num: Annotated[int, QueryParameter(ge=0, le=MOST_READ)] = 100,
    from_: Annotated[int, QueryParameter(name="from", ge=0, le=MOST_ROWS)] = 0,
) -> list[dict[str, Any]]:
    engine, read = call.node.registry.engine(engine_id), call.node.store.events.of_user
    events = await asyncio.to_thread(
        read, engine.view(now_millis()), _user(call), list(engine.indicator_events), from_, num
    )
    return [to_json(msgspec.structs.replace(event, pr_id=None, created=None)) for event in events]


@delete("/engines/{engine_id:str}/entities/{user:path}", summary="Erase a user", status_code=200)
async def erase_user(call: TheCall, engine_id: EngineId, user: FromPath[str]) -> Comment:
    engine, user = call.node.registry.engine(engine_id), _user(call)
    erasure = Erasure(user, any_type=engine.settings.style == "harness")
    line = erasure_line(user, now_millis())  # so that a replay erases them too
    await call.node.recorder.record(
        Write(engine.dataset, [erasure], call.node.registry.mirrors.get(engine.dataset, ()), line)
    )
    return Comment("All data deleted")


@get(
    "/engines/{engine_id:str}/export",
    summary="Every event, as lines that an import takes",
    media_type="application/x-ndjson",
)
async def export(call: TheCall, engine_id: EngineId) -> Stream:
    return Stream(export_lines(call.node.store, call.node.registry.engine(engine_id).view(now_millis())))


router = Router(
    "/",
    tags=["Events and queries"],
    route_handlers=[post_event, post_query, post_batch, get_event, user_events, erase_user, export],
)
