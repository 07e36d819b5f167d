"""Closes connections that have stalled. Uvicorn times out only the pause between two requests."""

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

_LEAST_BYTES = 4096
"""An upload that brings less than this in a whole timeout has stalled."""


class WatchedConnection(HttpToolsProtocol):
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._requests = self._received = 0
        self._watch(None)

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def on_headers_complete(self) -> None:
        self._requests += 1
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._received += len(body)
        super().on_body(body)

    def _watch(self, before: object) -> None:
        request, unsent = self.cycle, self.transport.get_write_buffer_size()
        awaits_answer = bool(request and not (request.more_body or request.response_complete))
        state = self._requests, self._received // _LEAST_BYTES, unsent, awaits_answer
        if state == before and (unsent or not awaits_answer):
            self.transport.abort()
        else:
            self._timer = self.loop.call_later(self.timeout_keep_alive, self._watch, state)
