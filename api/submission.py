"""Between HTTP and the service's messages. Bytes are read here, never parsed."""

from io import BytesIO

from fastapi import Request, Response

from api.auth import owner
from schemas.limits import Limits
from service.core.errors import UnreadableError, UnsupportedError
from service.core.messages import Reply, Submission, Upload
from service.intake.bodies import GZIP_MAGIC, check_body_size


async def read_submission(request: Request, operation: str, *, model_id: str = "") -> Submission:
    limits: Limits = request.app.state.settings
    content = await _read_body(request, limits)
    media_type = request.headers.get("content-type", "")
    return Submission(
        operation,
        body=Upload(content, media_type) if content else None,
        params=tuple(request.query_params.multi_items()),
        accept=", ".join(request.headers.getlist("accept")),
        owner=owner(request),
        model_id=model_id,
    )


def to_response(request: Request, reply: Reply, status: int = 200) -> Response:
    headers = dict(reply.headers)
    if "Location" in headers:
        headers["Location"] = request.scope.get("root_path", "") + headers["Location"]
    return Response(reply.content, status, headers, reply.media_type)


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
