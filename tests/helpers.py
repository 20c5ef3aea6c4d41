import json

import numpy as np

from alsolike.data.event_json import Event
from alsolike.data.events import ReadOptions, read_events
from alsolike.data.item_states import encode_properties
from alsolike.data.reading.pieces import Intake
from alsolike.kernels.sparse import Rows
from alsolike.model.layout import to_arrays
from alsolike.progress import Progress


def ids(results):
    return [result.item for result in results]


def scored(results):
    return [(result.item, result.score) for result in results]


def rule(name, values, bias):
    return {"name": name, "values": values, "bias": bias}


def algorithm(indicators=("buy",), **settings):
    return {"algorithm": {"indicators": list(indicators), **settings}}


def rows_of(lists):
    offsets = np.cumsum([0, *map(len, lists)], dtype=np.int64)
    return Rows(offsets, np.array([value for row in lists for value in row], np.uint32))


def lists_of(rows):
    return [rows.row(row).tolist() for row in range(rows.height)]


def contents(model):
    """Every byte of a model's arrays."""
    return {name: array.tobytes() for name, array in to_arrays(model.parts).items()}


def line(event, entity, target=None, time=None, **more):
    """An event as Harness takes it. A change is to an item unless `entityType` says otherwise."""
    fields = {"event": event, "entityType": "item" if event.startswith("$") else "user", "entityId": entity}
    if target:
        fields |= {"targetEntityType": "item", "targetEntityId": target}
    return fields | ({"eventTime": time} if time else {}) | more


def lines_of(table):
    return [line(row["event"], row["user"], row["item"]) for row in table.iter_rows(named=True)]


def named(user, item, time, name="buy", **more):
    return Event(name, "user", user, "item", item, time, **more)


def change(name, item, time, id=None, **properties):
    return Event(name, "item", item, None, None, time, id, encode_properties(properties))


def stored(store, dataset=1):
    """Every change, and then every named event."""
    entities = [entity for part in store.changes.entities(dataset, 100) for entity in part]
    changes = [each for entity in entities for each in store.changes.of_entity(dataset, *entity)]
    return changes + [each for span in store.events.spans(dataset, 100) for each in store.events.within(span, -(2**62))]


def write_lines(path, lines):
    path.write_text("".join(json.dumps(each) + "\n" for each in lines))
    return path


def read(source, **options):
    """The events as (user, item, event), with the time in milliseconds if there is one, and the intake."""
    intake = Intake()
    log = read_events(source, ReadOptions(**options), intake, Progress())
    actions = log.action_table[log.actions]
    times = [] if log.times is None else [log.times.tolist()]
    return list(zip(log.user_ids.decode(log.users), actions["item"], actions["event"], *times, strict=True)), intake
