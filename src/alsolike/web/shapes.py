"""The bodies of Harness's routes. The OpenAPI description is made from these."""

from typing import Any

import msgspec
from msgspec import Struct

from alsolike.config.values import instant_text
from alsolike.errors import DataError, reason_of
from alsolike.model.results import Explanation, Recommendation
from alsolike.service.access import EVERY_ENGINE
from alsolike.store.jobs import Job

_JOB_COMMENTS = {"train": "Spark job", "import": "batch import, non-Spark job"}


class Shape(Struct, rename="camel", omit_defaults=True):
    pass


class Comment(Shape):
    comment: str
    warnings: list[str] = []


class Results(Shape):
    result: list[Recommendation]
    explanation: Explanation | None = None


class Refused(Shape):
    index: int
    status: int
    comment: str


class BatchOutcome(Shape):
    accepted: int
    refused: list[Refused]


class JobState(Shape):
    name: str


class JobProgress(Shape):
    step: str
    done: float | None = None


class JobStatus(Shape):
    job_id: str
    status: JobState
    comment: str
    created_at: str
    completed_at: str | None = None
    progress: JobProgress | None = None
    report: dict[str, Any] | None = None

    @classmethod
    def of(cls, job: Job, *, details: bool = False) -> JobStatus:
        return cls(
            job.id,
            JobState("executing" if (job.kind, job.status) == ("import", "queued") else job.status),
            _JOB_COMMENTS[job.kind] + (f". {job.message}" if job.message else ""),
            instant_text(job.created),
            None if job.finished is None else instant_text(job.finished),
            JobProgress(job.step, job.done) if details and job.step else None,
            msgspec.json.decode(job.report) if details and job.report else None,
        )


class StartedJob(Shape):
    description: JobStatus
    comment: str


class ModelStatus(Shape):
    role: str
    trained_at: str
    report: dict[str, Any]


class EngineStatus(Shape):
    engine_params: dict[str, Any]
    job_statuses: list[JobStatus]
    models: list[ModelStatus] | None = None


class Permission(Shape):
    role_set_id: str
    resource_id: str | None = None

    @property
    def resource(self) -> str:
        if self.resource_id == "":  # probably a variable that was not set
            raise DataError("resourceId is empty. Name an engine, or * for all of them.")
        return self.resource_id or EVERY_ENGINE


class BatchTrain(Struct):
    engine_id: str


def decoded[Body](text: str, shape: type[Body]) -> Body:
    try:
        return msgspec.json.decode(text, type=shape)
    except (ValueError, RecursionError) as fault:
        raise DataError(f"The request's body is not valid: {reason_of(fault).replace('`$.', '`')}.") from None
