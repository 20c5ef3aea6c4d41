"""What an event sent to an engine does, by Harness's rules; and an event imported into an app."""

from alsolike.data.event_json import Event, to_lines
from alsolike.data.item_states import harness_takes
from alsolike.errors import UnsupportedError, shown
from alsolike.service.recording import Erasure

_ERASES = '{"eraseEvents":true}'


def erasure_line(user: str, now: int) -> bytes:
    """For a mirror. To PredictionIO, a `$delete` without this mark leaves the user's events."""
    return to_lines([Event("$delete", "user", user, None, None, now, None, _ERASES)])


def effect_on_app(change: Event) -> Event | Erasure:
    is_erasure = (change.name, change.entity_type, change.properties) == ("$delete", "user", _ERASES)
    return Erasure(change.entity, any_type=False) if is_erasure else change


def effect_of_change(change: Event) -> Event | Erasure | None:
    """None if it is ignored."""
    if not harness_takes(change.name, change.entity_type):
        raise UnsupportedError(
            f"{change.name} is not supported for the entityType {shown(change.entity_type)}. "
            "Only items have properties."
        )
    if change.entity_type == "item":
        return change
    return Erasure(change.entity, any_type=True) if change.name == "$delete" else None
