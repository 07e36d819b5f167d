"""A request and its answer as bytes, free of any web framework and able to cross processes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

Buffer = bytes | memoryview

MODEL_HEADER = "Nearkin-Model"
WARNINGS_HEADER = "Nearkin-Warnings"
STORE_DATASET = "datasets"
"""The operation that stores its table."""
IMPORT_MODEL = "models"
"""The operation that stores a model file."""


@dataclass(frozen=True)
class Upload:
    content: bytes
    media_type: str = ""
    """The `Content-Type` as sent, parameters included."""
    field: str = "data"
    """In a multipart form, the name of the field."""
    filename: str = ""


@dataclass(frozen=True)
class Submission:
    """A request as it arrived. It is parsed where it runs, so never on the event loop."""

    operation: str
    body: Upload | None = None
    """A JSON document with tables and options, a table file, or a form not yet split."""
    files: tuple[Upload, ...] = ()
    """The files of a multipart form."""
    params: tuple[tuple[str, str], ...] = ()
    """Options from the query string and from form fields."""
    accept: str = ""
    owner: str = ""
    """Whose datasets and models it may use."""
    model_id: str = ""
    """The model to use, for `predict`."""

    @property
    def size(self) -> int:
        return sum(len(upload.content) for upload in (self.body, *self.files) if upload)


@dataclass(frozen=True)
class Reply:
    content: Buffer
    media_type: str
    headers: tuple[tuple[str, str], ...] = ()
    rest: Iterator[Buffer] | None = None
    """What follows `content` in a large reply: made as it is read, to spare memory."""

    def whole(self) -> "Reply":
        if self.rest is None:
            return self
        return replace(self, content=b"".join([self.content, *self.rest]), rest=None)
