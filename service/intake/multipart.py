"""A multipart form split into tables and options."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from io import BytesIO
from typing import Protocol, TypeVar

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


class _Writable(Protocol):
    def write(self, chunk: bytes, /) -> object: ...


File = TypeVar("File", bound=_Writable)


@dataclass
class _Part:
    headers: list[tuple[bytearray, bytearray]] = field(default_factory=list)
    content: _Writable = field(default_factory=BytesIO)

    def label(self) -> Upload:
        headers = {bytes(name).lower(): bytes(value) for name, value in self.headers}
        _, named = parse_options_header(headers.get(b"content-disposition"))
        if b"name" not in named:
            raise UnreadableError(f"A part of the form has no name. {_FIX}")
        return Upload(
            b"",
            headers.get(b"content-type", b"").decode("latin-1"),
            named[b"name"].decode(errors="replace"),
            named.get(b"filename", b"").decode(errors="replace"),
        )


def is_form(body: Upload) -> bool:
    return essence(body.media_type) == "multipart/form-data"


def split_form(submission: Submission, limits: Limits) -> Submission:
    """The submission with its body, if that is a form, as files and options."""
    if (body := submission.body) is None or not is_form(body):
        return submission
    parts, fields = read_form([gunzip(body.content, limits)], body.media_type, BytesIO)
    files = tuple(replace(label, content=file.getvalue()) for label, file in parts)
    return replace(submission, body=None, files=files, params=(*submission.params, *fields))


def read_form(
    chunks: Iterable[bytes], media_type: str, new_file: Callable[[], File]
) -> tuple[list[tuple[Upload, File]], list[tuple[str, str]]]:
    """The files, each with its names, and the options."""
    boundary = parse_options_header(media_type)[1].get(b"boundary")
    if not boundary:
        raise UnreadableError(f"The form's Content-Type has no boundary. {_FIX}")
    parts: list[_Part] = []
    files: list[tuple[Upload, File]] = []
    options: list[tuple[str, BytesIO]] = []
    ended = False

    def begin() -> None:
        if len(parts) == MAX_PARTS:
            raise TooLargeError(f"The form has more than {MAX_PARTS:,} parts. Send fewer.")
        parts.append(_Part())

    def begin_content() -> None:
        label = parts[-1].label()
        if label.filename or label.field in _TABLES:
            files.append((label, new_file()))
            parts[-1].content = files[-1][1]
        else:
            options.append((label.field, BytesIO()))
            parts[-1].content = options[-1][1]

    def add(data: bytes, start: int, stop: int) -> None:
        parts[-1].content.write(data[start:stop])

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
                "on_headers_finished": begin_content,
                "on_part_data": add,
                "on_end": end,
            },
        )
        for chunk in chunks:
            parser.write(chunk)
    except FormParserError:
        ended = False
    if not ended:
        raise UnreadableError(f"The multipart form is malformed or cut short. {_FIX}")
    if sum(content.tell() for _, content in options) > MAX_OPTION_BYTES:
        raise TooLargeError(
            f"The form's options are larger than {MAX_OPTION_BYTES:,} bytes. "
            "Send a table in a file field, such as `data`."
        )
    return files, [(name, content.getvalue().decode(errors="replace")) for name, content in options]
