"""What an event sent to an engine does, by Harness's rules. An app stores its events as they are."""

from alsolike.data.event_json import Event
from alsolike.data.item_states import harness_takes
from alsolike.errors import UnsupportedError, shown
from alsolike.service.recording import Erasure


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
