"""A server's other processes. None outlives the one that started it, even if that is killed."""

import logging
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress

import msgspec

Child = subprocess.Popen[bytes]


def start_child(module: str, task: object, *, stdout: int | None = None, descriptors: Sequence[int] = ()) -> Child:
    """Run a module that begins with `become_child`."""
    child = subprocess.Popen(
        [sys.executable, "-P", "-m", module], bufsize=0, stdin=subprocess.PIPE, stdout=stdout, pass_fds=descriptors
    )
    assert child.stdin
    with suppress(BrokenPipeError):  # it died at once, which its caller will see
        child.stdin.write(msgspec.json.encode(task) + b"\n")
    return child


def end_child(child: Child) -> int:
    """Kill it if it still runs. Returns its exit status."""
    with child:
        child.kill()
    return child.returncode


def how_it_ended(status: int) -> str:
    if status >= 0:
        return f"ended with status {status}"
    hint = ", as happens when the machine runs out of memory" if status == -signal.SIGKILL else ""
    return f"was killed by signal {-status} ({signal.strsignal(-status)}){hint}"


def become_child[Task](shape: type[Task]) -> Task:
    for stop in (signal.SIGINT, signal.SIGHUP):  # a terminal sends them to everyone, but the parent decides
        signal.signal(stop, signal.SIG_IGN)
    if not (line := sys.stdin.buffer.readline()):
        sys.exit(1)
    threading.Thread(target=_follow_parent, daemon=True).start()
    start_log()
    return msgspec.json.decode(line, type=shape)


def _follow_parent() -> None:
    os.read(0, 1)
    os._exit(1)


class _Line(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:  # noqa: N802
        """Users' text cannot start a line of its own."""
        return "".join(each if each.isprintable() else repr(each)[1:-1] for each in super().formatMessage(record))


def start_log() -> None:
    handler, line = logging.StreamHandler(), _Line("%(asctime)s %(levelname)-7s %(message)s", "%Y-%m-%dT%H:%M:%SZ")
    line.converter = time.gmtime
    handler.setFormatter(line)
    logging.basicConfig(handlers=[handler], force=True)
    log = logging.getLogger("alsolike")
    log.handlers.clear()
    log.setLevel(logging.INFO)
