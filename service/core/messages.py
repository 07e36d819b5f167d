"""A request and its answer as bytes, free of any web framework and able to cross processes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

Buffer = bytes | memoryview

MODEL_HEADER = "Nearkin-Model"
WARNINGS_HEADER = "Nearkin-Warnings"
STORE_DATASET = "datasets"
"""The operation that stores its table: as a new dataset, or as a part of `dataset_id`."""
READ_DATASET = "download"
"""The operation that answers with a dataset's rows."""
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
class Sources:
    """The prefixes from which a request may take files by `url`."""

    allowed: tuple[str, ...] = ()
    data_dir: str = ""
    """The files directly in it, such as a key, stay closed even under an allowed prefix."""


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
    dataset_id: str = ""
    """The dataset to add to or to download."""
    spooled: str = ""
    """The ticket of a request whose body was streamed to the spool. `body` is then empty."""
    spooled_size: int = 0
    sources: Sources = Sources()
    added_parts: tuple[str, ...] | None = None
    """For a job: the parts that had been added to datasets when it was accepted."""

    @property
    def size(self) -> int:
        uploads = (upload for upload in (self.body, *self.files) if upload)
        return self.spooled_size + sum(len(upload.content) for upload in uploads)


@dataclass(frozen=True)
class Reply:
    content: Buffer
    media_type: str
    headers: tuple[tuple[str, str], ...] = ()
    rest: Iterator[Buffer] | None = None
    """What follows `content` in a large reply: made as it is read, to spare memory."""
    is_download: bool = False
    """Whether the content was left in the spool, from which the API streams it."""

    def whole(self) -> "Reply":
        if self.rest is None:
            return self
        return replace(self, content=b"".join([self.content, *self.rest]), rest=None)
