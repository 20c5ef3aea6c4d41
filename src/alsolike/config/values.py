"""Single values that users may write in several ways: durations, instants, paths and ids."""

import os
import re
import time
from datetime import UTC, date, datetime, timedelta
from numbers import Integral, Real
from pathlib import Path
from typing import Any
from uuid import UUID

from alsolike.errors import shown

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MILLISECOND = timedelta(milliseconds=1)
EXACT_FLOATS = 2**53  # from here on, a float cannot hold every whole number

_LONGEST_MILLIS = 10**15
_DURATION = re.compile(r"(\d{1,24}\.?\d{0,24}|\.\d{1,24})(\D*)")
_UNITS = {
    "d day": 86_400_000,
    "h hour": 3_600_000,
    "min minute": 60_000,
    "s sec second": 1000,
    "ms milli millisecond": 1,
    "\N{GREEK SMALL LETTER MU}s micro microsecond": 1e-3,
    "ns nano nanosecond": 1e-6,
}
_MILLIS_PER_UNIT = {"": 1000} | {
    spelling: millis
    for words, millis in _UNITS.items()
    for spelling in (*words.split(), *(f"{word}s" for word in words.split()[1:]))
}


def duration_millis(value: object) -> int:
    """A duration such as "365 days" or "1.5h", in whole milliseconds from 1 up. A bare number is seconds."""
    match = _DURATION.fullmatch("".join(str(value).split()).casefold())
    if not match or match[2] not in _MILLIS_PER_UNIT:
        raise ValueError(
            f"{shown(value)} is not a duration. Write a number and a unit (days, hours, minutes, seconds), "
            "such as '90 days'"
        )
    millis = float(match[1]) * _MILLIS_PER_UNIT[match[2]]
    if not 0 < millis <= _LONGEST_MILLIS:
        raise ValueError(f"{shown(value)} is out of range. A duration is above zero and under 30,000 years")
    return max(1, round(millis))


def duration_with_unit(value: object) -> int:
    """For what deletes data: "365" was hardly meant as seconds."""
    if re.fullmatch(r"[\d.\s]+", str(value)):
        raise ValueError(f"{shown(value)} has no unit. Write it like '365 days'")
    return duration_millis(value)


def instant_millis(value: object) -> int:
    """An ISO 8601 text, date or datetime, in milliseconds since 1970. One without a zone is in UTC."""
    try:
        moment = datetime.fromisoformat(value.isoformat() if isinstance(value, date) else str(value).strip())
    except ValueError:
        raise ValueError(f"{shown(value)} is not a date. Write it like '2026-03-01T09:00:00Z'") from None
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - EPOCH) // MILLISECOND


def now_millis() -> int:
    return time.time_ns() // 1_000_000


def instant_text(millis: int) -> str:
    """Such as 2026-03-01T09:00:00.000Z."""
    return (EPOCH + millis * MILLISECOND).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def as_path(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111 - Path.expanduser raises if there is no such user


def plain(value: Any) -> Any:
    """A numpy scalar as the Python value that it stands for, and anything else as it is."""
    return value.item() if getattr(value, "shape", None) == () else value


def id_text(value: object) -> str:
    """An id or a tag as text: 7 and 7.0 are "7", and True is "true"."""
    if isinstance(value, str | UUID):
        return str(value)
    value = plain(value)
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, Integral):
        return str(int(value))
    if isinstance(value, Real):
        return str(int(float(value)) if float(value).is_integer() else float(value))
    raise ValueError(f"expected text or a number, got {shown(value)}")


def id_texts(values: object) -> tuple[str, ...]:
    """The distinct ids of any collection, in the order given."""
    if isinstance(values, str | bytes | dict) or not hasattr(values, "__iter__"):
        raise ValueError(f"expected a list, got {shown(values)}")
    return tuple(dict.fromkeys(map(id_text, values)))
