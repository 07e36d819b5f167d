"""Between HTTP and the service's messages. Bytes are read and split here, never parsed."""

from asyncio import to_thread
from io import BytesIO

from fastapi import Request, Response

from api.auth import owner
from api.multipart import split
from schemas.limits import Limits
from service.core.errors import UnreadableError, UnsupportedError
from service.core.messages import Reply, Submission, Upload
from service.intake.documents import GZIP_MAGIC, check_body_size, essence, gunzip

_SPLIT_IN_PLACE_BYTES = 32_768


async def read_submission(request: Request, operation: str, *, model_id: str = "") -> Submission:
    limits: Limits = request.app.state.settings
    content = await _read_body(request, limits)
    media_type = request.headers.get("content-type", "")
    body, files, fields = None, list[Upload](), list[tuple[str, str]]()
    if essence(media_type) != "multipart/form-data":
        body = Upload(content, media_type) if content else None
    elif len(content) > _SPLIT_IN_PLACE_BYTES or content.startswith(GZIP_MAGIC):
        files, fields = await to_thread(lambda: split(gunzip(content, limits), media_type))
    else:
        files, fields = split(content, media_type)
    return Submission(
        operation,
        body=body,
        files=tuple(files),
        params=(*request.query_params.multi_items(), *fields),
        accept=request.headers.get("accept", ""),
        owner=owner(request),
        model_id=model_id,
    )


def to_response(reply: Reply) -> Response:
    return Response(reply.content, headers=dict(reply.headers), media_type=reply.media_type)


async def _read_body(request: Request, limits: Limits) -> bytes:
    coding = request.headers.get("content-encoding", "").strip().lower()
    if coding not in ("", "identity", "gzip", "x-gzip"):
        raise UnsupportedError(f"Content-Encoding {coding[:40]} is not supported. Use gzip.")
    if (length := request.headers.get("content-length", "")).isdecimal():
        check_body_size(int(length), limits)
    body = BytesIO()
    async for chunk in request.stream():
        check_body_size(body.tell() + len(chunk), limits)
        body.write(chunk)
    content = body.getvalue()
    if coding.endswith("gzip") and not content.startswith(GZIP_MAGIC):
        raise UnreadableError("The body is not gzip. Compress it, or leave out Content-Encoding.")
    return content
