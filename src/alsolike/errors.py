"""Faults in what a user gave us. Each message names the place, the cause and the fix."""

from collections.abc import Iterable
from difflib import get_close_matches


class AlsolikeError(Exception):
    """Base of every error whose message is meant for the user as it stands."""


class ConfigError(AlsolikeError):
    """An engine config or a training option is not valid."""


class DataError(AlsolikeError):
    """A file or table cannot be read, used or written."""


class ModelError(AlsolikeError):
    """A model directory cannot be opened or written."""


class QueryError(AlsolikeError):
    """A query is not valid."""


class NotFoundError(AlsolikeError):
    """A server has no such engine, app, user or event."""


class UnknownCallerError(AlsolikeError):
    """A request has no valid token or key."""


class DeniedError(AlsolikeError):
    """The caller may not do that."""


class UnsupportedError(AlsolikeError):
    """The older system did not do this either."""


class TooLargeError(AlsolikeError):
    """A request's body is over its limit."""


class BusyError(AlsolikeError):
    """Too much work is waiting already."""


class StoreError(AlsolikeError):
    """A server's data cannot be opened, read or written."""


class DiskFullError(StoreError):
    """There is no room for a write."""


class ServerError(AlsolikeError):
    """A server cannot start or be reached, or it refused what a command asked."""


def shown(value: object, width: int = 60) -> str:
    """Quote a user's value for a message: on one line, control characters escaped, cut to `width`."""
    text = repr(value)
    return text if len(text) <= width else text[: width - 3] + "..."


def listed(names: Iterable[object], most: int = 12) -> str:
    """Quote the first few of `names`."""
    quoted = [shown(name) for name in names]
    return ", ".join(quoted[:most]) + (f" and {len(quoted) - most:,} more" if len(quoted) > most else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def did_you_mean(name: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    """A sentence naming the nearest of `known`, with a space before it, or nothing."""
    by_lower_case = {other.lower(): other for other in known}
    nearest = get_close_matches(name[:100].lower(), by_lower_case, n=1, cutoff=cutoff)
    return f" Did you mean {shown(by_lower_case[nearest[0]])}?" if nearest else ""


def reason_of(error: BaseException) -> str:
    """The gist of a library's error, without its advice to programmers."""
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
