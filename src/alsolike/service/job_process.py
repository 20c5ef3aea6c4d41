"""The process that does one job."""

import logging
import os
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from alsolike.config.values import now_millis
from alsolike.data.event_table import read_event_table, read_item_table
from alsolike.data.events import UNNAMED_EVENT, ReadOptions
from alsolike.data.reading.sources import files_of
from alsolike.errors import AlsolikeError, DataError, StoreError, reason_of, shown
from alsolike.progress import Progress
from alsolike.service.children import become_child
from alsolike.service.engines import Engine
from alsolike.service.home import Home
from alsolike.service.importing import Destination, Imported, Importer
from alsolike.service.jobs import ImportOrder, importable
from alsolike.service.settings import ServerSettings
from alsolike.service.training import train_engine
from alsolike.store.cleaning import Cleaner
from alsolike.store.jobs import Job
from alsolike.store.store import Store

_SECONDS_BETWEEN_NOTES = 0.5
_NICENESS = 10  # queries come first

log = logging.getLogger("alsolike")


class _Recorded(Progress):
    def __init__(self, store: Store, job: Job) -> None:
        self._store, self._job = store, job

    def step(self, label: str, total: int | None = None) -> None:
        self._label, self._total, self._done, self._noted = label, total, 0, -_SECONDS_BETWEEN_NOTES
        self.advance(0)

    def advance(self, amount: int) -> None:
        self._done += amount
        if time.monotonic() - self._noted >= _SECONDS_BETWEEN_NOTES:
            self._noted = time.monotonic()
            with suppress(StoreError):
                share = round(min(self._done / self._total, 1), 3) if self._total else None
                self._store.jobs.note_progress(self._job.id, self._label, share)


def _train(settings: ServerSettings, store: Store, engine: Engine, job: Job, progress: Progress) -> None:
    """The job is finished by whoever puts its model in place."""
    window = engine.settings.event_window
    cleaned = Cleaner(store.database, engine.dataset).clean(window, now_millis(), progress) if window else None
    store.engines.note_training(engine.number, now_millis())
    if not engine.algorithm:
        _succeed(
            store,
            engine,
            job,
            cleaned.in_words() if cleaned else "There is no eventWindow, so nothing was cleaned.",
            cleaned,
        )
        return
    if cleaned:
        log.info("Job %s: %s", job.id, cleaned.in_words())
    model, report = train_engine(Home(settings.data), store, engine, job.id, progress)
    for warning in report.warnings:
        log.warning("Job %s: %s", job.id, engine.masked(warning))
    progress.step("Loading the model in every worker")
    store.models.stage(model.id, now_millis())


def _import(settings: ServerSettings, store: Store, engine: Engine, job: Job, progress: Progress) -> None:
    order, imported = msgspec.json.decode(job.arguments, type=ImportOrder), Imported()
    path = importable(order.path, settings)
    mirrored = engine.mirror and engine.mirror.folder
    for file in (path, *files_of(path)):
        if not (found := importable(str(file), settings)).is_dir() and found.exists() and not found.is_file():
            raise DataError(f"{file} is a pipe or a device. Name a file or a folder.")
        if mirrored and found.is_relative_to(Path(mirrored).resolve()):
            raise DataError(
                f"{shown(order.path, 200)} is the engine's own mirror, which an import adds to. Import a copy."
            )
    destination = Destination.of(store, engine)
    options = ReadOptions(
        order.columns, order.time_format, engine.algorithm.indicators[0].name if engine.algorithm else UNNAMED_EVENT
    )
    importer = Importer(store, destination, imported, progress)
    if order.are_items:
        importer.load_items(read_item_table(path, options, imported.read, progress))
    else:
        indicators = engine.indicator_events if destination.follows_harness else None
        importer.load(read_event_table(path, options, indicators, imported.read, progress))
    _succeed(store, engine, job, imported.in_words(), imported)


def _succeed(store: Store, engine: Engine, job: Job, message: str, report: object) -> None:
    log.info("Job %s finished: %s", job.id, message := engine.masked(message))
    store.jobs.finish(job.id, "successful", now_millis(), message, engine.report_of(report))


def main() -> None:
    settings, job_id = become_child(tuple[ServerSettings, str])
    with Home(settings.data).open_store() as store:
        job = store.jobs.get(job_id)
        if not job or not (rows := [row for row in store.engines.all() if row.number == job.engine]):
            return
        engine = Engine.of(rows[0])
        try:
            {"train": _train, "import": _import}[job.kind](settings, store, engine, job, _Recorded(store, job))
            return
        except AlsolikeError as error:
            reason = str(error)
        except MemoryError:
            reason = "The job ran out of memory. Use fewer events, or a machine with more memory."
        except Exception as fault:
            log.exception("Job %s met a fault in alsolike.", job.id)
            reason = f"A fault in alsolike stopped the job: {reason_of(fault)}. The server's log has more."
        log.error("Job %s failed: %s", job.id, reason := engine.masked(reason))
        with suppress(StoreError):  # then the runner fails it, once it can
            store.jobs.finish(job.id, "failed", now_millis(), reason)


if __name__ == "__main__":
    os.nice(_NICENESS)
    main()
