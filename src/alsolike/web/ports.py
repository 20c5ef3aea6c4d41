"""The sockets that workers listen on."""

import socket
import sys
from contextlib import ExitStack

from msgspec.structs import replace

from alsolike.errors import ServerError, reason_of
from alsolike.service.settings import ServerSettings


def with_free_ports(settings: ServerSettings) -> ServerSettings:
    """Choose one for each port of 0, and refuse a port in use: `sockets_for_workers` could share it unnoticed."""
    with ExitStack() as held:
        sockets = [held.enter_context(_bound(settings.host, port, shared=False)) for port in settings.ports]
        port, *others = (each.getsockname()[1] for each in sockets)
    return replace(settings, port=port, pio_ports=(others[0], others[1]) if others else None)


def sockets_for_workers(settings: ServerSettings) -> list[list[socket.socket]]:
    """Linux deals connections out evenly among sockets on one port. Elsewhere, workers take turns at one."""
    if sys.platform == "linux":
        return [[_bound(settings.host, port, shared=True) for port in settings.ports] for _ in range(settings.workers)]
    return [[_bound(settings.host, port, shared=False) for port in settings.ports]] * settings.workers


def _bound(host: str, port: int, *, shared: bool) -> socket.socket:
    bound = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    try:
        bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, True)
        bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, shared)
        bound.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, True)  # idle connections stay, but dead ones must not
        bound.bind((host, port))
        if not shared:
            bound.listen()
    except OSError as fault:
        bound.close()
        raise ServerError(f"Cannot listen on {host}, port {port}: {reason_of(fault)}. Choose another port.") from None
    return bound
