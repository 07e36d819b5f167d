"""A job as the job table has it."""

from dataclasses import dataclass
from datetime import UTC, datetime
from time import time
from typing import Any

from schemas.resources import Job, JobStatus

Failure = dict[str, Any]
"""The fields of a `JobError`."""


def tag_of(key: str) -> str:
    return key.partition("-")[0]


@dataclass(frozen=True)
class Record:
    key: str
    """The owner's tag, then the job's id."""
    ticket: str
    operation: str
    size: int
    """Of the request, in bytes."""
    fingerprint: str | None
    """Of the request, when it came with an idempotency key."""
    created: float
    finished: float | None
    cancelled: bool
    failure: Failure | None
    replica: str | None
    """The API process that has it in hand."""

    def has_expired(self, ttl: float) -> bool:
        return self.finished is not None and self.finished + ttl <= time()

    def describe(self, progress: float | None, ttl: float) -> Job:
        """`progress` is None unless a worker is computing it."""
        status: JobStatus
        if self.finished is None:
            status = "queued" if progress is None else "running"
        elif self.cancelled:
            status = "cancelled"
        else:
            status = "failed" if self.failure else "succeeded"
        return Job.model_validate(
            {
                "id": self.key.rpartition("-")[2],
                "operation": self.operation,
                "status": status,
                "progress": 1.0 if status == "succeeded" else round(min(progress or 0, 0.99), 4),
                "created": datetime.fromtimestamp(self.created, UTC),
                "finished": self.finished,
                "expires": self.finished and self.finished + ttl,
                "error": self.failure if status == "failed" else None,
            }
        )
