"""A body as it was sent: its size, its gzip and its media type. The API process may use this."""

import gzip
import zlib
from collections.abc import Iterator
from io import BytesIO
from typing import IO

from schemas.limits import Limits
from service.core.errors import TooLargeError, UnreadableError

GZIP_MAGIC = b"\x1f\x8b"

_CHUNK = 1 << 20


def check_body_size(size: int, limits: Limits, what: str = "The body") -> None:
    if size > limits.max_body_bytes:
        raise TooLargeError(
            f"{what} is larger than the limit of {limits.max_body_bytes:,} bytes "
            "(NEARKIN_MAX_BODY_BYTES). Send fewer rows or columns, or a Parquet file."
        )


def gunzip(content: bytes, limits: Limits, spent: int = 0) -> bytes:
    """Undo gzip, if it is that. `spent` is what the request's other files came to."""
    if not content.startswith(GZIP_MAGIC):
        return content
    plain = BytesIO()
    plain.writelines(gunzipped(BytesIO(content), limits, spent))
    return plain.getvalue()


def gunzipped(file: IO[bytes], limits: Limits, spent: int = 0) -> Iterator[bytes]:
    try:
        with gzip.GzipFile(fileobj=file, mode="rb") as stream:
            while chunk := stream.read(_CHUNK):
                check_body_size(spent := spent + len(chunk), limits, "Decompressed, the body")
                yield chunk
    except (OSError, EOFError, zlib.error):
        raise UnreadableError(
            "The gzip data is damaged or cut short. With curl, send it by --data-binary, not -d."
        ) from None


def essence(media_type: str) -> str:
    """A media type without its parameters."""
    return media_type.partition(";")[0].strip().lower()
