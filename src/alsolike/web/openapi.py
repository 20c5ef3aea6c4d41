"""The OpenAPI description. Litestar knows the paths, parameters and replies; each route's options give the rest."""

from collections.abc import Iterator
from typing import Any

import msgspec
from litestar import Litestar
from litestar.handlers import HTTPRouteHandler
from litestar.routes import HTTPRoute

from alsolike.web.calls import Access

_SCHEMES = {
    "token": {"type": "http", "scheme": "bearer", "description": "From /auth/token. Not needed while auth is off."},
    "accessKey": {"type": "apiKey", "in": "query", "name": "accessKey", "description": "An app's key."},
}
_SECURITY: dict[Access, list[dict[str, list[str]]]] = {
    Access.PUBLIC: [],
    Access.APP_KEY: [{"accessKey": []}],
    Access.PIO_QUERY: [{"accessKey": []}, {"token": []}],
}
_REFUSAL = {"description": "A refusal. Its reason is under `comment`, or `message` on PredictionIO's event routes."}
_CHANNEL = {"name": "channel", "in": "query", "schema": {"type": "string"}}
_DATE = {"anyOf": [{"type": "string", "format": "date-time"}, {"type": "null"}]}


def operations(app: Litestar) -> Iterator[tuple[str, str, HTTPRouteHandler]]:
    """The path, method and handler of every route."""
    for route in app.routes:
        if isinstance(route, HTTPRoute):
            for method, (handler, _) in route.route_handler_map.items():
                if method != "OPTIONS":
                    yield route.path_format, method.lower(), handler


def completed(description: dict[str, Any], app: Litestar) -> dict[str, Any]:
    components = description["components"]
    components["securitySchemes"] = _SCHEMES
    for path, method, handler in operations(app):
        operation, access = description["paths"][path][method], handler.opt.get("access", Access.ADMIN)
        operation["security"] = _SECURITY.get(access, [{"token": []}])
        operation["responses"] = {
            status: reply for status, reply in operation["responses"].items() if status.startswith("2")
        } | {"default": _REFUSAL}
        if access is Access.APP_KEY:
            operation["parameters"] = [*operation.get("parameters", ()), _CHANNEL]
        if body := handler.opt.get("body"):
            (schema,), named = msgspec.json.schema_components([body], ref_template="#/components/schemas/Sent{name}")
            components["schemas"] |= {f"Sent{name}": each for name, each in named.items()}
            operation["requestBody"] = {"content": {"application/json": {"schema": schema}}}
    # The structs hold these as milliseconds.
    components["schemas"]["SentQuery"]["properties"]["currentDate"] = _DATE
    components["schemas"]["SentDateRange"]["properties"] |= {"after": _DATE, "before": _DATE}
    return description
