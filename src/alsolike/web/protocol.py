"""Uvicorn's HTTP/1.1, with a limit on headers, none on idleness, and one write to a reply."""

import asyncio
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

LARGEST_HEAD = 1 << 16  # a request's line and headers

_SECONDS_TO_BEGIN = 300  # for a connection that has never made a request


class _Joining:
    """A transport that sends a reply's head with its body. Sent apart, the head costs as much as a query does."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self._head = transport, b""
        self.is_closing = transport.is_closing

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if not self._head and data.startswith(b"HTTP/1.1 2"):
            self._head = data
        else:
            data, self._head = self._head + data, b""
            self._transport.write(data)

    def flush(self) -> None:
        if self._head:
            self.write(b"")

    def close(self) -> None:
        if not self.is_closing():
            self.flush()
        self._transport.close()


class HttpProtocol(HttpToolsProtocol):
    transport: Any
    _head_bytes = 0  # httptools would collect them without end

    def connection_made(self, transport: Any) -> None:
        joining: Any = _Joining(transport)
        super().connection_made(joining)
        self._first_request = self.loop.call_later(_SECONDS_TO_BEGIN, lambda: self.cycle or transport.close())

    def connection_lost(self, exc: Exception | None) -> None:
        self._first_request.cancel()
        super().connection_lost(exc)

    def on_response_complete(self) -> None:
        """No timer closes an idle connection: Harness's client would fail its next call."""
        self.transport.flush()
        if self.pipeline:
            super().on_response_complete()
        elif not self.transport.is_closing():
            self.flow.resume_reading()

    def data_received(self, data: Any) -> None:
        for start in range(0, len(data), LARGEST_HEAD + 1):
            self._head_bytes += len(part := data[start : start + LARGEST_HEAD + 1])
            super().data_received(part)
            if self.transport.is_closing():
                return
            if self._head_bytes > LARGEST_HEAD:
                self.send_400_response(f"The request's headers are larger than the limit of {LARGEST_HEAD:,} bytes.")
                return

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._head_bytes = 0
        super().on_message_complete()
