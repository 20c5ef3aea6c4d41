"""The process that imports and trains for `serve EVENTS`."""

import logging
import sys
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from alsolike.cli import display
from alsolike.cli.first_engine import FirstEngine
from alsolike.config.parse import Document, open_config, parse_config
from alsolike.config.spelling import folded
from alsolike.config.values import now_millis
from alsolike.data.event_table import read_event_table, read_item_table
from alsolike.data.events import ReadOptions
from alsolike.data.item_states import CHANGE_NAMES
from alsolike.errors import AlsolikeError, ConfigError, shown
from alsolike.model.setup import Setup
from alsolike.progress import Progress, showing
from alsolike.service import engines
from alsolike.service.children import become_child
from alsolike.service.engines import Engine
from alsolike.service.home import Home
from alsolike.service.importing import Destination, Imported, Importer
from alsolike.service.training import train_engine
from alsolike.store.store import Store

ENGINE_ID = "default"
# All of the file counts, as it does for `train`. Otherwise one live event would push an old file out of the window.
_DEFAULTS = {"engineId": ENGINE_ID, "retrainEvery": "10 minutes", "trainingWindow": "36500 days"}


def _make(home: Home, store: Store, first: FirstEngine, progress: Progress) -> tuple[str, str]:
    engine, is_stale, user = _import(store, first, progress)
    if is_stale or "current" not in store.models.of_engine(engine.number):
        _train(home, store, engine, progress)
    return engine.id, user


def _import(store: Store, first: FirstEngine, progress: Progress) -> tuple[Engine, bool, str]:
    """Returns the engine, whether its config or its events have changed, and one of its users."""
    document = _given_config(first) or _earlier_config(store, first)
    setup = Setup(document, first.primary, first.scoring, first.min_events)
    indicators = setup.provisional.algorithm.indicators
    names = [event for each in indicators for event in each.events] if setup.provisional.style == "harness" else None
    options = ReadOptions(first.columns, first.time_format, indicators[0].name)
    of_items, of_events = Imported(), Imported()
    items = read_item_table(first.items, options, of_items.read, progress) if first.items else None
    events = read_event_table(first.events, options, names, of_events.read, progress)

    named = events.select("name", "entity").filter(~pl.col("name").is_in(CHANGE_NAMES))
    if document is None:
        counts = dict(named["name"].value_counts().sort("count", "name", descending=[True, False]).iter_rows())
        document = {
            "algorithm": {"indicators": [{"name": each.name} for each in setup.settle(counts, []).algorithm.indicators]}
        }
    engine, is_changed = _put_engine(store, _with_options(document, first))
    destination = Destination.of(store, engine)
    if items:
        Importer(store, destination, of_items, progress, only_once=True).load_items(items)
        display.say(f"{first.items}: {of_items.in_words()}")
    Importer(store, destination, of_events, progress, only_once=True).load(events)
    display.say(f"{first.events}: {of_events.in_words()}")
    return engine, is_changed or of_items.stored + of_events.stored > 0, "".join(named["entity"].head(1))


def _earlier_config(store: Store, first: FirstEngine) -> dict[str, Any] | None:
    """It may have been changed through the API, so it stays, with the primary event that is asked for."""
    if not (engine := engines.all_engines(store).get(ENGINE_ID)):
        return None
    algorithm = engine.document.get("algorithm", {})
    if engine.algorithm and first.primary in (None, engine.algorithm.indicators[0].name):
        return engine.document
    if not engine.algorithm or "indicators" not in algorithm:
        raise ConfigError(f"The engine {ENGINE_ID!r} has a config of its own. Leave out --primary, or give --config.")
    indicators = sorted(
        algorithm["indicators"],
        key=lambda each: first.primary != (each.get("name") if isinstance(each, dict) else each),
    )
    return engine.document | {"algorithm": algorithm | {"indicators": indicators}}


def _given_config(first: FirstEngine) -> dict[str, Any] | None:
    if not first.config:
        return None
    if first.primary or first.scoring or first.min_events is not None:
        raise ConfigError("With --config, the primary event, the scoring and minEventsPerUser belong in that file.")
    document = open_config(Path(first.config))
    if not isinstance(document.content, dict):
        raise ConfigError(f"{document.name} is not valid: expected an object, got {shown(document.content)}.")
    return document.content


def _with_options(document: dict[str, Any], first: FirstEngine) -> dict[str, Any]:
    has = {folded(key) for key in document}
    document = {key: value for key, value in _DEFAULTS.items() if folded(key) not in has} | document
    if first.retrain_every:
        document["retrainEvery"] = None if first.retrain_every == "never" else first.retrain_every
    given = {"scoring": first.scoring, "minEventsPerUser": first.min_events}
    if given := {key: value for key, value in given.items() if value is not None}:
        document["algorithm"] = document.get("algorithm", {}) | given
    return document


def _put_engine(store: Store, content: dict[str, Any]) -> tuple[Engine, bool]:
    """The engine, and whether its config is new."""
    document = Document(content, "The config")
    engine_id = str(parse_config(document, []).engine_id)
    existing = engines.all_engines(store).get(engine_id)
    if existing is None:
        engines.create_engine(store, document)
    elif existing.document != content:
        engines.update_engine(store, engine_id, document)
    return engines.find_engine(store, engine_id), existing is None or existing.document != content


def _train(home: Home, store: Store, engine: Engine, progress: Progress) -> None:
    store.engines.note_training(engine.number, now_millis())
    model, report = train_engine(home, store, engine, None, progress)
    store.models.promote(model)
    display.print_report(report)


def main() -> None:
    data, first = become_child(tuple[str, FirstEngine])
    logging.getLogger("alsolike").setLevel(logging.ERROR)  # the report has the warnings
    answer, sys.stdout = sys.stdout, sys.stderr
    outcome: tuple[str, str] | str
    try:
        with Home(data).open_store(create=True) as store, showing(True) as progress:
            outcome = _make(Home(data), store, first, progress)
    except AlsolikeError as error:
        outcome = str(error)
    except MemoryError:
        outcome = "out of memory. Use fewer events, or a machine with more memory."
    answer.buffer.write(msgspec.json.encode(outcome))


if __name__ == "__main__":
    main()
