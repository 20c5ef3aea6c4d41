"""Jobs: what was asked for, how far it has come, and how it ended."""

from typing import Literal, NamedTuple

from alsolike.store.tables import Tables

Kind = Literal["train", "import"]
Status = Literal["queued", "executing", "successful", "failed", "cancelled", "expired"]

FINISHED_JOBS_KEPT = 10


class Job(NamedTuple):
    id: str
    engine: int
    kind: Kind
    arguments: str  # JSON
    status: Status
    created: int
    finished: int | None = None
    step: str | None = None
    done: float | None = None  # the share of the step, where that is known
    message: str | None = None  # what it did, or why it failed
    report: str | None = None  # JSON


class Jobs(Tables):
    def add(self, job: Job) -> None:
        self._database.run(f"INSERT INTO jobs ({', '.join(Job._fields)}) VALUES ({','.join('?' * len(job))})", job)

    def get(self, job: str) -> Job | None:
        return next(iter(self._select("id = ?", job)), None)

    def of_engine(self, engine: int) -> list[Job]:
        """Oldest first."""
        return self._select("engine = ?", engine)

    def unfinished(self) -> list[Job]:
        return self._select("finished IS NULL")

    def start(self, job: str) -> bool:
        return self._database.run("UPDATE jobs SET status = 'executing' WHERE id = ? AND status = 'queued'", (job,)) > 0

    def note_progress(self, job: str, step: str, done: float | None) -> None:
        self._database.run("UPDATE jobs SET step = ?, done = ? WHERE id = ?", (step, done, job))

    def finish(self, job: str, status: Status, now: int, message: str | None = None, report: str | None = None) -> bool:
        """False if it has finished already. An engine keeps only its newest finished jobs."""
        statement = """UPDATE jobs SET status = ?, finished = ?, message = ?, report = ?, step = NULL, done = NULL
            WHERE id = ? AND finished IS NULL RETURNING engine"""
        older = f"""DELETE FROM jobs WHERE engine = ?1 AND finished IS NOT NULL AND number NOT IN (
            SELECT number FROM jobs WHERE engine = ?1 ORDER BY finished DESC NULLS LAST, number DESC
            LIMIT {FINISHED_JOBS_KEPT})"""
        with self._database.writing():
            engines = self._database.rows(statement, (status, now, message, report, job))
            self._database.run_many(older, engines)
            return bool(engines)

    def remove_all(self, engine: int) -> None:
        self._database.run("DELETE FROM jobs WHERE engine = ?", (engine,))

    def _select(self, condition: str, *parameters: object) -> list[Job]:
        query = f"SELECT {', '.join(Job._fields)} FROM jobs WHERE {condition} ORDER BY number"
        return [Job(*row) for row in self._database.rows(query, parameters)]
