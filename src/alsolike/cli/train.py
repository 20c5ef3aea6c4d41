import logging
import time
from pathlib import Path
from typing import Annotated

from typer import Option

from alsolike.cli import display, options
from alsolike.config.values import as_path


def train(
    events: options.Events,
    model: Annotated[Path, Option(metavar="DIR", help="The folder to save the model in.")],
    primary: options.Primary = None,
    items: options.Items = None,
    config: options.Config = None,
    scoring: options.Scoring = None,
    min_events: options.MinEvents = None,
    columns: options.Columns = None,
    time_format: options.TimeFormat = None,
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
