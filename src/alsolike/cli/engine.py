"""`alsolike engine`, also called hctl and harness-cli: Harness's command line."""

import json
import time
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import quote

from typer import Argument, Option, Typer

from alsolike.cli import display, options
from alsolike.config.values import as_path
from alsolike.errors import ConfigError, NotFoundError, ServerError

if TYPE_CHECKING:
    from alsolike.cli.client import Client

app = Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    help="Manage a running server's engines and users.",
)

EngineId = Annotated[str, Argument(metavar="ID", help="The engine's id.")]
ConfigFile = Annotated[Path, Argument(metavar="FILE", help="A Harness or PredictionIO engine config.")]
User = Annotated[str, Argument(help="The user's id.")]
RoleEngine = Annotated[str | None, Argument(metavar="[ID]", help="For a client, its engine, or * for all.")]
Wait = Annotated[bool, Option("--wait", help="Show progress until the job has finished, and fail if it does.")]


class Topic(StrEnum):
    SYSTEM = "system"
    ENGINES = "engines"
    USERS = "users"


class Role(StrEnum):
    CLIENT = "client"
    ADMIN = "admin"


def _client() -> Client:
    from alsolike.cli.client import Client

    return Client()


def _path(*segments: str) -> str:
    if any(segment in ("", ".", "..") for segment in segments):
        raise ConfigError("An id cannot be empty or only dots. Check the command's arguments.")
    return "".join(f"/{quote(segment, safe='', errors='replace')}" for segment in segments)


def _print(reply: object) -> None:
    for line in json.dumps(reply, indent=2, ensure_ascii=False).split("\n"):
        display.say(line)


def _config(file: Path) -> tuple[Any, str | None]:
    """The config, and its engine's id. Only the server fills in variables."""
    from alsolike.config.parse import engine_id_of, open_config

    document = open_config(as_path(file))
    return document.content, engine_id_of(document)


def _named_config(file: Path) -> tuple[Any, str]:
    content, engine_id = _config(file)
    if engine_id is None:
        raise ConfigError(f'The config {file} is not valid: the key "engineId" is required.')
    return content, engine_id


@app.command()
def status(
    topic: Annotated[Topic | None, Argument()] = None,
    name: Annotated[str | None, Argument(metavar="[ID]", help="One engine or user.")] = None,
    details: Annotated[bool, Option("--details", help="Add progress, reports and models.")] = False,
) -> None:
    """Whether the server is up, or what it has."""
    client = _client()
    if topic is None:
        display.say(f"Server: {client.url}")
        display.say(f"Credentials: {client.secret_file if client.uses_auth else 'none are sent'}")
        display.say(str(client.call("GET", "/")))
    else:
        path = _path(*["auth"] * (topic is Topic.USERS), topic, *([] if name is None else [name]))
        _print(client.call("GET", path, params={"details": "true"} if details else {}))


@app.command()
def add(file: ConfigFile) -> None:
    """Create an engine."""
    _print(_client().call("POST", "/engines", content=_as_json(_config(file)[0])))


@app.command()
def update(file: ConfigFile) -> None:
    """Replace the config of the engine that the file names."""
    content, engine_id = _named_config(file)
    _print(_client().call("POST", _path("engines", engine_id, "configs"), content=_as_json(content)))


def _as_json(content: object) -> bytes:
    return json.dumps(content).encode()


@app.command()
def delete(
    engine_id: Annotated[str | None, Argument(metavar="[ID]")] = None,
    config: Annotated[Path | None, Option("-c", "--config", metavar="FILE", help="Take the id from a config.")] = None,
) -> None:
    """Delete an engine, with its events and models. It does not ask first."""
    if (engine_id is None) == (config is None):
        raise ConfigError("Give either the engine's id or -c FILE.")
    from alsolike.config.parse import Document, is_cleaner

    client, (content, engine_id) = _client(), _named_config(config) if config else (None, str(engine_id))
    path = _path("engines", engine_id)
    try:
        # Without an engineId, a db-cleaner's config names the recommender of its app.
        if content and is_cleaner(Document(content, "")) != is_cleaner(
            Document(client.call("GET", path)["engineParams"], "")
        ):
            raise NotFoundError(f"The engine {engine_id!r} is of another kind than {config}, so it was left alone.")
        _print(client.call("DELETE", path))
    except NotFoundError as absent:  # scripts delete before they add
        _print({"comment": str(absent)})


@app.command("import")
def import_events(
    engine_id: EngineId,
    path: Annotated[str, Argument(help="A file or folder on the server.")],
    items: Annotated[bool, Option("--items", help="It is a table of items.")] = False,
    columns: options.Columns = None,
    time_format: options.TimeFormat = None,
    wait: Wait = False,
) -> None:
    """Start to import events, in any format that train reads."""
    from alsolike.service.settings import is_loopback

    client = _client()
    if path and is_loopback(client.host) and as_path(path).exists():
        path = str(as_path(path).absolute())  # the server may have another working folder
    given = {"import_path": path, "items": items or None, "columns": columns, "time_format": time_format}
    job = client.call(
        "POST",
        _path("engines", engine_id, "imports"),
        params={key: value for key, value in given.items() if value is not None},
    )
    _follow(client, engine_id, job) if wait else _print(job)


@app.command()
def export(engine_id: EngineId, path: Annotated[Path, Argument(help="The file to write, on this machine.")]) -> None:
    """Write an engine's events as lines that import takes."""
    from alsolike.cli.exports import write_lines

    with _client().stream("GET", _path("engines", engine_id, "export")) as reply:
        _print({"comment": write_lines(reply.iter_bytes(), path, engine_id)})


@app.command()
def train(engine_id: EngineId, wait: Wait = False) -> None:
    """Start to train."""
    client = _client()
    started = client.call("POST", _path("engines", engine_id, "jobs"))
    _follow(client, engine_id, started["description"]) if wait else _print(started)


def _follow(client: Client, engine_id: str, job: dict[str, Any]) -> None:
    from alsolike.progress import showing

    step, percent = None, 0
    with showing(True, compiles=False) as progress:
        while "completedAt" not in job:
            if now := job.get("progress"):
                if now["step"] != step:
                    step, percent = now["step"], 0
                    progress.step(now["step"], 100 if "done" in now else None)
                before, percent = percent, round(100 * now.get("done", 0))
                progress.advance(percent - before)
            time.sleep(0.2)
            known = client.call("GET", _path("engines", engine_id), params={"details": "true"})["jobStatuses"]
            if not (found := [each for each in known if each["jobId"] == job["jobId"]]):
                raise ServerError(f"The server no longer lists the job {job['jobId']}.")
            job = found[0]
    _print(job)
    if job["status"]["name"] != "successful":
        raise ServerError(f"The job ended as {job['status']['name']}. {job['comment'].partition('. ')[2]}".strip())


@app.command()
def cancel(engine_id: EngineId, job: Annotated[str, Argument(help="The job's id.")]) -> None:
    """Cancel a job."""
    _print(_client().call("DELETE", _path("engines", engine_id, "jobs", job)))


@app.command()
def rollback(engine_id: EngineId) -> None:
    """Go back to the previous model. A second rollback undoes the first."""
    _print(_client().call("POST", _path("engines", engine_id, "rollback")))


def _permission(role: Role, engine_id: str | None) -> dict[str, str]:
    if role is Role.CLIENT and not engine_id:
        raise ConfigError("Name the client's engine, or '*' for every engine.")
    return {"roleSetId": role.value, "resourceId": engine_id or "*"}


@app.command()
def user_add(role: Role, engine_id: RoleEngine = None) -> None:
    """Add a user, and print its id and secret."""
    _print(_client().call("POST", "/auth/users", json=_permission(role, engine_id)))


@app.command()
def user_delete(user: User) -> None:
    """Delete a user. Its tokens stop working at once."""
    _print(_client().call("DELETE", _path("auth", "users", user)))


@app.command()
def grant(user: User, role: Role, engine_id: RoleEngine = None) -> None:
    """Give a user a role."""
    _print(_client().call("POST", _path("auth", "users", user, "permissions"), json=_permission(role, engine_id)))


@app.command()
def revoke(user: User, role: Role, engine_id: RoleEngine = None) -> None:
    """Take a role from a user."""
    _print(_client().call("DELETE", _path("auth", "users", user, "permissions"), params=_permission(role, engine_id)))
