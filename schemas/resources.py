"""What the service keeps between requests: datasets, models and jobs."""

from datetime import datetime
from typing import Any, Generic, Literal, TypeVar

from pydantic import Field

from schemas.base import Schema

Item = TypeVar("Item")
JobStatus = Literal["queued", "running", "succeeded", "failed", "cancelled"]


class Resource(Schema):
    id: str
    created: datetime


class DatasetInfo(Resource):
    rows: int
    columns: list[str]
    """The column names, in order."""
    size: int | None = None
    """The bytes that it takes in storage. Release 0.1 didn't record them."""
    parts: int = 1
    """How many requests its rows came in."""


class ModelInfo(Resource):
    kind: Literal["clustering", "classifier", "index"]
    rows: int
    """How many rows it was fitted on."""
    columns: list[str]
    """The columns that a table must have to be labelled."""
    used: dict[str, Any]
    """The options it was fitted with."""


class JobError(Schema):
    status: int
    """The HTTP status that the same request would have had without a job."""
    detail: str


class Job(Resource):
    operation: str
    status: JobStatus
    progress: float = Field(ge=0, le=1)
    finished: datetime | None = None
    expires: datetime | None = None
    """When the job and its result will be removed."""
    error: JobError | None = None
    """Why it failed."""


class Paging(Schema):
    limit: int = Field(50, ge=1, le=500)
    """The most items to return."""
    offset: int = Field(0, ge=0, le=10**9)
    """How many of the newest items to skip."""


class Page(Schema, Generic[Item]):
    items: list[Item]
    """Newest first."""
    next_offset: int | None
    """The `offset` of the next page, or null on the last."""


class Download(Schema):
    format: Literal["parquet", "csv"] = "parquet"
    """Parquet has a type for each column. CSV has the cells as they were typed."""
