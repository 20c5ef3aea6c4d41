"""The options that several commands share."""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from alsolike.errors import ConfigError, shown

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

DEFAULT_DATA = Path("alsolike-data")
Data = Annotated[Path, Option(metavar="DIR", envvar="ALSOLIKE_DATA", help="The server's store and models.")]
Port = Annotated[int | None, Option(metavar="N", min=0, max=65535, help="By default, 9090. 0 takes any free port.")]


def is_on(variable: str, *, default: bool = False) -> bool:
    """A switch in the environment. A misspelt one must not leave auth or TLS off."""
    written = os.environ.get(variable, "").strip().lower()
    if written not in ("", "true", "yes", "on", "1", "false", "no", "off", "0"):
        raise ConfigError(f"{variable} is {shown(written)}. Set it to true or false.")
    return written in ("true", "yes", "on", "1") if written else default
