"""What a supervisor and its compute process say to each other."""

import ctypes
import pickle
from dataclasses import dataclass, field
from enum import Enum
from secrets import token_bytes

from schemas.limits import Limits
from service.core.messages import Submission

INLINE_BYTES = 2**20
"""Larger requests and replies pass through the spool, as Dask would copy them at every hop."""
LENGTH_BYTES = 8


@dataclass(frozen=True)
class Order:
    """A request, with all that a compute process on any machine needs to answer it."""

    ticket: str
    """Names it in the spool, and is the id of what it saves."""
    owner: str
    """The tag of its owner, by which the lanes are shared."""
    size: int
    """Of the request, in bytes."""
    storage: str
    limits: Limits
    submission: Submission | None = field(default=None, repr=False)
    """None when it is in the spool."""
    durable: bool = False
    """A job's: the reply must be in the spool, and the wait for a worker has no end."""
    step_key: bytes = field(default_factory=token_bytes, repr=False)
    """Signs the steps that a job keeps for another worker to resume from. It is never stored."""


@dataclass(frozen=True)
class Compute:
    """Answered by a `Reply`, or by None once the reply is in the spool."""

    order: Order
    cheaper_than: float | None = None
    """Work that plans to take more seconds than this is not done, and answers `Verdict.HEAVY`."""


@dataclass(frozen=True)
class Fingerprint:
    """Answered by a digest that is the same for the same request, however it was packed."""

    order: Order


@dataclass(frozen=True)
class Part:
    """One part of another process's `Offer`. Answered by pickled bytes."""

    order: Order
    work: bytes = field(repr=False)
    index: int


Task = Compute | Fingerprint | Part


@dataclass(frozen=True)
class Offer:
    """From a compute process, in mid-task: parts that other workers may take.

    The supervisor sends back the index of each part that the process should do itself, which
    answers None, and then the answers of all the other parts, by index.
    """

    work: bytes = field(repr=False)
    parts: int


class Verdict(Enum):
    HEAVY = "heavy"


class Status(ctypes.Structure):
    """In memory that both share, so that neither ever waits for the other."""

    _fields_ = (
        # Written by the compute process.
        ("reading", ctypes.c_bool),
        ("progress", ctypes.c_double),
        # Written by the supervisor.
        ("threads", ctypes.c_int),
        ("workers", ctypes.c_int),
    )


def frame(message: object) -> bytes:
    """A message as it is sent: its length, then its pickle."""
    pickled = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return len(pickled).to_bytes(LENGTH_BYTES) + pickled
