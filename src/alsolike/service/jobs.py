"""Asking for jobs, and for a way back to the previous model."""

import asyncio
import logging
from pathlib import Path
from uuid import uuid4

import msgspec

from alsolike.config.values import now_millis
from alsolike.errors import BusyError, DataError, ModelError, shown
from alsolike.service.engines import Engine, find_engine
from alsolike.service.home import Home
from alsolike.service.settings import ServerSettings
from alsolike.store.jobs import Job, Kind
from alsolike.store.models import ModelRow
from alsolike.store.store import Store

MOST_UNFINISHED_JOBS = 100  # of one engine

log = logging.getLogger("alsolike")


class ImportOrder(msgspec.Struct, frozen=True):
    path: str
    are_items: bool = False  # a table of items, in place of events
    columns: str | None = None
    time_format: str | None = None


def submit(store: Store, engine_id: str, kind: Kind, order: ImportOrder | None = None) -> Job:
    with store.writing():
        engine = find_engine(store, engine_id)
        if sum(job.finished is None for job in store.jobs.of_engine(engine.number)) >= MOST_UNFINISHED_JOBS:
            raise BusyError(
                f"The engine has {MOST_UNFINISHED_JOBS} unfinished jobs, which is the limit. Wait, or cancel some."
            )
        job = Job(str(uuid4()), engine.number, kind, msgspec.json.encode(order).decode(), "queued", now_millis())
        store.jobs.add(job)
    return job


def cancel(store: Store, engine: Engine, job_id: str) -> None:
    with store.writing():
        job = store.jobs.get(job_id)
        if not job or job.engine != engine.number:
            raise DataError(f"The engine {shown(engine.id)} has no job {shown(job_id)}.")
        if not store.jobs.finish(job_id, "cancelled", now_millis()):
            raise DataError(f"The job {job_id} cannot be cancelled: it has finished, as {job.status}.")
    log.info("Job %s was cancelled.", job_id)


def importable(path: str, settings: ServerSettings) -> Path:
    """Where a path leads, links followed, if the server may read there."""
    try:
        found = Path(settings.import_roots[0], path.removeprefix("file://")).resolve()
    except OSError, ValueError:
        found = None
    if not found or "://" in path.removeprefix("file://") or not any(map(found.is_relative_to, settings.import_roots)):
        raise DataError(
            f"{shown(path, 200)} is outside the folders that the server imports from. "
            "Move it into one, or start the server with --import-root for its folder."
        )
    if Home(settings.data).is_private(found):
        raise DataError(f"{shown(path, 200)} is one of the server's own files. Name a file of events.")
    return found


async def roll_back(store: Store, engine: Engine) -> ModelRow:
    """Let the previous model and the current one change places. It returns once every worker has."""
    wanted = await asyncio.to_thread(_stage_previous, store, engine)
    while (model := next((each for each in store.models.all() if each.id == wanted), None)) and model.staged:
        await asyncio.sleep(0.02)
    if not model or model.role != "current":
        raise ModelError(model.fault if model and model.fault else "Another model has just taken over. Ask again.")
    return model


def _stage_previous(store: Store, engine: Engine) -> str:
    with store.writing():
        if not (previous := store.models.of_engine(engine.number).get("previous")):
            raise DataError(f"The engine {shown(engine.id)} has no earlier model to go back to.")
        if not previous.staged:
            store.models.stage(previous.id, now_millis())
        return previous.id
