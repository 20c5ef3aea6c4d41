"""Starting, watching and ending jobs, and putting their models in place. A server has one runner."""

import logging
import os

from alsolike.config.values import now_millis
from alsolike.errors import shown
from alsolike.service import jobs
from alsolike.service.children import Child, end_child, how_it_ended, start_child
from alsolike.service.registry import Registry
from alsolike.service.settings import ServerSettings
from alsolike.store.jobs import Job, Status
from alsolike.store.models import ModelRow
from alsolike.store.store import Store

_LONGEST_STAGING = 60_000  # after this, a worker that is late makes its queries wait
_INTERRUPTED = {
    "train": "The server stopped before the job had finished. Start it again.",
    "import": "The server stopped before the import had finished. Import again: only what is missing is added.",
}

log = logging.getLogger("alsolike")


class JobRunner:
    """The jobs of one dataset run one at a time, in order."""

    def __init__(self, settings: ServerSettings, store: Store) -> None:
        self._settings, self._store, self._registry = settings, store, Registry(store)
        self._children: dict[str, Child] = {}
        self._most_at_once = max(2, (os.process_cpu_count() or 1) // 4)

    def abandon_all(self) -> None:
        """When the server stops, and when it starts, in case it was killed."""
        while self._children:
            end_child(self._children.popitem()[1])
        for job in self._store.jobs.unfinished():
            self._finish(job, "failed", _INTERRUPTED[job.kind])
        for model in self._store.models.all():
            if model.role == "new" or model.staged:
                self._store.models.withdraw(model.id)

    def tick(self) -> None:
        self._registry.refresh()
        # Who has ended is asked first, so that all they wrote is seen below.
        ended = {job_id: child.returncode for job_id, child in self._children.items() if child.poll() is not None}
        with self._store.reading():
            unfinished, models = {job.id: job for job in self._store.jobs.unfinished()}, self._store.models.all()
        for job_id in self._children.keys() - unfinished.keys():
            end_child(self._children.pop(job_id))
        for job in unfinished.values():
            if now_millis() - job.created > self._settings.jobs_expire_after:
                self._finish(job, "expired", "It was not finished in the time that JOBS_EXPIRE_AFTER allows.")
            elif job.status == "executing" and job.id not in self._children:  # the disk was full at the start
                self._finish(job, "failed", _INTERRUPTED[job.kind])
            elif job.id in ended and not any(model.job == job.id and model.staged for model in models):
                self._finish(
                    job, "failed", f"The job's process {how_it_ended(ended[job.id])}. The server's log may say more."
                )
        for model in models:
            if model.role == "new" and model.job not in unfinished:
                self._store.models.withdraw(model.id)
            elif model.staged and (
                model.ready >= self._settings.workers or now_millis() - model.staged > _LONGEST_STAGING
            ):
                self._put_in_place(model)
        self._start_queued(list(unfinished.values()))
        self._schedule({job.engine for job in unfinished.values()})

    def _put_in_place(self, model: ModelRow) -> None:
        store = self._store
        with store.writing():
            if model not in store.models.all():
                return
            is_wanted = model.role == "previous" or store.jobs.finish(
                str(model.job),
                "failed" if model.fault else "successful",
                now_millis(),
                model.fault,
                store.models.report(model.id),
            )
            if model.fault or not is_wanted:
                store.models.withdraw(model.id)
                return
            store.models.promote(model)
        engine_id = next((each.id for each in self._registry.engines.values() if each.number == model.engine), None)
        log.info("The engine %s now serves its %s model.", shown(engine_id), model.role)

    def _start_queued(self, unfinished: list[Job]) -> None:
        engines, busy = {engine.number: engine for engine in self._registry.engines.values()}, set[int]()
        for job in unfinished:
            if not (engine := engines.get(job.engine)) or engine.dataset in busy:
                continue
            busy.add(engine.dataset)
            if job.status == "queued" and len(self._children) < self._most_at_once and self._start(job):
                log.info("Job %s began: %s, for the engine %s.", job.id, job.kind, shown(engine.id))

    def _start(self, job: Job) -> bool:
        with self._store.writing():
            if not self._store.jobs.start(job.id):
                return False
            if job.kind == "train":  # so that one which dies at once is not scheduled again and again
                self._store.engines.note_training(job.engine, now_millis())
        try:
            self._children[job.id] = start_child("alsolike.service.job_process", (self._settings, job.id))
        except OSError as fault:
            self._finish(job, "failed", f"The job's process could not be started: {fault.strerror}.")
        return job.id in self._children

    def _schedule(self, engines_with_jobs: set[int]) -> None:
        scheduled = [engine for engine in self._registry.engines.values() if engine.usable_settings.retrain_every]
        tried = self._store.engines.with_new_events() if scheduled else {}
        for engine in scheduled:
            is_due = engine.number in tried and now_millis() - tried[engine.number] >= (
                engine.settings.retrain_every or 0
            )
            if is_due and engine.number not in engines_with_jobs:
                jobs.submit(self._store, engine.id, "train")

    def _finish(self, job: Job, status: Status, reason: str) -> None:
        if self._store.jobs.finish(job.id, status, now_millis(), reason):
            log.error("Job %s %s: %s", job.id, status, reason)
