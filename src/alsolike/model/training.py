"""Training: from events, items and a config to a model and its report."""

import os
from collections.abc import Mapping
from datetime import datetime

import numpy as np

from alsolike.algorithms.cco.classic import LinkIndex
from alsolike.algorithms.cco.fit import Fit, fit_links
from alsolike.config.engine import Algorithm
from alsolike.config.parse import ConfigSource
from alsolike.config.values import EPOCH, MILLISECOND
from alsolike.data.events import EventLog
from alsolike.data.grouping import group_by_user
from alsolike.data.ids import UNKNOWN, Texts
from alsolike.data.items import settle_items
from alsolike.data.reading.columns import ColumnNames
from alsolike.data.reading.sources import Source
from alsolike.model import findings
from alsolike.model.carried_links import CarriedLinks
from alsolike.model.cataloguing import make_catalogue
from alsolike.model.eligibility import Conditions
from alsolike.model.explanation import rule_notes
from alsolike.model.inputs import Inputs
from alsolike.model.layout import from_arrays, to_arrays
from alsolike.model.learning import choose_scoring
from alsolike.model.model import Model, load, log
from alsolike.model.parts import Parts
from alsolike.model.report import IndicatorReport, TrainingReport
from alsolike.model.setup import Setup
from alsolike.model.shelf import Shelf
from alsolike.progress import Progress, showing


def train(
    events: Source,
    primary: str | None = None,
    *,
    items: Source = None,
    config: ConfigSource | None = None,
    scoring: str | None = None,
    min_events: int | None = None,
    columns: ColumnNames | None = None,
    time_format: str | None = None,
    previous: str | os.PathLike[str] | None = None,
    progress: Progress | bool | None = None,
) -> Model:
    """Learn which events predict the `primary` one. Warnings are logged, and kept in the model's `report`.

    Args:
        events: a file, a folder, or a polars, pandas or Arrow table.
        primary: the event to predict. Needed if there are several names and no config.
        items: a file or table of item properties.
        config: a Harness or PredictionIO engine config, as a path, JSON text or a dict.
        scoring: replaces the config's `scoring`.
        min_events: replaces the config's `minEventsPerUser`.
        columns: the columns to use where their names are unusual, such as `{"user": "buyer"}`.
        time_format: how to read times: "day-first", "month-first", "seconds", "milliseconds", "spreadsheet"
            or a pattern.
        previous: the saved model whose links stay in use under a PredictionIO config with `recsModel: backfill`.
        progress: None draws a bar on a terminal, True also writes lines to a log, and False is silent.
    """
    setup = Setup(config, primary, scoring, min_events)
    with showing(progress) as shown_progress:
        inputs = Inputs.read(events, items, setup, columns, time_format, shown_progress)
        parts, report = train_on(inputs, previous, shown_progress)
    for warning in [*inputs.left_out(), *report.warnings]:
        log.warning(warning)
    return Model(parts, report)


def train_on(
    inputs: Inputs, previous: str | os.PathLike[str] | None, progress: Progress
) -> tuple[Parts, TrainingReport]:
    counts, warnings = inputs.log.counts(), list[str]()
    settings = inputs.setup.settle(counts, warnings)
    keeps_links = settings.style == "pio" and settings.algorithm.recs_model == "backfill"
    earlier = load(previous).parts if previous and keeps_links else None
    if keeps_links and not earlier:
        warnings.append("recsModel is 'backfill' and there is no earlier model, so there are no links to keep.")
    parts, fit, reason = fit_parts(inputs, settings.algorithm, earlier, warnings, progress)

    indicators = _indicator_reports(parts, fit, counts)
    warnings += [*inputs.warnings(), *findings.about_event_names(counts, parts.algorithm)]
    if parts.algorithm.recs_model != "backfill":
        warnings += findings.about_links(indicators, counts)
    warnings += [
        *findings.about_ids(parts),
        *rule_notes(parts, Shelf(parts.catalogue), Conditions(parts.algorithm.rules, None, 0)),
    ]
    return parts, TrainingReport(
        inputs.events_read,
        inputs.items_read,
        len(inputs.log.item_changes),
        *_time_span(inputs.log),
        len(parts.histories.users),
        fit.training_users,
        len(parts.catalogue) - len(parts.catalogue.deleted),
        "learned" if parts.learned else "classic",
        reason,
        indicators,
        warnings,
    )


def fit_parts(
    inputs: Inputs, algorithm: Algorithm, earlier: Parts | None, warnings: list[str], progress: Progress
) -> tuple[Parts, Fit, str]:
    """The model's parts, its classic links, and the reason for its scoring."""
    progress.step("Ranking items")
    event_log, time_format = inputs.log, inputs.options.time_format
    carried = CarriedLinks(earlier, algorithm) if algorithm.recs_model == "backfill" else None
    facts = settle_items(inputs.items, event_log.item_changes, algorithm.date_names, time_format, warnings)
    catalogue = make_catalogue(event_log, facts, algorithm, [carried.items] if carried else [], inputs.now, warnings)

    progress.step("Grouping events by user")
    histories, user_hashes, targets = group_by_user(event_log, algorithm.histories, carried.terms if carried else None)
    found = catalogue.ids.find_each(Texts.of(targets))
    term_items = np.where(found == UNKNOWN, len(catalogue), found).astype(np.uint32)
    warnings += findings.about_items(catalogue, facts, term_items[: histories.terms.starts[1]])

    if carried:
        fit = carried.renumbered(catalogue, histories.terms)
    else:
        fit = fit_links(histories, user_hashes, term_items, len(catalogue), algorithm, progress)
    progress.step("Indexing links")
    parts = Parts(algorithm, catalogue, histories, term_items, LinkIndex.of(fit.links, histories.terms))
    parts, reason = choose_scoring(parts, user_hashes, event_log.undated is not None, warnings, progress)
    return from_arrays(algorithm, to_arrays(parts)), fit, reason  # checked and read-only, as if it were loaded


def _indicator_reports(parts: Parts, fit: Fit, counts: Mapping[str, int]) -> list[IndicatorReport]:
    return [
        IndicatorReport(
            indicator.name,
            events=sum(counts.get(event, 0) for event in indicator.events),
            targets=len(parts.histories.terms.of_kind(kind)),
            sampled_out=fit.sampled_out[kind],
            links=len(fit.links[kind].llr),
            linked_items=int(np.count_nonzero(np.diff(fit.links[kind].targets.offsets))),
        )
        for kind, indicator in enumerate(parts.algorithm.indicators)
    ]


def _time_span(event_log: EventLog) -> tuple[datetime | None, datetime | None]:
    if event_log.times is None:
        return None, None
    return EPOCH + int(event_log.times.min()) * MILLISECOND, EPOCH + int(event_log.times.max()) * MILLISECOND
