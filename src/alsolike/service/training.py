"""Training an engine from the store."""

from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path
from uuid import uuid4

import polars as pl

from alsolike.config.engine import Algorithm
from alsolike.config.values import now_millis
from alsolike.data.events import EventLog, ReadOptions, read_events
from alsolike.data.items import ItemTable
from alsolike.data.reading.pieces import Intake
from alsolike.data.reading.sources import Streamed
from alsolike.errors import DataError
from alsolike.model import directory, findings
from alsolike.model.inputs import Inputs
from alsolike.model.live import LiveModel, without_users
from alsolike.model.report import TrainingReport
from alsolike.model.setup import Setup
from alsolike.model.training import train_on
from alsolike.progress import Progress
from alsolike.service.engines import Engine, model_folder
from alsolike.service.home import MODELS, Home
from alsolike.store.events import Span, View
from alsolike.store.models import ModelRow
from alsolike.store.store import Store

_YEAR = 365 * 86_400_000
_EVENTS_AT_ONCE = 1 << 18


def train_engine(
    home: Home, store: Store, engine: Engine, job: str | None, progress: Progress
) -> tuple[ModelRow, TrainingReport]:
    """Save a new model, which does not serve yet."""
    assert engine.algorithm
    now, setup = now_millis(), Setup(engine.document, None, None, None)
    with store.reading():
        item_revision, states = store.revisions().items, store.changes.states(engine.dataset)
    intake = Intake()
    log = _read_log(store, engine.view(now), engine.algorithm, setup, intake, progress)
    log = _within_window(log, engine.settings.training_window or (None if engine.settings.ttl else _YEAR), now, intake)
    rows = [
        ("$set" if state.exists else "$delete", state.item, state.properties, 0)
        for state in states
        if state.exists is not None
    ]
    log = replace(log, item_changes=pl.DataFrame(rows, log.item_changes.schema, orient="row"))

    current = store.models.of_engine(engine.number).get("current")
    inputs = Inputs(setup, ReadOptions(), log, ItemTable(), intake, None, now)
    parts, report = train_on(inputs, current and home.path / current.path, progress)
    parts = without_users(parts)

    progress.step("Saving the model")
    model_id = uuid4().hex
    model = ModelRow(model_id, engine.number, "new", str(_place(engine, model_id)), item_revision, now, job)
    store.models.add(model, engine.report_of(report))  # first, so that a kill leaves no stray folder
    directory.save(parts, home.path / model.path)
    LiveModel(directory.open_parts(home.path / model.path), engine.algorithm).warm_up()  # so that no worker compiles
    return model, report


def _place(engine: Engine, model_id: str) -> Path:
    folder = model_folder(engine.settings)
    return folder / f"alsolike-model-{model_id}" if folder else Path(MODELS, model_id)


def _read_log(
    store: Store, view: View, algorithm: Algorithm, setup: Setup, intake: Intake, progress: Progress
) -> EventLog:
    """Only the events that the config uses: clients may send any number of other names."""
    others: list[Counter[str]] = []

    def fetch(span: Span) -> pl.DataFrame:
        table = store.events.table(view, span)
        is_used = table["name"].is_in(algorithm.events)
        if not is_used.all():
            others.append(Counter(dict(table["name"].filter(~is_used).value_counts().iter_rows())))
            table = table.filter(is_used)
        return table.select(user="entity", event="name", item="target", time=pl.col("time").cast(pl.Datetime("ms")))

    spans = list(store.events.spans(view.dataset, _EVENTS_AT_ONCE))
    source, log = Streamed([partial(fetch, span) for span in spans], len(spans)), None
    try:
        log = read_events(source, ReadOptions(), intake, progress)
    except DataError:
        if intake.rows:
            raise
    if unused := sum(others, Counter[str]()):  # so that a missing primary event is told of them too
        setup.settle(dict((unused + Counter(log.counts() if log else ())).most_common()), [])
    if log is None:
        raise DataError("Cannot train: the engine has no events of users. Post or import some first.")
    intake.warnings += findings.about_unused_events(unused, algorithm)
    return log


def _within_window(log: EventLog, window: int | None, now: int, intake: Intake) -> EventLog:
    """The window ends with the newest event that is not in the future, so a quiet spell empties no model."""
    assert log.times is not None
    if window is None or log.times.min() > min(now, int(log.times.max())) - window:
        return log
    is_recent = log.times > log.times[log.times <= now].max() - window
    if older := len(is_recent) - int(is_recent.sum()):
        intake.warn(
            f"Training reads {window / 86_400_000:,g} days of events, so {older:,} older ones were left out. "
            "They are still stored; set trainingWindow to read more."
        )
    return log.only(is_recent) if older else log
