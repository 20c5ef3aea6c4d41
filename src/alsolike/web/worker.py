"""The process that answers requests."""

import asyncio
import gc
import logging
import os
import resource
import socket
import sys
from contextlib import suppress

import uvicorn
import uvloop

from alsolike.errors import AlsolikeError, StoreError
from alsolike.service.children import become_child
from alsolike.service.node import Node
from alsolike.service.settings import ServerSettings
from alsolike.web.front import Front
from alsolike.web.protocol import HttpProtocol

_SECONDS_BETWEEN_LOOKS, _SECONDS_AFTER_FAULT, _SECONDS_TO_DRAIN = 0.05, 5, 10

log = logging.getLogger("alsolike")


class _Server(uvicorn.Server):
    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        print("ready", flush=True)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        await super().shutdown(sockets)
        os._exit(0)  # no thread has anything to finish: what was acknowledged is on disk


async def _follow(node: Node) -> None:
    while True:
        try:
            node.models.follow()
        except StoreError:
            pass  # requests say so
        except Exception:
            log.exception("Keeping the models up to date met a fault in alsolike.")
            await asyncio.sleep(_SECONDS_AFTER_FAULT)
        await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)


async def _work(settings: ServerSettings, descriptors: list[int]) -> None:
    node = Node(settings)
    config = uvicorn.Config(
        Front(node),
        interface="asgi3",
        http=HttpProtocol,
        ws="none",
        lifespan="off",
        log_config=None,
        log_level="error",
        access_log=False,  # it would hold access keys and users' ids
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=_SECONDS_TO_DRAIN,
        ssl_certfile=settings.tls_certificate,
        ssl_keyfile=settings.tls_key,
    )
    if loading := node.models.follow():
        await asyncio.wait(loading)
    gc.freeze()
    gc.set_threshold(20_000)  # a request leaves hardly any cycles
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(_follow(node))
        await _Server(config).serve([socket.socket(fileno=descriptor) for descriptor in descriptors])


def main() -> None:
    settings, descriptors = become_child(tuple[ServerSettings, list[int]])
    sys.setswitchinterval(0.001)  # a thread that loads a model must not keep requests waiting
    with suppress(ValueError, OSError):  # each connection takes a descriptor
        resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    try:
        uvloop.run(_work(settings, descriptors))
    except AlsolikeError as error:
        log.error("%s", error)
        sys.exit(1)


if __name__ == "__main__":
    main()
