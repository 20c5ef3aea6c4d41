"""What `$set`, `$unset` and `$delete` do to an entity."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec

CHANGE_NAMES = ("$set", "$unset", "$delete")


def harness_takes(change: str, entity_type: str) -> bool:
    return entity_type == "item" or (entity_type == "user" and change != "$set")


def decode_properties(text: str | None) -> dict[str, Any]:
    return (msgspec.json.decode(text) if text else None) or {}


def encode_properties(properties: dict[str, Any] | None) -> str | None:
    return msgspec.json.encode(properties).decode() if properties else None


@dataclass
class Fold:
    """The sum of an entity's changes, which are applied oldest first."""

    exists: bool | None = None  # None until a `$set` or a `$delete`
    properties: dict[str, Any] = field(default_factory=dict)
    removed: set[str] = field(default_factory=set)  # every key that was ever unset
    cleared: bool = False  # there was a `$delete`

    def apply(self, event: str, properties: str | None) -> None:
        sent = decode_properties(properties)
        if event == "$delete":
            self.exists, self.properties, self.cleared = False, {}, True
        elif event == "$set":
            self.exists = True
            self.properties |= sent
        else:
            self.removed.update(sent)
            for key in sent:
                self.properties.pop(key, None)


class ItemState(NamedTuple):
    item: str
    exists: bool | None
    properties: str | None  # a JSON object

    def decoded(self) -> dict[str, Any]:
        return decode_properties(self.properties)
