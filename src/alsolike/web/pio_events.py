"""PredictionIO's event server."""

import asyncio
from typing import Annotated, Any
from uuid import uuid7

import msgspec
from litestar import Router, delete, get, post, route
from litestar.params import FromPath, FromQuery, QueryParameter

from alsolike.config.values import instant_text, now_millis
from alsolike.data.event_json import LATEST, Event, EventBody, event_of, read_body, read_instant, to_json, to_lines
from alsolike.errors import AlsolikeError, DataError, DeniedError, NotFoundError, shown
from alsolike.service.recording import Write
from alsolike.store.lookups import Filter
from alsolike.store.store import Store
from alsolike.store.tallies import HOUR
from alsolike.web.calls import Access, Call
from alsolike.web.harness_events import MOST_READ, split_batch
from alsolike.web.replies import status_of
from alsolike.web.routing import MOST_ROWS, TheCall
from alsolike.web.shapes import Shape

MOST_IN_BATCH = 50

_RESERVED = ("$", "pio_")


class EventId(Shape):
    event_id: str


class Outcome(Shape):
    status: int
    event_id: str | None = None
    message: str | None = None


def _fault_of(body: EventBody, event: Event) -> str | None:
    """The checks that only PredictionIO makes."""
    if "" in (event.target, event.target_type) or (event.target is None) != (event.target_type is None):
        return "targetEntityType and targetEntityId must be given together, and must not be empty"
    if event.is_change and event.target is not None:
        return f"{event.name} takes no target"
    if event.name == "$unset" and not body.properties:
        return "$unset needs the properties to remove"
    types = [kind for kind in (event.entity_type, event.target_type) if kind and kind != "pio_pr"]
    for name in (*types, *(body.properties or ()), *[event.name] * (not event.is_change)):
        if name.startswith(_RESERVED):
            return f"{shown(name)} is not allowed: names that start with $ or pio_ are reserved"
    return None


def _event(call: Call, text: bytes | msgspec.Raw, now: int) -> Event:
    event = event_of(body := read_body(text), now)
    if fault := _fault_of(body, event):
        raise DataError(f"The event is not valid: {fault}.")
    if call.key.events and event.name not in call.key.events:
        raise DeniedError(f"{event.name} events are not allowed")
    event.id, event.created = event.id or uuid7().hex, now
    return event


async def _record(call: Call, events: list[Event]) -> None:
    mirrors, app = call.node.registry.mirrors.get(call.dataset, ()), call.key.app if call.node.settings.stats else None
    await call.node.recorder.record(Write(call.dataset, events, mirrors, to_lines(events) if mirrors else b"", app))


async def add_event(call: Call, _: str = "") -> EventId:
    event = _event(call, await call.body(), now_millis())
    await _record(call, [event])
    return EventId(str(event.id))


@post("/events.json", summary="Store one event", body=EventBody)
async def post_event(call: TheCall) -> EventId:
    return await add_event(call)


@post("/batch/events.json", summary="Store up to 50 events", status_code=200, body=list[EventBody])
async def post_batch(call: TheCall) -> list[Outcome]:
    if not (text := await call.body()).lstrip().startswith(b"["):
        raise DataError("The batch is not a JSON array.")
    events, outcomes, now = [], [], now_millis()
    for body in split_batch(text, MOST_IN_BATCH):
        try:
            events.append(_event(call, body, now))
            outcomes.append(Outcome(201, events[-1].id))
        except AlsolikeError as fault:
            outcomes.append(Outcome(status_of(fault), message=str(fault)))
    await _record(call, events)
    return outcomes


def _event_id(name: str) -> str:
    if not name.endswith(".json"):
        raise NotFoundError("Not Found")
    return name.removesuffix(".json")


def _shown(event: Event) -> dict[str, Any]:
    return {"creationTime": instant_text(event.time)} | to_json(event)  # an imported event may have none


@get("/events/{name:str}", summary="One event; the name is its id and .json")
async def get_event(call: TheCall, name: FromPath[str]) -> dict[str, Any]:
    if not (event := call.node.store.lookups.get(call.dataset, _event_id(name))):
        raise NotFoundError("Not Found")
    return _shown(event)


def _remove(store: Store, dataset: int, event_id: str) -> bool:
    with store.writing():
        return store.lookups.remove(dataset, event_id) and store.datasets.note_write(dataset)


@delete("/events/{name:str}", summary="Delete one event", status_code=200)
async def delete_event(call: TheCall, name: FromPath[str]) -> dict[str, str]:
    if not await asyncio.to_thread(_remove, call.node.store, call.dataset, _event_id(name)):
        raise NotFoundError("Not Found")
    return {"message": "Found"}


@get("/events.json", summary="Find events, oldest first")
async def find_events(
    call: TheCall,
    start: Annotated[str | None, QueryParameter(name="startTime")] = None,
    until: Annotated[str | None, QueryParameter(name="untilTime")] = None,
    event: FromQuery[str | None] = None,
    entity_type: Annotated[str | None, QueryParameter(name="entityType")] = None,
    entity: Annotated[str | None, QueryParameter(name="entityId")] = None,
    target_type: Annotated[str | None, QueryParameter(name="targetEntityType")] = None,
    target: Annotated[str | None, QueryParameter(name="targetEntityId")] = None,
    limit: Annotated[int, QueryParameter(ge=-1, le=MOST_ROWS, description="-1 for all.")] = 20,
    newest_first: Annotated[bool, QueryParameter(name="reversed")] = False,
) -> list[dict[str, Any]]:
    if newest_first and (entity_type is None or entity is None):
        raise DataError("reversed can only be used with both entityType and entityId.")
    times = (
        None if text is None else read_instant(text, name)
        for name, text in (("startTime", start), ("untilTime", until))
    )
    wanted = Filter(next(times), next(times), event, entity_type, entity, target_type, target)
    limit = limit if 0 <= limit <= MOST_READ else MOST_READ + 1
    found = await asyncio.to_thread(
        call.node.store.lookups.find, call.dataset, wanted, limit, newest_first=newest_first
    )
    if len(found) > MOST_READ:
        raise DataError(
            f"More events match than the limit of {MOST_READ:,}. Narrow the times, or use: alsolike app export"
        )
    if not found:
        raise NotFoundError("Not Found")
    return await asyncio.to_thread(lambda: list(map(_shown, found)))


@get("/stats.json", summary="How many events the app has stored since the server started")
async def stats(call: TheCall) -> dict[str, Any]:
    settings, now = call.node.settings, now_millis()
    if not settings.stats:
        raise NotFoundError("To see stats, launch Event Server with --stats argument.")

    def period(start: int, end: int | None = None) -> dict[str, Any]:
        rows = call.node.store.tallies.between(call.key.app, start - start % HOUR, end or LATEST)
        basic = [
            {
                "key": {"entityType": kind, **({"targetEntityType": target} if target else {}), "event": name},
                "value": count,
            }
            for kind, target, name, count in rows
        ]
        statuses = [{"key": 201, "value": sum(row[-1] for row in rows)}] * bool(rows)
        times = {"startTime": instant_text(start)} | ({"endTime": instant_text(end)} if end else {})
        return {**times, "basic": basic, "statusCode": statuses}

    hour = now - now % HOUR
    return {
        "time": instant_text(now),
        "currentHour": period(hour),
        "prevHour": period(hour - HOUR, hour),
        "longLive": period(settings.started),
    }


@get("/plugins.json", summary="There are none", access=Access.PUBLIC)
async def plugins() -> dict[str, Any]:
    return {"plugins": {"inputblockers": {}, "inputsniffers": {}}}


@route("/webhooks/{name:str}", http_method=["GET", "POST"], summary="Always 404: there are no connectors")
async def webhooks(name: FromPath[str]) -> dict[str, str]:
    raise NotFoundError(f"webhooks connection for {shown(name.rpartition('.')[0] or name)} is not supported.")


router = Router(
    "/",
    tags=["PredictionIO events"],
    opt={"access": Access.APP_KEY},
    route_handlers=[post_event, post_batch, get_event, delete_event, find_events, stats, plugins, webhooks],
)
