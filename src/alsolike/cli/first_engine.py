"""The engine that `serve EVENTS` makes. A process of its own does that, so that the server stays small."""

import logging
import subprocess
import sys
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from alsolike.cli import display
from alsolike.config.parse import Document, open_config, parse_config
from alsolike.config.spelling import folded
from alsolike.config.values import as_path, now_millis
from alsolike.errors import AlsolikeError, ConfigError, ServerError, shown
from alsolike.progress import Progress, showing
from alsolike.service import engines
from alsolike.service.children import become_child, end_child, how_it_ended, start_child
from alsolike.service.engines import Engine
from alsolike.service.home import Home
from alsolike.store.store import Store

ENGINE_ID = "default"
# All of the file counts, as it does for `train`. Otherwise one live event would push an old file out of the window.
_DEFAULTS = {"engineId": ENGINE_ID, "retrainEvery": "10 minutes", "trainingWindow": "36500 days"}


class FirstEngine(NamedTuple):
    events: str | None = None
    primary: str | None = None
    items: str | None = None
    config: str | None = None
    scoring: str | None = None
    min_events: int | None = None
    columns: str | None = None
    time_format: str | None = None
    retrain_every: str | None = None


def path_text(path: Path | None) -> str | None:
    return None if path is None else str(as_path(path))


def make_in_child(data: str, first: FirstEngine) -> tuple[str, str]:
    """Returns the engine's id, and a user to try it with."""
    child = start_child(__name__, (data, first), stdout=subprocess.PIPE)
    try:
        assert child.stdout
        said = child.stdout.read()
        child.wait()
    finally:
        status = end_child(child)
    if not said:
        raise ServerError(f"The process that reads and trains {how_it_ended(status)}.")
    outcome = msgspec.json.decode(said, type=tuple[str, str] | str)
    if isinstance(outcome, str):
        raise ServerError(outcome)
    return outcome


def _make(home: Home, store: Store, first: FirstEngine, progress: Progress) -> tuple[str, str]:
    from alsolike.data.event_table import read_event_table, read_item_table
    from alsolike.data.events import ReadOptions
    from alsolike.data.item_states import CHANGE_NAMES
    from alsolike.model.setup import Setup
    from alsolike.service.importing import Destination, Imported, Importer

    document, existing = _given_config(first), engines.all_engines(store).get(ENGINE_ID)
    if (
        document is None
        and existing
        and (existing.algorithm and first.primary in (None, existing.algorithm.indicators[0].name))
    ):
        document = existing.document  # it may have been changed through the API
    setup = Setup(document, first.primary, first.scoring, first.min_events)
    algorithm, is_harness = setup.provisional.algorithm, setup.provisional.style == "harness"
    options, of_events, of_items = (
        ReadOptions(first.columns, first.time_format, algorithm.indicators[0].name),
        Imported(),
        Imported(),
    )
    items = read_item_table(first.items, options, of_items.read, progress) if first.items else None
    indicator_events = [event for each in algorithm.indicators for event in each.events] if is_harness else None
    events = read_event_table(first.events, options, indicator_events, of_events.read, progress)

    named = events.filter(~events["name"].is_in(CHANGE_NAMES)).select("name", "entity")
    counts = dict(named["name"].value_counts().sort("count", "name", descending=[True, False]).iter_rows())
    if document is None or not existing:
        indicators = [indicator.name for indicator in setup.settle(counts, []).algorithm.indicators]
        document = document or {"algorithm": {"indicators": [{"name": name} for name in indicators]}}
    engine, is_changed = _put_engine(store, _with_options(document, first))

    for table, imported, path in ((items, of_items, first.items), (events, of_events, first.events)):
        if table is not None:
            Importer(store, Destination.of(store, engine), imported, progress).load(table, only_once=True)
            display.say(f"{path}: {imported.in_words()}")
    user = "".join(named["entity"].head(1))
    del events, items, named, table
    if is_changed or of_events.stored or of_items.stored or "current" not in store.models.of_engine(engine.number):
        _train(home, store, engine, progress)
    return engine.id, user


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
        document["retrainEvery"] = first.retrain_every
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
    from alsolike.service.training import train_engine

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
