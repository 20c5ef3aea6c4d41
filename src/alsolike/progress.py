"""Showing how far long work has come."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import rich.progress

QUIET_SECONDS = 3.0  # a log hears nothing of work shorter than this, and at most a line this often
COMPILING = "Compiling kernels for this machine; later runs skip this."


class Progress:
    """Told of each step of a job. This one shows nothing; subclass it to show or record progress."""

    def step(self, label: str, total: int | None = None) -> None:
        """A step begins. `total` is its amount of work, where that is known."""

    def advance(self, amount: int) -> None:
        """Some of the current step's work is done."""

    def note(self, message: str) -> None:
        """Something the person waiting should know."""


class _Bar(Progress):
    def __init__(self, display: rich.progress.Progress) -> None:
        self._display = display
        self._task = display.add_task("Starting", total=None)

    def step(self, label: str, total: int | None = None) -> None:
        self._display.remove_task(self._task)
        self._task = self._display.add_task(label, total=total)

    def advance(self, amount: int) -> None:
        self._display.advance(self._task, amount)

    def note(self, message: str) -> None:
        self._display.console.print(message, style="dim")


class _Log(Progress):
    def __init__(self) -> None:
        self._last_line = time.monotonic()
        self.step("Starting")

    def step(self, label: str, total: int | None = None) -> None:
        self._label, self._total, self._done = label, total, 0
        self.advance(0)

    def advance(self, amount: int) -> None:
        self._done += amount
        if time.monotonic() - self._last_line >= QUIET_SECONDS:
            self.note(f"{self._label}: {self._done / self._total:.0%}" if self._total else self._label)

    def note(self, message: str) -> None:
        self._last_line = time.monotonic()
        print(message, file=sys.stderr)


@contextmanager
def showing(progress: Progress | bool | None, *, compiles: bool = True) -> Iterator[Progress]:
    """Resolve a `progress` argument: None draws a bar on a terminal; True also writes lines to a log.

    Work that `compiles` no kernel is spared the loading of numba.
    """
    on_terminal = sys.stderr is not None and sys.stderr.isatty()
    if isinstance(progress, Progress):
        yield progress
    elif progress is False or (progress is None and not on_terminal):
        yield Progress()
    elif on_terminal:
        from rich import console
        from rich import progress as bars

        columns = (bars.TextColumn("{task.description}", markup=False), bars.BarColumn(), bars.TaskProgressColumn())
        terminal = console.Console(stderr=True)
        with bars.Progress(*columns, console=terminal, transient=True, redirect_stdout=False) as display:
            yield from _noting_compilation(_Bar(display)) if compiles else [_Bar(display)]
    else:
        yield from _noting_compilation(_Log()) if compiles else [_Log()]


def _noting_compilation(progress: Progress) -> Iterator[Progress]:
    from numba.core import event

    class FirstCompilation(event.Listener):
        noted = False

        def on_start(self, _: object) -> None:
            if not self.noted:
                self.noted = True
                progress.note(COMPILING)

        def on_end(self, _: object) -> None:
            pass

    with event.install_listener("numba:compile", FirstCompilation()):
        yield progress
