import json
import os
import shlex
import socket
import ssl
from pathlib import Path
from typing import TYPE_CHECKING, Annotated
from urllib.parse import quote, urlsplit

from typer import Argument, Option

from alsolike.cli import options
from alsolike.config.values import as_path, duration_millis, now_millis
from alsolike.errors import ServerError, reason_of, shown

if TYPE_CHECKING:
    from alsolike.cli.first_engine import FirstEngine
    from alsolike.service.settings import ServerSettings

_ACCESS, _PIO = "Access", "PredictionIO"
_MOST_DEFAULT_WORKERS = 8


def serve(
    events: Annotated[Path | None, Argument(help="First make the engine 'default' from this file or folder.")] = None,
    data: options.Data = options.DEFAULT_DATA,
    host: Annotated[str | None, Option(metavar="ADDRESS", help="Where to listen. By default, 127.0.0.1.")] = None,
    port: options.Port = None,
    workers: Annotated[
        int | None, Option(metavar="N", min=1, max=256, help="By default, one for each core, up to 8.")
    ] = None,
    import_root: Annotated[
        list[Path] | None, Option(metavar="DIR", help="A folder that imports may read. By default, the current one.")
    ] = None,
    primary: options.Primary = None,
    items: options.Items = None,
    config: options.Config = None,
    scoring: options.Scoring = None,
    min_events: options.MinEvents = None,
    columns: options.Columns = None,
    time_format: options.TimeFormat = None,
    retrain_every: Annotated[
        str | None, Option(metavar="DURATION", help="If there are new events. By default, 10 minutes; or never.")
    ] = None,
    auth: Annotated[
        bool | None, Option("--auth/--no-auth", help="By default, on unless on loopback.", rich_help_panel=_ACCESS)
    ] = None,
    open_queries: Annotated[
        bool, Option("--open-queries", help="Let anyone use /queries.json.", rich_help_panel=_ACCESS)
    ] = False,
    allow_host: Annotated[
        list[str] | None, Option(metavar="NAME", help="A proxy's name, if auth is off.", rich_help_panel=_ACCESS)
    ] = None,
    tls_cert: Annotated[
        Path | None, Option(metavar="FILE", envvar="ALSOLIKE_TLS_CERT", help="A PEM chain.", rich_help_panel=_ACCESS)
    ] = None,
    tls_key: Annotated[
        Path | None, Option(metavar="FILE", envvar="ALSOLIKE_TLS_KEY", help="Its PEM key.", rich_help_panel=_ACCESS)
    ] = None,
    engine: Annotated[
        str | None, Option(metavar="ID", help="The engine behind /queries.json.", rich_help_panel=_PIO)
    ] = None,
    pio_ports: Annotated[bool, Option("--pio-ports", help="Also listen on these two.", rich_help_panel=_PIO)] = False,
    pio_event_port: Annotated[int, Option(metavar="N", min=0, max=65535, rich_help_panel=_PIO)] = 7070,
    pio_query_port: Annotated[int, Option(metavar="N", min=0, max=65535, rich_help_panel=_PIO)] = 8000,
    stats: Annotated[bool, Option("--stats", help="Count events for /stats.json.", rich_help_panel=_PIO)] = False,
) -> None:
    """Serve the Harness and PredictionIO APIs: live events, queries and training."""
    from alsolike.cli.first_engine import FirstEngine, path_text
    from alsolike.service.access import hash_of
    from alsolike.service.settings import ServerSettings, is_loopback

    first = FirstEngine(
        path_text(events),
        primary,
        path_text(items),
        path_text(config),
        scoring,
        min_events,
        columns,
        time_format,
        retrain_every,
    )
    if not events and first != FirstEngine():
        raise ServerError(
            "Options such as --primary and --config are for a file of events. Name one: alsolike serve EVENTS"
        )
    address, default_port, wants_tls = _listening_address(host)
    if auth is None:
        auth = options.is_on("HARNESS_AUTH_ENABLED") or not is_loopback(address)
    if wants_tls or tls_cert or tls_key:
        _check_certificate(tls_cert, tls_key)
    server_key = os.environ.get("ALSOLIKE_SERVER_KEY")
    settings = ServerSettings(
        data=str(as_path(data).absolute()),
        host=address,
        port=default_port if port is None else port,
        pio_ports=(pio_event_port, pio_query_port) if pio_ports else None,
        workers=workers or min(os.process_cpu_count() or 1, _MOST_DEFAULT_WORKERS),
        auth=auth,
        open_queries=open_queries,
        allowed_hosts=tuple(name.lower() for name in allow_host or ()),
        server_key_hash=hash_of(server_key) if server_key else None,
        tls_certificate=path_text(tls_cert),
        tls_key=path_text(tls_key),
        import_roots=tuple(map(_import_root, import_root or [Path()])),
        engine=engine,
        stats=stats,
        jobs_expire_after=_jobs_expire_after(),
        started=now_millis(),
    )
    run_server(settings, first if events else None)


def run_server(settings: ServerSettings, first: FirstEngine | None) -> None:
    from alsolike.cli.first_engine import make_in_child
    from alsolike.service.children import start_log
    from alsolike.service.home import Home
    from alsolike.web.ports import with_free_ports
    from alsolike.web.supervisor import Supervisor

    home, hints = Home(settings.data), []
    with home.held():
        settings = with_free_ports(settings)
        if first:
            engine_id, user = make_in_child(settings.data, first)
            hints += [] if settings.auth else [f"Try: {_curl(settings, engine_id, user)}"]
        start_log()
        Supervisor(with_free_ports(settings), home.open_store(create=True)).run(hints)


def _curl(settings: ServerSettings, engine_id: str, user: str) -> str:
    query = json.dumps({"user": user, "num": 5})
    return shlex.join(["curl", f"{settings.url}/engines/{quote(engine_id, safe='')}/queries", "-d", query])


def _listening_address(host: str | None) -> tuple[str, int, bool]:
    """The address, the default port, and whether Harness's variables ask for TLS."""
    written = os.environ.get("HARNESS_URI") or "http://localhost:9090"
    try:
        uri = urlsplit(written if "://" in written else f"//{written}")
        name, port = host or uri.hostname or "localhost", 9090 if uri.port is None else uri.port
    except ValueError:
        raise ServerError(f"HARNESS_URI is {shown(written)}. Write it like http://localhost:9090.") from None
    try:
        found = socket.getaddrinfo(name.strip("[]"), None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError) as fault:
        raise ServerError(
            f"Cannot listen on {shown(name)}: {reason_of(fault)}. Give an address of this machine."
        ) from None
    address = min(found, key=lambda each: each[0] != socket.AF_INET)[4][0]
    return str(address), port, uri.scheme == "https" or options.is_on("HARNESS_SSL_ENABLED")


def _check_certificate(certificate: Path | None, key: Path | None) -> None:
    if not (certificate and key):
        raise ServerError("TLS takes both --tls-cert and --tls-key. Give the two PEM files.")
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(as_path(certificate), as_path(key), password="")
    except OSError as fault:
        cause = (
            "they are not a PEM certificate and its unencrypted key"
            if isinstance(fault, ssl.SSLError)
            else reason_of(fault)
        )
        raise ServerError(f"{certificate} and {key} cannot be used for TLS: {cause}.") from None


def _import_root(path: Path) -> str:
    if not as_path(path).is_dir():
        raise ServerError(f"The --import-root {path} is not a folder. Check the path.")
    return str(as_path(path).resolve())


def _jobs_expire_after() -> int:
    try:
        return duration_millis(os.environ.get("JOBS_EXPIRE_AFTER") or "12 hours")
    except ValueError as fault:
        raise ServerError(f"JOBS_EXPIRE_AFTER: {fault}.") from None
