"""A multipart form split into tables and options, in memory."""

from dataclasses import dataclass, field, replace

from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header

from schemas.limits import Limits
from schemas.registry import OPERATIONS
from service.core.errors import TooLargeError, UnreadableError
from service.core.messages import Submission, Upload
from service.intake.bodies import essence, gunzip

MAX_PARTS = 10_000
MAX_OPTION_BYTES = 8 * 2**20

_TABLES = {table for operation in OPERATIONS.values() for table in operation.options.tables}
_FIX = "Let your client write the form and its Content-Type, as curl -F data=@FILE does."


@dataclass
class _Part:
    headers: list[tuple[bytearray, bytearray]] = field(default_factory=list)
    chunks: list[bytes] = field(default_factory=list)

    def upload(self) -> Upload:
        headers = {bytes(name).lower(): bytes(value) for name, value in self.headers}
        _, named = parse_options_header(headers.get(b"content-disposition"))
        if b"name" not in named:
            raise UnreadableError(f"A part of the form has no name. {_FIX}")
        return Upload(
            b"".join(self.chunks),
            headers.get(b"content-type", b"").decode("latin-1"),
            named[b"name"].decode(errors="replace"),
            named.get(b"filename", b"").decode(errors="replace"),
        )


def split_form(submission: Submission, limits: Limits) -> Submission:
    """The submission with its body, if that is a form, as files and options."""
    body = submission.body
    if body is None or essence(body.media_type) != "multipart/form-data":
        return submission
    files, options = [], []
    for upload in map(_Part.upload, _parts(gunzip(body.content, limits), body.media_type)):
        if upload.filename or upload.field in _TABLES:
            files.append(upload)
        else:
            options.append(upload)
    if sum(len(option.content) for option in options) > MAX_OPTION_BYTES:
        raise TooLargeError(
            f"The form's options are larger than {MAX_OPTION_BYTES:,} bytes. "
            "Send a table in a file field, such as `data`."
        )
    fields = [(option.field, option.content.decode(errors="replace")) for option in options]
    return replace(submission, body=None, files=tuple(files), params=(*submission.params, *fields))


def _parts(content: bytes, media_type: str) -> list[_Part]:
    boundary = parse_options_header(media_type)[1].get(b"boundary")
    if not boundary:
        raise UnreadableError(f"The form's Content-Type has no boundary. {_FIX}")
    parts: list[_Part] = []
    ended = False

    def begin() -> None:
        if len(parts) == MAX_PARTS:
            raise TooLargeError(f"The form has more than {MAX_PARTS:,} parts. Send fewer.")
        parts.append(_Part())

    def end() -> None:
        nonlocal ended
        ended = True

    try:
        parser = MultipartParser(
            boundary,
            {
                "on_part_begin": begin,
                "on_header_begin": lambda: parts[-1].headers.append((bytearray(), bytearray())),
                "on_header_field": lambda data, i, j: parts[-1].headers[-1][0].extend(data[i:j]),
                "on_header_value": lambda data, i, j: parts[-1].headers[-1][1].extend(data[i:j]),
                "on_part_data": lambda data, i, j: parts[-1].chunks.append(data[i:j]),
                "on_end": end,
            },
        )
        parser.write(content)
    except FormParserError:
        ended = False
    if not ended:
        raise UnreadableError(f"The multipart form is malformed or cut short. {_FIX}")
    return parts
