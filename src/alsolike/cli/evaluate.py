import logging
from pathlib import Path
from typing import Annotated

from typer import Option

from alsolike.cli import display, options


def evaluate(
    events: options.Events,
    test: Annotated[
        Path | None, Option(metavar="FILE", help="The events to find. Without it, some of EVENTS are held out.")
    ] = None,
    primary: options.Primary = None,
    k: Annotated[int, Option("--k", metavar="N", help="The length of each user's list.")] = 10,
    as_json: Annotated[bool, Option("--json", help="Print the figures as JSON.")] = False,
    report: Annotated[Path | None, Option(metavar="FILE.html", help="Also write a page with plots.")] = None,
    quick: Annotated[bool, Option("--quick", help="Do not train again to tell what each indicator adds.")] = False,
    items: options.Items = None,
    config: options.Config = None,
    scoring: options.Scoring = None,
    min_events: options.MinEvents = None,
    columns: options.Columns = None,
    time_format: options.TimeFormat = None,
) -> None:
    """Measure how well your own events are predicted, beside classic scoring and popularity."""
    from alsolike.evaluation import evaluating

    if report:
        from alsolike.evaluation.page import ReportFile

        report_file = ReportFile(report, inputs=(events, test, items, config))
    logging.getLogger("alsolike").setLevel(logging.ERROR)  # the figures come with the warnings
    evaluation = evaluating.evaluate(
        events,
        primary,
        test=test,
        k=k,
        by_indicator=not quick,
        items=items,
        config=config,
        scoring=scoring,
        min_events=min_events,
        columns=columns,
        time_format=time_format,
        progress=True,
    )
    if as_json:
        display.print_json(evaluation)
    else:
        display.print_evaluation(evaluation)
    if report:
        report_file.write(evaluation)
        if not as_json:
            display.say(f"Wrote the report to {report}.")
