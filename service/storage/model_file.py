"""A model as a file that can be taken to another server.

    nearkin-model 1 SHA256\\n    the digest is of all that follows this line
    the description as JSON\\n
    the arrays, as an uncompressed npz

These are the two parts under which every release has stored a model.
"""

import re
from hashlib import sha256

from service.core.errors import UnreadableError, UnsupportedError

VERSION = 1
_FIRST_LINE = re.compile(rb"nearkin-model ([0-9]{1,9}) ([0-9a-f]{64})\n")


def pack(spec: bytes, arrays: bytes) -> bytes:
    digest = sha256(spec + b"\n")
    digest.update(arrays)
    return b"".join(
        [f"nearkin-model {VERSION} {digest.hexdigest()}\n".encode(), spec, b"\n", arrays]
    )


def unpack(file: bytes) -> tuple[bytes, bytes]:
    """The digest shows damage. Anyone can recompute it, so the parts remain untrusted."""
    if (first := _FIRST_LINE.match(file)) is None:
        raise UnreadableError(
            "This is not a model file. Send what GET /v1/models/{id}/file gave, unchanged; "
            "with curl, use --data-binary @FILE."
        )
    if int(first[1]) != VERSION:
        raise UnsupportedError(
            f"This model file has version {int(first[1])}, and this server reads version "
            f"{VERSION}. Upgrade the server."
        )
    start = first.end()
    end = file.find(b"\n", start)
    if end < 0 or sha256(memoryview(file)[start:]).hexdigest().encode() != first[2]:
        raise UnreadableError(
            "The model file is damaged, cut short or altered: its digest does not match. "
            "Export it again."
        )
    return file[start:end], file[end + 1 :]
