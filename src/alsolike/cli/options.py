"""The options that say what to train on, which several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Events = Annotated[Path, Argument(help="A CSV, TSV, Parquet or JSON lines file, or a folder of them.")]
Primary = Annotated[str | None, Option(metavar="EVENT", help="The event to predict, such as buy.")]
Items = Annotated[Path | None, Option(metavar="FILE", help="A table of item properties.")]
Config = Annotated[Path | None, Option(metavar="FILE", help="A Harness or PredictionIO engine config.")]
Scoring = Annotated[str | None, Option(metavar="auto|classic|learned", help="auto takes learned where it does better.")]
MinEvents = Annotated[
    int | None, Option(metavar="N", min=0, help="Learn only from users with this many primary events.")
]
Columns = Annotated[
    str | None, Option(metavar="ROLE=NAME,...", help="Columns with unusual names: user=buyer,item=code.")
]
TimeFormat = Annotated[
    str | None, Option(metavar="FORMAT", help="day-first, month-first, seconds, a % pattern and others.")
]
