"""The process that answers requests. All workers listen on the same ports, and the kernel shares them out."""

import asyncio
import gc
import logging
import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

import uvloop
from granian.constants import HTTPModes, Interfaces, SSLProtocols
from granian.http import HTTP1Settings
from granian.server.embed.asyncio import Server

from alsolike.errors import AlsolikeError, StoreError
from alsolike.service.children import become_child
from alsolike.service.node import Node
from alsolike.service.settings import ServerSettings
from alsolike.web.front import Front

SECONDS_TO_DRAIN = 10

_SECONDS_BETWEEN_LOOKS = 0.05
_IDLE_MILLIS = 7 * 86_400_000  # Harness's client fails a call if the server has closed its connection


def _listener(front: Front, settings: ServerSettings, port: int) -> Server:
    return Server(
        front,
        settings.host,
        port,
        interface=Interfaces.ASGINL,
        http=HTTPModes.http1,
        websockets=False,
        backlog=2048,
        backpressure_timeout=10_000,
        http1_settings=HTTP1Settings(header_read_timeout=_IDLE_MILLIS, max_buffer_size=1 << 16),
        log_enabled=False,
        ssl_cert=Path(settings.tls_certificate) if settings.tls_certificate else None,
        ssl_key=Path(settings.tls_key) if settings.tls_key else None,
        ssl_protocol_min=SSLProtocols.tls12,
    )


async def _work(settings: ServerSettings) -> None:
    stopping, node = asyncio.Event(), Node(settings)
    front = Front(node)
    if loading := node.serving.follow():
        await asyncio.wait(loading)
    gc.freeze()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stopping.set)
    listeners = [_listener(front, settings, port) for port in settings.ports]
    serving = [asyncio.create_task(listener.serve()) for listener in listeners]
    await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
    print("ready", flush=True)

    while not stopping.is_set() and not any(task.done() for task in serving):
        with suppress(StoreError):  # requests say so
            node.serving.follow()
        await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)

    for listener in listeners:
        listener.stop()
    deadline = time.monotonic() + SECONDS_TO_DRAIN
    await asyncio.wait(serving, timeout=SECONDS_TO_DRAIN)
    while front.in_flight and time.monotonic() < deadline:
        await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
    await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)  # for the last replies to leave
    for task in serving:
        if task.done():
            task.result()
    os._exit(0)  # no thread has anything to finish: what was acknowledged is on disk


def main() -> None:
    settings = become_child(ServerSettings)
    sys.setswitchinterval(0.001)  # a thread that loads a model must not keep requests waiting
    try:
        uvloop.run(_work(settings))
    except AlsolikeError as error:
        logging.getLogger("alsolike").error("%s", error)
        sys.exit(1)


if __name__ == "__main__":
    main()
