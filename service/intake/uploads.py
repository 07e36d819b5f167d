"""A request's uploads as files, which may be too large for memory. Temporary ones have no name."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from hashlib import sha256
from io import BytesIO
from tempfile import TemporaryFile
from typing import IO

from schemas.limits import Limits
from service.core.errors import StorageFullError
from service.core.messages import Submission, Upload
from service.intake.bodies import GZIP_MAGIC, gunzipped
from service.intake.multipart import is_form, read_form
from service.storage.accounts import digest
from service.storage.spool import Spool

_CHUNK = 1 << 20
_SMALL_BYTES = 1 << 22


@dataclass(frozen=True)
class OpenUpload:
    label: Upload
    """Its names and media type, without content."""
    file: IO[bytes]

    @property
    def size(self) -> int:
        return self.file.seek(0, os.SEEK_END)

    def read(self, most: int = -1) -> Upload:
        self.file.seek(0)
        return replace(self.label, content=self.file.read(most))

    def chunks(self) -> Iterator[bytes]:
        self.file.seek(0)
        return iter(partial(self.file.read, _CHUNK), b"")

    def digest(self) -> str:
        summary = sha256()
        for chunk in self.chunks():
            summary.update(chunk)
        return summary.hexdigest()

    def gunzip(self, limits: Limits, stack: ExitStack, spent: int = 0) -> "OpenUpload":
        if self.read(len(GZIP_MAGIC)).content != GZIP_MAGIC:
            return self
        self.file.seek(0)
        return replace(self, file=buffered(gunzipped(self.file, limits, spent), stack))


class Buffer:
    """A file that moves from memory to the temporary folder as it grows."""

    def __init__(self, stack: ExitStack) -> None:
        self._stack = stack
        self.file: IO[bytes] = BytesIO()

    def write(self, chunk: bytes) -> None:
        try:
            if isinstance(small := self.file, BytesIO) and small.tell() > _SMALL_BYTES:
                self.file = TemporaryFile()  # noqa: SIM115
                self._stack.callback(self._close)
                self.file.write(small.getvalue())
            self.file.write(chunk)
            self.file.flush()
        except OSError as error:
            raise StorageFullError(
                f"The worker's temporary folder can't hold the file ({error.strerror}). Send "
                "smaller parts, or give it more space (TMPDIR)."
            ) from error

    def _close(self) -> None:
        with suppress(OSError):  # It tries again to write what didn't fit.
            self.file.close()


def buffered(chunks: Iterable[bytes], stack: ExitStack) -> IO[bytes]:
    buffer = Buffer(stack)
    for chunk in chunks:
        buffer.write(chunk)
    return buffer.file


def open_uploads(
    submission: Submission, spool: Spool, limits: Limits, stack: ExitStack
) -> tuple[Submission, list[OpenUpload]]:
    """The submission with its form's options, and its body or files, without their gzip.

    The submission keeps a `body`, now empty, only if that is the one upload.
    """
    sent = [upload for upload in (submission.body, *submission.files) if upload]
    uploads = [OpenUpload(replace(each, content=b""), BytesIO(each.content)) for each in sent]
    if submission.spooled:
        file = spool.open_body(submission.spooled, partial(buffered, stack=stack))
        uploads = [replace(uploads[0], file=stack.enter_context(file))]
    body = uploads[0].label if submission.body else None
    submission = replace(submission, body=body, files=())
    if body and is_form(body):
        chunks = uploads[0].gunzip(limits, stack).chunks()
        files, params = read_form(chunks, body.media_type, partial(Buffer, stack))
        uploads = [OpenUpload(label, buffer.file) for label, buffer in files]
        submission = replace(submission, body=None, params=(*submission.params, *params))
    plain: list[OpenUpload] = []
    spent = 0
    for upload in uploads:
        plain.append(upload.gunzip(limits, stack, spent))
        spent += plain[-1].size
    return submission, plain


def with_body(submission: Submission, spool: Spool) -> Submission:
    """The submission with a spooled body in memory."""
    if not submission.spooled or submission.body is None:
        return submission
    with ExitStack() as stack:
        file = spool.open_body(submission.spooled, partial(buffered, stack=stack))
        body = OpenUpload(submission.body, stack.enter_context(file)).read(submission.spooled_size)
    return replace(submission, body=body, spooled="", spooled_size=0)


def fingerprint(submission: Submission, spool: Spool, limits: Limits) -> str:
    """The same for the same request, whatever its form's boundary and however it was gzipped."""
    with ExitStack() as stack:
        submission, uploads = open_uploads(submission, spool, limits, stack)
        files = [
            (each.label.field, each.label.filename, each.label.media_type, each.digest())
            for each in uploads
        ]
    id = submission.model_id or submission.dataset_id
    return digest(ascii((submission.operation, id, submission.params, submission.accept, files)))
