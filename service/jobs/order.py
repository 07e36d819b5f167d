"""A submission on its way to being computed, and the failures that belong to running it."""

from dataclasses import dataclass, field

from schemas.limits import Limits
from service import intake, worker
from service.core.context import Host
from service.core.cost import Cost
from service.core.errors import TooLargeError, UnusableError
from service.core.messages import Reply, Submission
from service.storage.library import Library
from service.storage.spool import Spool

STORE_DATASET = "datasets"
"""The operation that stores its table. Reading a large one is heavy work like any other."""
INLINE_BYTES = 2**20
"""Larger requests and replies pass through the spool, as Dask would copy them at every hop."""
SHUTTING_DOWN = "The server is shutting down. Try again shortly."


@dataclass(frozen=True)
class Order:
    ticket: str
    """Names it in the spool, and is the id of what it saves."""
    submission: Submission | None = field(default=None, repr=False)
    """None when it is in the spool."""
    durable: bool = False
    """A job's: the reply must be in the spool, and the wait for a worker has no end."""


def plan(submission: Submission, library: Library, limits: Limits, host: Host) -> worker.Work:
    if submission.operation != STORE_DATASET:
        return worker.plan(submission, library, limits, host)
    raw = intake.parse_dataset(submission, limits)

    def store() -> Reply:
        info = library.save_dataset(submission.owner, raw)
        location = ("Location", f"/v1/datasets/{info.id}")
        return Reply(info.model_dump_json().encode(), "application/json", (location,))

    return worker.Work(Cost(), store)


def carry_out(order: Order, library: Library, limits: Limits, host: Host) -> Reply:
    # In one expression, so that a spooled body is freed before the work starts.
    return plan(
        order.submission or Spool(library.store).request(order.ticket),
        library.for_request(order.ticket),
        limits,
        host,
    ).run()


def out_of_time(seconds: float) -> UnusableError:
    return UnusableError(
        f"The work was stopped at the time limit of {seconds:g} s (NEARKIN_TIME_LIMIT_SECONDS). "
        "Send fewer rows, or choose a faster algorithm."
    )


def killed_its_workers() -> TooLargeError:
    return TooLargeError(
        "Every worker process that took on this work was killed, most likely for lack of memory. "
        "Send fewer rows, or give the workers more memory. A damaged Parquet or Arrow file can "
        "also cause this."
    )
