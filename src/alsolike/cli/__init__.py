"""The `alsolike` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import atexit
import gc
import logging
import os
import signal
import sys
from pathlib import Path

import typer

from alsolike import __version__
from alsolike.cli import apps, demo, engine, evaluate, generate, recommend, serve, train, upkeep
from alsolike.errors import AlsolikeError, reason_of

_SERVER = "Server"
_STOP_SIGNALS = [stop for stop in signal.Signals if stop.name in ("SIGTERM", "SIGHUP")]

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (demo.demo, train.train, recommend.recommend, evaluate.evaluate, generate.generate):
    app.command()(command)
for server_command in (serve.serve, upkeep.clean, upkeep.backup, upkeep.restore):
    app.command(rich_help_panel=_SERVER)(server_command)
app.add_typer(engine.app, name="engine", rich_help_panel=_SERVER)
app.add_typer(apps.app, name="app", rich_help_panel=_SERVER)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"alsolike {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    _: bool = typer.Option(False, "--version", callback=_print_version, is_eager=True, help="Show the version."),
) -> None:
    """Recommendations from everything your users do. Start with: alsolike demo"""


class _ToStandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(f"Warning: {record.getMessage()}", file=sys.stderr)


def main() -> None:
    _run(app, "alsolike")


def main_engine() -> None:
    """hctl and harness-cli."""
    _run(engine.app, Path(sys.argv[0]).name)


def _run(commands: typer.Typer, name: str) -> None:
    # Importing numba and polars makes many objects that live to the end, so collecting them only costs time.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")  # or its idle threads spin while we start up
    logging.getLogger("alsolike").handlers = [_ToStandardError()]
    for stop in _STOP_SIGNALS:
        if signal.getsignal(stop) == signal.SIG_DFL:  # under nohup it is ignored
            signal.signal(stop, lambda number, _: sys.exit(128 + number))  # so that unfinished files are removed
    sys.stdout = sys.stdout or Path(os.devnull).open("w")  # noqa: SIM115
    try:
        try:
            commands(prog_name=name)
        finally:
            sys.stdout.flush()
    except AlsolikeError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or Python tries the same write again as it exits
        sys.exit(
            1 if isinstance(error, BrokenPipeError) else f"Error: {error.filename or 'output'}: {reason_of(error)}."
        )
    except MemoryError:
        sys.exit("Error: out of memory. Use fewer events, or a machine with more memory.")
