"""Talking to a server, with the settings that Harness's command line takes from the environment."""

import os
import ssl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx

from alsolike.cli import options
from alsolike.config.values import as_path
from alsolike.errors import NotFoundError, ServerError, reason_of
from alsolike.service.settings import is_loopback

_SECONDS_TO_CONNECT = 10


class Client:
    def __init__(self) -> None:
        setting = os.environ.get
        self.host, port = setting("HARNESS_SERVER_ADDRESS") or "localhost", setting("HARNESS_SERVER_PORT") or "9090"
        if "/" in self.host:
            raise ServerError(f"HARNESS_SERVER_ADDRESS is {self.host!r}. Give only the host's name or address.")
        host = f"[{self.host}]" if ":" in self.host and "[" not in self.host else self.host
        self.url = f"{'https' if options.is_on('HARNESS_CLI_SSL_ENABLED') else 'http'}://{host}:{port}"
        self.certificate = setting("HARNESS_CLI_CERT_PATH") if self.url.startswith("https") else None
        self.user_id, self.secret_file = setting("ADMIN_USER_ID"), setting("ADMIN_USER_SECRET_LOCATION")
        self.uses_auth = options.is_on("HARNESS_CLI_AUTH_ENABLED", default=bool(self.secret_file))

    def call(self, method: str, path: str, **request: Any) -> Any:
        """The reply's JSON, or its text."""
        with self.stream(method, path, **request) as reply:
            reply.read()
            return reply.json() if "json" in reply.headers.get("content-type", "") else reply.text

    @contextmanager
    def stream(self, method: str, path: str, **request: Any) -> Iterator[httpx.Response]:
        try:
            with self._session() as session:
                if self.uses_auth and path != "/":
                    grant = session.post(
                        "/auth/token", auth=self._credentials(), data={"grant_type": "client_credentials"}
                    )
                    session.headers["Authorization"] = f"Bearer {_checked(grant).json()['access_token']}"
                with session.stream(method, path, **request) as reply:
                    yield _checked(reply)
        except (httpx.HTTPError, httpx.InvalidURL) as fault:
            raise ServerError(
                f"The server at {self.url} does not answer: {reason_of(fault)}. Start it with alsolike serve, "
                "or check HARNESS_SERVER_ADDRESS, HARNESS_SERVER_PORT and HARNESS_CLI_SSL_ENABLED."
            ) from None

    def _session(self) -> httpx.Client:
        try:
            trust = ssl.create_default_context(cafile=self.certificate and as_path(self.certificate))
        except OSError as fault:
            raise ServerError(f"HARNESS_CLI_CERT_PATH cannot be used: {reason_of(fault)}. Name a PEM file.") from None
        timeout = httpx.Timeout(None, connect=_SECONDS_TO_CONNECT)
        return httpx.Client(base_url=self.url, verify=trust, timeout=timeout, trust_env=not is_loopback(self.host))

    def _credentials(self) -> tuple[str, str]:
        if not self.secret_file:
            raise ServerError("Set ADMIN_USER_SECRET_LOCATION to the file that holds the admin's secret.")
        if not (secret_file := as_path(self.secret_file)).is_file():
            raise ServerError(f"ADMIN_USER_SECRET_LOCATION is {secret_file}, which is not a file. Check the path.")
        if not self.user_id and not secret_file.with_suffix(".id").is_file():
            raise ServerError("Set ADMIN_USER_ID to the id that the secret belongs to.")
        return self.user_id or _line_of(secret_file.with_suffix(".id")), _line_of(secret_file)


def _line_of(path: Path) -> str:
    return path.read_text("utf-8-sig", "replace").strip()


def _checked(reply: httpx.Response) -> httpx.Response:
    if reply.is_success:
        return reply
    reply.read()
    reason = reply.text[:1000]
    with suppress(ValueError, LookupError, TypeError):
        reason = reply.json()["comment"]
    if reply.status_code == 401 and "authorization" not in reply.request.headers:
        reason = "The server has auth on. Set ADMIN_USER_SECRET_LOCATION to the admin.secret in its data folder."
    raise (NotFoundError if reply.status_code == 404 else ServerError)(f"{reason} (HTTP {reply.status_code})")
