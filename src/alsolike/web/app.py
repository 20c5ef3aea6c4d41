"""Every route, behind one guard."""

import asyncio
from functools import cache
from html import escape
from typing import Any
from urllib.parse import unquote

from litestar import Litestar, Request, Response, get, route
from litestar.connection import ASGIConnection
from litestar.di import Provide
from litestar.exceptions import HTTPException
from litestar.handlers import BaseRouteHandler
from litestar.openapi import OpenAPIConfig

from alsolike import __version__
from alsolike.errors import shown
from alsolike.web import harness_engines, harness_events, harness_users, openapi, pio_events, pio_queries
from alsolike.web.calls import Access, Call
from alsolike.web.replies import refusal, reply_to
from alsolike.web.routing import TheCall

AnyRequest = Request[Any, Any, Any]


@route(
    "/",
    http_method=["GET", "HEAD"],
    status_code=200,
    summary="Whether the server is up",
    access=Access.PUBLIC,
    tags=["Engines"],
)
async def root(call: TheCall) -> Response[Any]:
    event_port, query_port = call.node.settings.pio_ports or (None, None)
    port = int(call.scope["server"][1])
    if port == event_port:
        return Response({"status": "alive"})
    if port == query_port:
        page = f"<!doctype html><title>alsolike</title><p>alsolike {escape(__version__)} answers at /queries.json.</p>"
        return Response(page, media_type="text/html")
    return Response("OK", media_type="text/plain")


@get("/openapi.json", summary="This description", access=Access.ANY_USER, tags=["Engines"])
async def description(request: AnyRequest) -> dict[str, Any]:
    return await asyncio.to_thread(_description, request.app)


async def _the_call(request: AnyRequest) -> Call:
    call: Call = request.scope["state"]["call"]
    return call


async def _guard(connection: ASGIConnection[Any, Any, Any, Any], handler: BaseRouteHandler) -> None:
    """Routes are found by the escaped path, so that an id may hold a slash."""
    connection.scope["path_params"] = {name: unquote(value) for name, value in connection.path_params.items()}
    call: Call = connection.scope["state"]["call"]
    call.admit(handler.opt.get("access", Access.ADMIN), connection.path_params.get("engine_id", ""))


def _refuse(request: AnyRequest, fault: Exception) -> Response[bytes]:
    path, headers = request.scope["path"], None
    if not isinstance(fault, HTTPException) or fault.status_code >= 500:
        reply = reply_to(fault, path)
    elif fault.status_code in (404, 405):
        reply = refusal(
            path, fault.status_code, f"There is no route {request.method} {shown(path)}. See /openapi.json."
        )
        headers = fault.headers
    else:  # Litestar's own words quote the URL, which may hold a key
        causes = [
            f"{str(each.get('key')).rstrip('_')}: {each.get('message')}"
            for each in fault.extra or ()
            if isinstance(each, dict)
        ]
        cause = "; ".join(causes) or fault.detail.partition(" for path")[0]
        reply = refusal(path, fault.status_code, f"The request is not valid: {cause}.")
    return Response(reply.body, status_code=reply.status, media_type=reply.media_type, headers=headers)


def make_app(openapi_config: OpenAPIConfig | None = None) -> Litestar:
    families = (harness_engines, harness_events, harness_users, pio_events, pio_queries)
    return Litestar(
        [root, description, *(family.router for family in families)],
        dependencies={"call": Provide(_the_call)},
        guards=[_guard],
        exception_handlers={Exception: _refuse},
        openapi_config=openapi_config,
        logging_config=None,
    )


@cache
def _description(app: Litestar) -> dict[str, Any]:
    """From an app of its own, since one with an OpenAPI config also serves pages that load scripts from elsewhere."""
    return openapi.completed(make_app(OpenAPIConfig("alsolike", __version__)).openapi_schema.to_schema(), app)
