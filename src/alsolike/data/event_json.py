"""One event, and the JSON that Harness and PredictionIO write it in."""

from codecs import BOM_UTF8
from contextlib import suppress
from typing import Any

import msgspec

from alsolike.config.lenient_json import MOST_DEPTH
from alsolike.config.values import id_text, instant_millis, instant_text
from alsolike.data.item_states import CHANGE_NAMES, encode_properties
from alsolike.errors import DataError, reason_of, shown

LONGEST_ID = 1000  # in characters; also of names and types
EARLIEST, LATEST = -62_135_596_800_000, 253_402_300_799_999  # the years 1 to 9999


# A user's events, newest first: their names, then their targets, then their times in decimal. Each ends in 0xFF.
PackedHistory = bytes


def events_in(history: PackedHistory) -> int:
    return history.count(0xFF) // 3


class Event(msgspec.Struct, gc=False):
    name: str
    entity_type: str
    entity: str
    target_type: str | None
    target: str | None
    time: int
    id: str | None = None
    properties: str | None = None  # a JSON object with members
    pr_id: str | None = None
    created: int | None = None

    @property
    def is_change(self) -> bool:
        return self.name in CHANGE_NAMES


class EventBody(msgspec.Struct, rename="camel", omit_defaults=True):
    """Something that a user did, or a `$set`, `$unset` or `$delete`."""

    event: str
    entity_type: str
    entity_id: str | int
    target_entity_type: str | None = None
    target_entity_id: str | int | None = None
    properties: dict[str, Any] | None = None
    event_time: str | None = None
    event_id: str | int | None = None
    pr_id: str | None = None


_BODY = msgspec.json.Decoder(EventBody)


def read_body(text: bytes | msgspec.Raw) -> EventBody:
    try:
        body = _BODY.decode(text.removeprefix(BOM_UTF8) or b"{}" if isinstance(text, bytes) else text)
    except msgspec.ValidationError as fault:
        raise _invalid(reason_of(fault).replace("`$.", "`")) from None
    except ValueError as fault:
        raise DataError(f"The event is not valid JSON in UTF-8: {reason_of(fault)}.") from None
    except RecursionError:
        raise _too_deep() from None
    if body.properties and is_too_deep(body.properties):
        raise _too_deep()
    return body


def event_of(body: EventBody, now: int) -> Event:
    """The checks that every route makes."""
    entity, target, event_id = (
        value if value is None or isinstance(value, str) else id_text(value)
        for value in (body.entity_id, body.target_entity_id, body.event_id)
    )
    if not (body.event and body.entity_type and entity):
        raise _invalid("event, entityType and entityId must not be empty")
    for text in (body.event, body.entity_type, entity, body.target_entity_type, target, event_id, body.pr_id):
        if text and len(text) > LONGEST_ID:
            raise _invalid(f"{shown(text)} is longer than the limit of {LONGEST_ID:,} characters")
    if body.event.startswith("$") and body.event not in CHANGE_NAMES:
        raise _invalid(f"{shown(body.event)} is reserved: only $set, $unset and $delete may start with $")
    time = now if body.event_time is None else read_instant(body.event_time, "The event is not valid: eventTime")
    properties = encode_properties(body.properties)
    return Event(
        body.event,
        body.entity_type,
        entity,
        body.target_entity_type,
        target,
        time,
        event_id or None,
        properties,
        body.pr_id,
    )


def read_instant(text: str, place: str) -> int:
    with suppress(ValueError, OverflowError):
        if EARLIEST <= (millis := instant_millis(text)) <= LATEST:
            return millis
    raise DataError(f"{place} is {shown(text)}, which is not a date. Write it like '2026-03-01T09:00:00Z'.")


def is_too_deep(value: object) -> bool:
    level = [value]
    for _ in range(MOST_DEPTH):
        members = (each.values() if isinstance(each, dict) else each for each in level if isinstance(each, dict | list))
        if not (level := [member for each in members for member in each]):
            return False
    return True


def to_json(event: Event) -> dict[str, Any]:
    """For msgspec to encode. Absent members are left out."""
    members = {
        "eventId": event.id,
        "event": event.name,
        "entityType": event.entity_type,
        "entityId": event.entity,
        "targetEntityType": event.target_type,
        "targetEntityId": event.target,
        "properties": msgspec.Raw(event.properties or "{}"),
        "eventTime": instant_text(event.time),
        "prId": event.pr_id,
        "creationTime": None if event.created is None else instant_text(event.created),
    }
    return {key: value for key, value in members.items() if value is not None}


def to_lines(events: list[Event]) -> bytes:
    return msgspec.json.Encoder().encode_lines(map(to_json, events))


def _invalid(cause: str) -> DataError:
    return DataError(f"The event is not valid: {cause}.")


def _too_deep() -> DataError:
    return _invalid(f"it is nested deeper than the limit of {MOST_DEPTH} levels")
