"""The engine that `serve EVENTS` makes. A process of its own does that, so that the server stays small."""

import subprocess
from pathlib import Path
from typing import NamedTuple

import msgspec

from alsolike.config.values import as_path
from alsolike.errors import ServerError
from alsolike.service.children import end_child, how_it_ended, start_child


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
    child = start_child("alsolike.cli.first_engine_process", (data, first), stdout=subprocess.PIPE)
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
