"""Evaluation: train on some of the events, and see how well the rest are found."""

from dataclasses import replace
from numbers import Integral

from msgspec.structs import replace as with_settings

from alsolike.config.engine import Algorithm, Ranking
from alsolike.config.parse import ConfigSource
from alsolike.config.values import EPOCH, MILLISECOND
from alsolike.data.events import read_events
from alsolike.data.reading.columns import ColumnNames
from alsolike.data.reading.pieces import Intake
from alsolike.data.reading.sources import Source
from alsolike.errors import ConfigError, shown
from alsolike.evaluation.measuring import Examiner, by_history, lead
from alsolike.evaluation.results import Evaluation, SplitReport
from alsolike.evaluation.splits import Split, given_split, split_events
from alsolike.model.inputs import Inputs
from alsolike.model.model import log
from alsolike.model.parts import Parts
from alsolike.model.setup import Setup
from alsolike.model.training import fit_parts, train_on
from alsolike.progress import Progress, showing

LARGEST_K = 1000

_USERS_TO_TRUST = 100


def evaluate(
    events: Source,
    primary: str | None = None,
    *,
    test: Source = None,
    k: int = 10,
    by_indicator: bool = True,
    items: Source = None,
    config: ConfigSource | None = None,
    scoring: str | None = None,
    min_events: int | None = None,
    columns: ColumnNames | None = None,
    time_format: str | None = None,
    progress: Progress | bool | None = None,
) -> Evaluation:
    """Measure the model that `train` makes, beside classic scoring and popularity. Warnings are logged.

    Args:
        test: a file or table of the events to find. Without one, they are held out of `events`.
        k: the length of each user's list.
        by_indicator: also train without each indicator in turn, to tell what it adds.

    The other arguments are those of `train`.
    """
    if not isinstance(k, Integral) or not 1 <= int(k) <= LARGEST_K:
        raise ConfigError(f"k is {shown(k)}. Set it to a whole number from 1 to {LARGEST_K:,}.")
    setup = Setup(config, primary, scoring, min_events)
    with showing(progress) as shown_progress:
        inputs = Inputs.read(events, items, setup, columns, time_format, shown_progress)
        warnings = inputs.left_out()
        split = _split(inputs, test, warnings, shown_progress)
        inputs = replace(inputs, log=split.training)
        evaluation = _measure(inputs, split, int(k), by_indicator, warnings, shown_progress)
    for warning in evaluation.warnings:
        log.warning(warning)
    return evaluation


def _split(inputs: Inputs, test: Source, warnings: list[str], progress: Progress) -> Split:
    algorithm = inputs.setup.settle(inputs.log.counts(), []).algorithm
    if test is None:
        progress.step("Splitting events")
        return split_events(inputs.log, algorithm, warnings)
    options, intake = inputs.options._replace(default_event=algorithm.indicators[0].name), Intake()
    test_log = read_events(test, options, intake, progress, "test events")
    warnings += [*intake.summary("test events"), *intake.warnings]
    return given_split(inputs.log, test_log, algorithm, warnings)


def _measure(
    inputs: Inputs, split: Split, k: int, by_indicator: bool, warnings: list[str], progress: Progress
) -> Evaluation:
    parts, report = train_on(inputs, None, progress)
    algorithm, warnings = with_settings(parts.algorithm, scoring=report.scoring), warnings + report.warnings
    examiner = Examiner(split, algorithm.indicators[0].events, k)
    lengths, unknown_items = examiner.history_lengths(parts), examiner.unknown_items(parts)
    measured = {report.scoring: examiner.measure(parts, progress)}
    if parts.learned:
        measured["classic"] = examiner.measure(replace(parts, learned=None), progress)
    del parts

    def trained(settings: Algorithm) -> Parts:
        return fit_parts(inputs, settings, None, [], progress)[0]

    measured["popularity"] = examiner.measure(trained(_popularity(algorithm)), progress)
    marks, added = {name: own for name, (own, _) in measured.items()}, {}
    for dropped in algorithm.indicators[1:] if by_indicator else ():
        if any(rule.name == dropped.name for rule in algorithm.rules):
            warnings.append(f"What {shown(dropped.name)} adds cannot be told, since a rule depends on it.")
            continue
        rest = tuple(indicator for indicator in algorithm.indicators if indicator is not dropped)
        without, _ = examiner.measure(trained(with_settings(algorithm, indicators=rest)), progress)
        added[dropped.name] = lead(marks[report.scoring], without)

    if len(examiner) < _USERS_TO_TRUST:
        warnings.append(f"There are too few test users for exact figures: {len(examiner)}. Go by the intervals.")
    if lengths.max() == 0:
        warnings.append("No test user has an event to train on. Check that both files use the same user ids.")
    if unknown_items == len(split.wanted):
        warnings.append("No item to be found is in the catalogue. Check that all events use the same item ids.")
    return Evaluation(
        algorithm.indicators[0].name,
        k,
        SplitReport(
            split.method,
            None if split.moment is None else EPOCH + split.moment * MILLISECOND,
            len(split.training.users),
            len(examiner),
            len(split.wanted),
            split.new_users,
            split.repeats,
            unknown_items,
        ),
        report.scoring,
        report.scoring_reason,
        {name: metrics for name, (_, metrics) in measured.items()},
        list(by_history(lengths, marks)),
        added,
        warnings,
    )


def _popularity(algorithm: Algorithm) -> Algorithm:
    """The items with the most primary events, under the same rules and blacklists."""
    counted = Ranking(name="popRank", events=algorithm.indicators[0].events)
    return with_settings(algorithm, rankings=(counted,), recs_model="all", scoring="classic", user_bias=0.0)
