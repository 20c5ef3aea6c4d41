"""A server's first process. It keeps the workers up, runs the jobs and tidies; it answers no request."""

import logging
import select
import signal
import socket
import subprocess
import threading
import time
from contextlib import suppress
from itertools import chain

from alsolike.errors import AlsolikeError, ServerError, StoreError, counted, shown
from alsolike.service.access import ensure_admin
from alsolike.service.children import Child, end_child, how_it_ended, start_child
from alsolike.service.home import Home
from alsolike.service.housekeeping import Housekeeper
from alsolike.service.job_runner import JobRunner
from alsolike.service.settings import ServerSettings
from alsolike.store.store import Store
from alsolike.web.ports import sockets_for_workers

_SECONDS_BETWEEN_LOOKS, _SECONDS_BETWEEN_RESTARTS = 0.05, 1
_SECONDS_TO_STOP = 15  # more than a worker takes to drain

log = logging.getLogger("alsolike")


class Supervisor:
    """Make it while holding the data folder."""

    def __init__(self, settings: ServerSettings, store: Store) -> None:
        self._settings, self._store, self._home = settings, store, Home(settings.data)
        self._runner, self._stopping = JobRunner(settings, store), threading.Event()
        self._sockets, self._workers = sockets_for_workers(settings), list[Child]()
        self._is_told_to_stop, self._last_start = False, 0.0

    def run(self, hints: list[str]) -> None:
        """Serve until told to stop. `hints` are logged once it is ready."""
        for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if stop == signal.SIGTERM or signal.getsignal(stop) != signal.SIG_IGN:  # as under nohup
                signal.signal(stop, self._note_signal)
        self._home.token_key()
        if self._settings.auth:
            ensure_admin(self._store, self._home)
        with suppress(StoreError):  # with a full disk, it can still answer queries
            self._store.tallies.clear()
            self._runner.abandon_all()
        housekeeper = Housekeeper(self._home, self._store)
        threading.Thread(target=housekeeper.work_until, args=[self._stopping], daemon=True).start()
        try:
            self._workers += map(self._start_worker, self._sockets)
            if all(map(self._becomes_ready, self._workers)):
                self._announce(hints)
                self._watch()
        finally:
            self._stop()

    def _note_signal(self, *_: object) -> None:
        self._is_told_to_stop = True

    def _start_worker(self, sockets: list[socket.socket]) -> Child:
        """The sockets stay open here, so connections wait for a worker that takes a dead one's place."""
        self._last_start, descriptors = time.monotonic(), [each.fileno() for each in sockets]
        task = self._settings, descriptors
        return start_child("alsolike.web.worker", task, stdout=subprocess.PIPE, descriptors=descriptors)

    def _becomes_ready(self, worker: Child) -> bool:
        assert worker.stdout
        while not self._is_told_to_stop:
            if select.select([worker.stdout], [], [], _SECONDS_BETWEEN_LOOKS)[0]:
                if worker.stdout.read(1):
                    return True
                if not self._is_told_to_stop:
                    raise ServerError(f"A worker {how_it_ended(worker.wait())} as it started. The lines above say why.")
        return False

    def _announce(self, hints: list[str]) -> None:
        settings = self._settings
        log.info("Data is in %s. Auth is %s.", self._home.path, "on" if settings.auth else "off")
        if settings.pio_ports:
            log.info("PredictionIO's ports are %d for events and %d for queries.", *settings.pio_ports)
        log.info("Listening at %s with %s.", settings.url, counted(settings.workers, "worker"))
        if settings.engine not in (None, *(engine.id for engine in self._store.engines.all())):
            log.warning("There is no engine %s yet, so /queries.json answers with 404.", shown(settings.engine))
        for hint in hints:
            log.info("%s", hint)

    def _watch(self) -> None:
        last_fault = None
        while not self._is_told_to_stop:
            try:
                self._replace_dead_workers()
                self._runner.tick()
                last_fault = None
            except (AlsolikeError, OSError) as fault:
                if str(fault) != last_fault:
                    log.error("Jobs must wait. %s", last_fault := str(fault))
            time.sleep(_SECONDS_BETWEEN_LOOKS)

    def _replace_dead_workers(self) -> None:
        for at, worker in enumerate(self._workers):
            if worker.poll() is not None and time.monotonic() - self._last_start > _SECONDS_BETWEEN_RESTARTS:
                log.error("A worker %s. Starting another.", how_it_ended(end_child(worker)))
                self._workers[at] = self._start_worker(self._sockets[at])

    def _stop(self) -> None:
        log.info("Stopping: requests under way are finished first.")
        self._stopping.set()
        for each in chain.from_iterable(self._sockets):
            each.close()
        for worker in self._workers:
            worker.terminate()
        with suppress(StoreError):
            self._runner.abandon_all()
        deadline = time.monotonic() + _SECONDS_TO_STOP
        for worker in self._workers:
            with suppress(subprocess.TimeoutExpired):
                worker.wait(max(deadline - time.monotonic(), 0))
            end_child(worker)
        log.info("Stopped.")
