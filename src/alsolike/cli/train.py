import logging
import time
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from alsolike.cli import display
from alsolike.config.values import as_path


def train(
    events: Annotated[Path, Argument(help="A CSV, TSV, Parquet or JSON lines file, or a folder of them.")],
    model: Annotated[Path, Option(metavar="DIR", help="The folder to save the model in.")],
    primary: Annotated[str | None, Option(metavar="EVENT", help="The event to predict, such as buy.")] = None,
    items: Annotated[Path | None, Option(metavar="FILE", help="A table of item properties.")] = None,
    config: Annotated[Path | None, Option(metavar="FILE", help="A Harness or PredictionIO engine config.")] = None,
    scoring: Annotated[
        str | None, Option(metavar="auto|classic|learned", help="auto takes learned where it does better.")
    ] = None,
    min_events: Annotated[
        int | None, Option(metavar="N", min=0, help="Learn only from users with this many primary events.")
    ] = None,
    columns: Annotated[
        str | None, Option(metavar="ROLE=NAME,...", help="Columns with unusual names: user=buyer,item=code.")
    ] = None,
    time_format: Annotated[
        str | None, Option(metavar="FORMAT", help="day-first, month-first, seconds, a % pattern and others.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print the report as JSON.")] = False,
) -> None:
    """Learn from a file of events and save a model."""
    started = time.monotonic()
    from alsolike.model import directory, training
    from alsolike.progress import showing

    model = as_path(model)
    directory.check_destination(model)
    logging.getLogger("alsolike").setLevel(logging.ERROR)  # the report has the warnings
    with showing(True) as progress:
        trained = training.train(
            events,
            primary,
            items=items,
            config=config,
            scoring=scoring,
            min_events=min_events,
            columns=columns,
            time_format=time_format,
            previous=model if directory.holds_model(model) else None,
            progress=progress,
        )
        progress.step("Saving the model")
        trained.save(model)
    assert trained.report
    if as_json:
        display.print_json(trained.report)
    else:
        display.print_report(trained.report)
        display.say(f"Saved the model in {model} after {time.monotonic() - started:.1f} s.")
