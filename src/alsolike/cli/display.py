"""Reports and results, for people and for programs."""

import json
import re
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from alsolike.data.reading.pieces import Intake
    from alsolike.evaluation.results import Evaluation
    from alsolike.model.model import Model
    from alsolike.model.report import TrainingReport
    from alsolike.model.results import Reason, Recommendations

_EVIDENCE_SHOWN = 3
_WRAPPED, _LEAST_WRAPPED = ("title", "why"), 16
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def print_json(document: object) -> None:
    import msgspec

    print(json.dumps(msgspec.to_builtins(document, enc_hook=dict)))


def say(line: str = "") -> None:
    print(_printable(line))


def _printable(text: str) -> str:
    """Users' text, unable to move the cursor or to stop the printing."""
    escaped = _CONTROLS.sub(lambda control: control[0].encode("unicode_escape").decode(), text)
    return escaped.encode(sys.stdout.encoding, "backslashreplace").decode(sys.stdout.encoding)


def _print_table(columns: dict[str, list[str]], numeric: set[str]) -> None:
    from rich.cells import cell_len
    from rich.console import Console
    from rich.table import Table

    table = Table(box=None, pad_edge=False, header_style="bold")
    for name in columns:
        wraps = name in _WRAPPED
        table.add_column(
            _printable(name), justify="right" if name in numeric else "left", no_wrap=not wraps, overflow="fold"
        )
    for row in zip(*columns.values(), strict=True):
        table.add_row(*map(_printable, row))
    console = Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 1_000_000)
    # A narrow terminal wraps the lines itself, so that no id or number is ever cut.
    least = [
        _LEAST_WRAPPED if name in _WRAPPED else max(cell_len(_printable(cell)) for cell in (name, *cells))
        for name, cells in columns.items()
    ]
    console.width = max(console.width, sum(least) + 2 * len(least))
    with console.capture() as captured:
        console.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


def print_report(report: TrainingReport) -> None:
    _print_intake(report.events_read, "events")
    if report.items_read:
        _print_intake(report.items_read, "items")
    if report.item_changes:
        say(f"Applied {report.item_changes:,} changes to items.")
    if report.first_event and report.last_event:
        say(f"Events run from {report.first_event:%Y-%m-%d %H:%M} to {report.last_event:%Y-%m-%d %H:%M} UTC.")
    say(f"Trained on {report.training_users:,} of {report.users:,} users; {report.items:,} items can be recommended.")
    if 0 < report.training_users < report.users:
        say(f"  The other users have too few {report.indicators[0].name!r} events. They still get recommendations.")
    say(f"Scoring is {report.scoring}: {report.scoring_reason}")
    say()
    counts = ("events", "targets", "sampled_out", "links", "linked_items")
    columns = {name.replace("_", " "): [f"{getattr(row, name):,}" for row in report.indicators] for name in counts}
    _print_table({"indicator": [row.name for row in report.indicators]} | columns, numeric=set(columns))
    say()
    for warning in report.warnings:
        say(f"Warning: {warning}")


def print_evaluation(evaluation: Evaluation) -> None:
    from alsolike.evaluation.tables import tables

    for line in evaluation.split.in_words(evaluation.primary):
        say(line)
    say(f"Scoring is {evaluation.scoring}: {evaluation.scoring_reason}")
    for title, columns in tables(evaluation).values():
        say()
        say(f"{title}:")
        _print_table(columns, numeric=set(list(columns)[1:]))
    for warning in evaluation.warnings:
        say()
        say(f"Warning: {warning}")


def _print_intake(intake: Intake, noun: str) -> None:
    files = f" from {intake.files:,} files" if intake.files > 1 else ""
    roles = [role for role in ("user", "item", "event", "time") if intake.columns.get(role, role) != role]
    columns = ", ".join(f"{role}={intake.columns[role]}" for role in roles)
    say(f"Read {intake.rows:,} rows of {noun}{files}" + (f", with {columns}." if columns else "."))
    for reason, count in intake.left_out.most_common():
        say(f"  Left out {count:,}: {reason}.")
    for example in intake.examples:
        say(f"    {example}")


def print_results(model: Model, results: Recommendations, *, first_rank: int = 1, why: bool) -> None:
    columns = {
        "rank": [str(rank) for rank in range(first_rank, first_rank + len(results))],
        "item": [result.item for result in results],
        "title": [model.title(result.item) or "" for result in results],
        "score": [f"{result.score:.3f}" for result in results],
    }
    if not any(columns["title"]):
        del columns["title"]
    rankings = list(dict.fromkeys(name for result in results for name in result.ranks or ()))
    for name in rankings:
        columns.setdefault(name, [f"{r.ranks[name]:g}" if r.ranks and name in r.ranks else "" for r in results])
    if why:
        columns["why"] = [_in_words(model, result.explanation) for result in results if result.explanation]
    if results:
        _print_table(columns, numeric={"rank", "score", *rankings})
    else:
        say("No items to recommend.")
    if results.explanation:
        for removal in results.explanation.removed if why else ():
            say(f"Removed by {removal.by}: {removal.items:,}")
        for note in results.explanation.notes:
            say(note)


def _in_words(model: Model, reason: Reason) -> str:
    events = [f"{each.event} {model.title(each.item) or each.item}" for each in reason.because[:_EVIDENCE_SHOWN]]
    if len(reason.because) > _EVIDENCE_SHOWN:
        events.append(f"{len(reason.because) - _EVIDENCE_SHOWN:,} more")
    rules = [f"{'boosted' if rule.bias > 1 else 'demoted'} for {rule.name} {rule.values[0]}" for rule in reason.rules]
    return "; ".join([*events, *([reason.source] if reason.source in ("popular", "backfill") else []), *rules])
