"""What every request passes first. The busiest routes are answered from here: Litestar takes as long as a query."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

import msgspec

from alsolike.errors import DeniedError, shown
from alsolike.service.node import Node
from alsolike.service.settings import is_loopback
from alsolike.web import harness_events, pio_events, pio_queries
from alsolike.web.app import make_app
from alsolike.web.calls import Access, Call
from alsolike.web.replies import Reply, reply_to


class _Shortcut(NamedTuple):
    answer: Callable[[Call, str], Awaitable[object]]
    access: Access
    status: int


_SHORTCUTS = {
    "queries": _Shortcut(harness_events.answer_query, Access.CLIENT, 201),
    "events": _Shortcut(harness_events.add_event, Access.CLIENT, 201),
    "queries.json": _Shortcut(pio_queries.answer_query, Access.PIO_QUERY, 200),
    "events.json": _Shortcut(pio_events.add_event, Access.APP_KEY, 201),
}
_BUSY_PATHS = re.compile(r"/engines/([^/]+)/(queries|events)|/((?:queries|events)\.json)")


@lru_cache(maxsize=256)
def _shortcut(path: str) -> tuple[_Shortcut, str] | None:
    match = _BUSY_PATHS.fullmatch(path)
    return match and (_SHORTCUTS[match[2] or match[3]], unquote(match[1] or ""))


class Front:
    """The ASGI application."""

    def __init__(self, node: Node) -> None:
        self._loop, self._is_fresh = asyncio.get_running_loop(), False
        self._node, self._app = node, make_app()
        self._checks_host = is_loopback(node.settings.host)
        self._is_own_host = lru_cache(maxsize=16)(self._names_this_machine)

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        call, path = Call(self._node, scope, receive), scope["raw_path"].decode()
        if reply := await self._reply(call, path):
            headers = [(b"content-type", reply.media_type.encode()), (b"content-length", b"%d" % len(reply.body))]
            await send({"type": "http.response.start", "status": reply.status, "headers": headers})
            await send({"type": "http.response.body", "body": reply.body})
        else:
            scope["path"], scope["state"]["call"] = path, call
            await self._app(scope, receive, send)

    async def _reply(self, call: Call, path: str) -> Reply | None:
        """None leaves the request to Litestar."""
        try:
            if not self._node.settings.auth:
                self._refuse_web_pages(call)
            if not self._is_fresh:
                self._refresh()
            if call.scope["method"] != "POST" or not (found := _shortcut(path)):
                return None
            shortcut, engine_id = found
            call.admit(shortcut.access, engine_id)
            return Reply(shortcut.status, msgspec.json.encode(await shortcut.answer(call, engine_id)))
        except Exception as fault:
            return reply_to(fault, path)

    def _refresh(self) -> None:
        """The loop runs its queue in order, so one look serves all the requests that have arrived by now."""
        self._node.registry.refresh()
        self._is_fresh = True
        self._loop.call_soon(setattr, self, "_is_fresh", False)

    def _refuse_web_pages(self, call: Call) -> None:
        """With no auth, any page that the operator opens could otherwise drive the server."""
        host, origin = call.header(b"host") or "localhost", call.header(b"origin")
        if self._checks_host and not self._is_own_host(host):
            raise DeniedError(
                f"Auth is off, so the server answers only as localhost, not as {shown(host)}. "
                "Behind a proxy, start it with --auth, or with --allow-host for that name."
            )
        if origin is not None and origin.lower().partition("://")[2] != host.lower():
            raise DeniedError(f"Auth is off, so a page from {shown(origin)} may not call the server.")

    def _names_this_machine(self, host: str) -> bool:
        with suppress(ValueError):
            name = urlsplit(f"//{host}").hostname or ""
            return is_loopback(name) or name in self._node.settings.allowed_hosts
        return False
