"""Faults as replies, in the shape that each family of routes has."""

import logging
import re
import time
from functools import lru_cache
from typing import NamedTuple

import msgspec

from alsolike import errors

JSON, TEXT = "application/json", "text/plain; charset=utf-8"

_STATUSES = {
    errors.UnknownCallerError: 401,
    errors.DeniedError: 403,
    errors.NotFoundError: 404,
    errors.TooLargeError: 413,
    errors.BusyError: 429,
    errors.UnsupportedError: 501,
    errors.ModelError: 503,
    errors.StoreError: 503,
    errors.DiskFullError: 507,
}
_PIO_EVENT_PATHS = re.compile(r"/(events|batch|stats|plugins|webhooks)\b")

log = logging.getLogger("alsolike")


class Reply(NamedTuple):
    status: int
    body: bytes
    media_type: str = JSON


def status_of(fault: errors.AlsolikeError) -> int:
    return _STATUSES.get(type(fault), 400)


def refusal(path: str, status: int, reason: str) -> Reply:
    if path.startswith("/queries.json"):
        return Reply(status, reason.encode(errors="replace"), TEXT)
    return Reply(status, msgspec.json.encode({"message" if _PIO_EVENT_PATHS.match(path) else "comment": reason}))


@lru_cache(maxsize=8)
def _log_once(reason: str, _minute: int) -> None:
    """A full disk refuses every write, and the log is probably on the same disk."""
    log.error("%s", reason)


def reply_to(fault: Exception, path: str) -> Reply:
    if not isinstance(fault, errors.AlsolikeError):
        log.error("A request met a fault in alsolike.", exc_info=fault)
        return refusal(path, 500, "A fault in alsolike stopped the request. The server's log has more.")
    if isinstance(fault, errors.StoreError):
        _log_once(str(fault), int(time.monotonic()) // 60)
    return refusal(path, status_of(fault), str(fault))
