"""Harness's routes for the system, for engines and for their jobs."""

import asyncio
from contextlib import suppress
from typing import Annotated, Any, get_args

import msgspec
from litestar import Router, delete, get, post
from litestar.params import FromPath, FromQuery, QueryParameter

from alsolike import __version__
from alsolike.config import lenient_json
from alsolike.config.parse import Document
from alsolike.config.values import instant_text, now_millis
from alsolike.errors import ConfigError, DataError, StoreError
from alsolike.service import engines, jobs
from alsolike.service.engines import Engine
from alsolike.store.jobs import Job, Status
from alsolike.store.store import Store
from alsolike.web.calls import Access, Call
from alsolike.web.routing import Details, EngineId, TheCall
from alsolike.web.shapes import BatchTrain, Comment, EngineStatus, JobStatus, ModelStatus, StartedJob, decoded

Wait = Annotated[bool, QueryParameter(description="Reply only when the job has finished, and add its report.")]


@get("/system", summary="Describe the server")
async def system(call: TheCall) -> dict[str, str]:
    return {
        "buildVersion": __version__,
        "gitBranch": "",
        "gitHash": "",
        "harnessURI": call.node.settings.url,
        "mongoURI": "built in",
        "elasticsearchURI": "built in",
    }


@get("/system/health", summary="Whether the store can be read, and the models opened")
async def health(call: TheCall) -> dict[str, str]:
    store_status = "red"
    with suppress(StoreError):
        call.node.store.revisions()
        store_status = "green"
    return {"mongoStatus": store_status, "elasticsearchStatus": "green" if call.node.models.is_whole() else "red"}


def _status(store: Store, engine: Engine, details: bool) -> EngineStatus:
    its_jobs = [JobStatus.of(job, details=details) for job in store.jobs.of_engine(engine.number)]
    its_jobs.sort(key=lambda job: get_args(Status).index(job.status.name))
    status = EngineStatus({"engineId": engine.id} | engine.document, its_jobs)
    if details:
        models = store.models.of_engine(engine.number)
        status.models = [
            ModelStatus(
                role,
                instant_text(models[role].trained),
                msgspec.json.decode(store.models.report(models[role].id) or "{}"),
            )
            for role in ("current", "previous")
            if role in models
        ]
    return status


@get("/engines", summary="The status of each engine that the caller may use", access=Access.ANY_USER)
async def list_engines(call: TheCall, details: Details = False) -> list[EngineStatus]:
    known = call.node.registry.engines.values()
    return [_status(call.node.store, engine, details) for engine in known if call.caller.may_use(engine.id)]


@get("/engines/{engine_id:str}", summary="An engine's config and jobs", access=Access.CLIENT)
async def engine_status(call: TheCall, engine_id: EngineId, details: Details = False) -> EngineStatus:
    return _status(call.node.store, call.node.registry.engine(engine_id), details)


async def _config(call: Call) -> Document:
    text = await call.text()
    return Document(await asyncio.to_thread(lenient_json.decode, text, "The config", ConfigError), "The config")


@post("/engines", summary="Create an engine", body=dict[str, Any])
async def create_engine(call: TheCall) -> Comment:
    engine_id, warnings = await asyncio.to_thread(engines.create_engine, call.node.store, await _config(call))
    return Comment(f"EngineId: {engine_id} created", warnings)


@post(
    ["/engines/{engine_id:str}", "/engines/{engine_id:str}/configs"],
    summary="Replace an engine's config",
    status_code=200,
    body=dict[str, Any],
)
async def update_engine(call: TheCall, engine_id: EngineId) -> Comment:
    call.node.registry.engine(engine_id)
    warnings = await asyncio.to_thread(engines.update_engine, call.node.store, engine_id, await _config(call))
    return Comment(f"EngineId: {engine_id} updated", warnings)


@delete("/engines/{engine_id:str}", summary="Delete an engine, with its events and models", status_code=200)
async def delete_engine(call: TheCall, engine_id: EngineId) -> Comment:
    await asyncio.to_thread(engines.delete_engine, call.node.store, engine_id)
    return Comment(f"EngineId: {engine_id} deleted")


async def _outcome(store: Store, job: Job, wait: bool) -> JobStatus:
    while wait and job.finished is None:
        await asyncio.sleep(0.05)
        job = store.jobs.get(job.id) or job._replace(status="cancelled", finished=job.created)  # with its engine
    return JobStatus.of(job, details=wait)


@post("/engines/{engine_id:str}/jobs", summary="Train, or run a db-cleaner", status_code=200)
async def train(call: TheCall, engine_id: EngineId, wait: Wait = False) -> StartedJob:
    job = await asyncio.to_thread(jobs.submit, call.node.store, engine_id, "train")
    return StartedJob(await _outcome(call.node.store, job, wait), "Started train Job on Spark")


@delete("/engines/{engine_id:str}/jobs/{job_id:str}", summary="Cancel a job", status_code=200)
async def cancel_job(call: TheCall, engine_id: EngineId, job_id: FromPath[str]) -> Comment:
    await asyncio.to_thread(jobs.cancel, call.node.store, call.node.registry.engine(engine_id), job_id)
    return Comment(f"Job {job_id} aborted successfully")


@post("/engines/{engine_id:str}/imports", summary="Import a file or folder on the server", status_code=200)
async def import_events(
    call: TheCall,
    engine_id: EngineId,
    import_path: FromQuery[str],
    items: Annotated[bool, QueryParameter(description="The file is a table of items.")] = False,
    columns: FromQuery[str | None] = None,
    time_format: FromQuery[str | None] = None,
    wait: Wait = False,
) -> JobStatus:
    call.node.registry.engine(engine_id)
    if not import_path:
        raise DataError("import_path is empty. Name a file or folder on the server.")
    jobs.importable(import_path, call.node.settings)
    order = jobs.ImportOrder(import_path, items, columns, time_format)
    job = await asyncio.to_thread(jobs.submit, call.node.store, engine_id, "import", order)
    return await _outcome(call.node.store, job, wait)


@post("/engines/{engine_id:str}/rollback", summary="Go back to the previous model", status_code=200)
async def roll_back(call: TheCall, engine_id: EngineId) -> Comment:
    model = await jobs.roll_back(call.node.store, call.node.registry.engine(engine_id))
    return Comment(f"The model of {instant_text(model.trained)} serves again")


@post(
    "/commands/batch-train",
    summary="Train; the reply is the job's id",
    status_code=200,
    body=BatchTrain,
    media_type="application/json",
)
async def batch_train(call: TheCall) -> Any:
    order = decoded(await call.text(), BatchTrain)
    return msgspec.Raw(
        msgspec.json.encode((await asyncio.to_thread(jobs.submit, call.node.store, order.engine_id, "train")).id)
    )


@get("/commands/{command:path}", summary="A job's status, or with list/engines or list/commands, their ids")
async def command_status(call: TheCall, command: FromPath[str]) -> Any:
    store, name = call.node.store, command.strip("/")
    if name == "list/engines":
        return list(call.node.registry.engines)
    if name == "list/commands":
        return [job.id for job in store.jobs.unfinished()]
    return msgspec.Raw(msgspec.json.encode(job.status if (job := store.jobs.get(name)) else "no such command"))


@delete("/commands/{command:path}", summary="Cancel a job, if it is unfinished", status_code=200)
async def cancel_command(call: TheCall, command: FromPath[str]) -> bool:
    await asyncio.to_thread(call.node.store.jobs.finish, command.strip("/"), "cancelled", now_millis())
    return True


router = Router(
    "/",
    tags=["Engines"],
    route_handlers=[
        system, health, list_engines, engine_status, create_engine, update_engine, delete_engine,
        train, cancel_job, import_events, roll_back, batch_train, command_status, cancel_command,
    ],
)  # fmt: skip
