"""Exports: lines that an import turns into the same events and properties."""

from collections.abc import Iterator

from alsolike.data.event_json import to_lines
from alsolike.store.events import View
from alsolike.store.store import Store

_EVENTS_AT_ONCE, _ENTITIES_AT_ONCE = 2000, 200


def export_lines(store: Store, view: View) -> Iterator[bytes]:
    """Each part is read by itself, so a slow reader holds nothing up."""
    for entities in store.changes.entities(view.dataset, _ENTITIES_AT_ONCE):
        yield to_lines([change for entity in entities for change in store.changes.of_entity(view.dataset, *entity)])
    for span in store.events.spans(view.dataset, _EVENTS_AT_ONCE):
        if events := store.events.within(span, view.after):
            yield to_lines(events)
