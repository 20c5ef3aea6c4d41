"""One request, and whether its sender may make it."""

import hmac
from base64 import b64decode
from contextlib import suppress
from enum import Enum, auto
from typing import Any
from urllib.parse import parse_qsl, unquote

from alsolike.config.values import now_millis
from alsolike.errors import DataError, DeniedError, NotFoundError, TooLargeError, UnknownCallerError, listed, shown
from alsolike.service.access import NOBODY, OPERATOR, Caller, hash_of
from alsolike.service.engines import Engine
from alsolike.service.node import Node
from alsolike.store.credentials import AccessKey

LARGEST_BODY = 1 << 20


def text_of(body: bytes) -> str:
    """The old clients send no body in place of an empty object."""
    try:
        return body.decode("utf-8-sig") or "{}"
    except UnicodeError:
        raise DataError("The request's body is not UTF-8 text. Send JSON in UTF-8.") from None


class Access(Enum):
    """Who may use a route. One that does not say is for admins."""

    PUBLIC = auto()
    ANY_USER = auto()
    CLIENT = auto()  # of the engine in the path
    ADMIN = auto()
    APP_KEY = auto()  # whether auth is on or not, since the key names the app
    PIO_QUERY = auto()
    SERVER_KEY = auto()


class Call:
    __slots__ = ("_headers", "_receive", "caller", "dataset", "key", "node", "scope")

    key: AccessKey  # these two are set for `Access.APP_KEY`
    dataset: int

    def __init__(self, node: Node, scope: Any, receive: Any) -> None:
        self.node, self.scope, self._receive = node, scope, receive
        self._headers: dict[bytes, bytes] = dict(scope["headers"])
        self.caller = NOBODY

    def header(self, name: bytes) -> str | None:
        value = self._headers.get(name)
        return None if value is None else value.decode("latin-1")

    def argument(self, name: str) -> str | None:
        return dict(parse_qsl(self.scope["query_string"].decode(errors="replace"))).get(name)

    def path_after(self, segments: int) -> str:
        """The rest of the path, with every slash in it."""
        return unquote(self.scope["raw_path"].decode(errors="replace").split("/", segments + 1)[-1])

    async def body(self, limit: int = LARGEST_BODY) -> bytes:
        parts, declared, received = [], int(self._headers.get(b"content-length", 0)), 0
        while declared <= limit:
            message = await self._receive()
            if message["type"] != "http.request":
                raise DataError("The request ended before its body did.")
            parts.append(message["body"])
            if (received := received + len(parts[-1])) > limit:
                break
            if not message["more_body"]:
                return b"".join(parts)
        raise TooLargeError(f"The request's body is larger than the limit of {limit:,} bytes. Send less at a time.")

    async def text(self) -> str:
        return text_of(await self.body())

    def basic_credentials(self) -> tuple[str, str] | None:
        with suppress(ValueError):
            if encoded := self._authorization("basic"):
                return b64decode(encoded).decode().partition(":")[::2]
        return None

    def _authorization(self, scheme: str) -> str | None:
        given, _, value = (self.header(b"authorization") or "").partition(" ")
        return value.strip() if given.lower() == scheme else None

    def admit(self, access: Access, engine_id: str = "") -> None:
        """Return only if the request may go on."""
        settings = self.node.settings
        if access is Access.APP_KEY:
            self._admit_app()
        elif access is Access.PUBLIC or (access is Access.PIO_QUERY and (settings.open_queries or not settings.auth)):
            pass
        elif access is Access.PIO_QUERY:
            self._admit_query()
        elif (
            access is Access.SERVER_KEY
            and settings.server_key_hash
            and not (settings.auth and self._authorization("bearer"))
        ):
            if not hmac.compare_digest(hash_of(self._sent_key() or ""), settings.server_key_hash):
                raise UnknownCallerError("Invalid accessKey.")
        else:
            self.caller = self._bearer() if settings.auth else OPERATOR
            if access is Access.CLIENT and not self.caller.may_use(engine_id):
                raise DeniedError(f"This user has no permission for the engine {shown(engine_id)}.")
            if access not in (Access.CLIENT, Access.ANY_USER) and not self.caller.is_admin:
                raise DeniedError("Only an admin may do this.")

    def _bearer(self) -> Caller:
        if not (token := self._authorization("bearer")):
            raise UnknownCallerError(
                "A token is needed. Get one from /auth/token, and send 'Authorization: Bearer TOKEN'."
            )
        return self.node.tokens.caller(token, now_millis())

    def _sent_key(self) -> str | None:
        return self.argument("accessKey") or (self.basic_credentials() or ("",))[0] or None

    def _app_key(self) -> AccessKey:
        if not (sent := self._sent_key()):
            raise UnknownCallerError("Missing accessKey.")
        if not (key := self.node.registry.access_key(hash_of(sent))):
            raise UnknownCallerError("Invalid accessKey.")
        return key

    def _admit_app(self) -> None:
        self.key, channel = self._app_key(), self.argument("channel") or ""
        if not (dataset := self.node.registry.datasets.get((self.key.app_name, channel))):
            raise UnknownCallerError(f"Invalid channel {shown(channel)}.")
        self.dataset = dataset.id

    def _admit_query(self) -> None:
        if self._sent_key():
            app = self._app_key().app
            is_allowed = app == self.queried_engine().dataset
        else:
            is_allowed = self._bearer().may_use(self.queried_engine().id)
        if not is_allowed:
            raise DeniedError("This key or user has no permission for the engine that answers here.")

    def queried_engine(self) -> Engine:
        """The one that /queries.json answers for."""
        registry, settings = self.node.registry, self.node.settings
        if settings.engine is not None:
            return registry.engine(settings.engine)
        engines = [engine for engine in registry.engines.values() if hasattr(engine.usable_settings, "algorithm")]
        if len(engines) == 1:
            return engines[0]
        if not engines:
            raise NotFoundError("There is no engine yet. Add one with: alsolike engine add FILE")
        names = "" if settings.auth else f" ({listed(engine.id for engine in engines)})"
        raise NotFoundError(
            f"There are several engines{names}. Start the server with --engine to say which answers here."
        )
