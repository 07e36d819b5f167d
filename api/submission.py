"""Between HTTP and the service's messages. Bytes are read here, never parsed."""

import asyncio
from collections.abc import AsyncIterator, Generator
from contextlib import ExitStack
from dataclasses import replace
from io import BytesIO
from uuid import uuid4

from fastapi import Request, Response
from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from api.auth import owner
from schemas.limits import Limits
from service.core.background import uninterrupted
from service.core.errors import UnreadableError, UnsupportedError
from service.core.messages import Buffer, Reply, Submission, Upload
from service.execution.protocol import INLINE_BYTES
from service.intake.bodies import GZIP_MAGIC, check_body_size
from service.storage.spool import Spool


async def read_submission(request: Request, operation: str) -> Submission:
    body = BytesIO()
    async for chunk in _chunks(request):
        body.write(chunk)
    return _submission(request, operation, body.getvalue())


async def spool_submission(request: Request, operation: str, *, model_id: str = "") -> Submission:
    """A large body goes to the spool as it arrives, and is never held whole."""
    chunks, ticket = _chunks(request), uuid4().hex
    if len(piece := await _gather(chunks)) < INLINE_BYTES:
        return _submission(request, operation, piece, model_id)
    spool, size = Spool(request.app.state.runtime.resources.store), 0
    may_be_job = "prefer" in request.headers or "idempotency-key" in request.headers
    file, stack = spool.new_body(ticket, durable=may_be_job), ExitStack()
    try:
        write = await uninterrupted(asyncio.to_thread(stack.enter_context, file))
        while piece:
            await uninterrupted(asyncio.to_thread(write, piece))
            size, piece = size + len(piece), await _gather(chunks)
    except BaseException as error:
        await uninterrupted(asyncio.to_thread(stack.__exit__, type(error), error, None))
        raise
    await uninterrupted(asyncio.to_thread(stack.close))
    body = Upload(b"", request.headers.get("content-type", ""))
    submission = _submission(request, operation, b"", model_id)
    return replace(submission, body=body, spooled=ticket, spooled_size=size)


def to_response(request: Request, reply: Reply, status: int = 200) -> Response:
    headers = dict(reply.headers)
    if "Location" in headers:
        headers["Location"] = request.scope.get("root_path", "") + headers["Location"]
    if isinstance(reply.rest, Generator):
        return _Download(reply.rest, status, headers, reply.media_type)
    return Response(reply.content, status, headers, reply.media_type)


class _Download(StreamingResponse):
    """Closes its source even if the caller leaves halfway."""

    def __init__(
        self,
        chunks: Generator[Buffer, None, None],
        status: int,
        headers: dict[str, str],
        media_type: str,
    ) -> None:
        super().__init__(chunks, status, headers, media_type)
        self._chunks = chunks

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            await asyncio.to_thread(self._chunks.close)


def _submission(request: Request, operation: str, content: bytes, model_id: str = "") -> Submission:
    return Submission(
        operation,
        body=Upload(content, request.headers.get("content-type", "")) if content else None,
        params=tuple(request.query_params.multi_items()),
        accept=", ".join(request.headers.getlist("accept")),
        owner=owner(request),
        model_id=model_id,
    )


async def _gather(chunks: AsyncIterator[bytes]) -> bytes:
    """Less than `INLINE_BYTES` only at the end."""
    piece = bytearray()
    while len(piece) < INLINE_BYTES and (chunk := await anext(chunks, None)) is not None:
        piece += chunk
    return bytes(piece)


async def _chunks(request: Request) -> AsyncIterator[bytes]:
    limits: Limits = request.app.state.settings
    coding = request.headers.get("content-encoding", "").strip().lower()
    if coding not in ("", "identity", "gzip", "x-gzip"):
        raise UnsupportedError(f"Content-Encoding {coding[:40]} is not supported. Use gzip.")
    if (length := request.headers.get("content-length", "")).isdecimal():
        check_body_size(int(length), limits)
    size, start = 0, b""
    async for chunk in request.stream():
        check_body_size(size := size + len(chunk), limits)
        start = (start + chunk[:2])[:2]
        yield chunk
    if coding.endswith("gzip") and start != GZIP_MAGIC:
        raise UnreadableError("The body is not gzip. Compress it, or leave out Content-Encoding.")
