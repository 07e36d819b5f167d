"""The program of a compute process: it takes one task after another from its supervisor.

Importing it loads the kernels. On Linux that happens once, in the template that each process is
forked from, so nothing here may compute on import: a library's thread pool doesn't survive a fork.
"""

import gc
import hmac
import logging
import multiprocessing
import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from socket import socket
from typing import Any, cast

from schemas.registry import OPERATIONS
from service import worker
from service.core.context import Answer, Context, Host, Shared
from service.core.errors import NearkinError, TooLargeError
from service.core.messages import Reply, Submission
from service.core.native import allow_native_threads
from service.execution.manifest import load_kernels
from service.execution.protocol import (
    INLINE_BYTES,
    LENGTH_BYTES,
    Compute,
    Fingerprint,
    Offer,
    Order,
    Part,
    Status,
    Task,
    Verdict,
    frame,
)
from service.intake.fields import flat_fields
from service.intake.uploads import fingerprint
from service.storage.library import LargeDatasetError, Library
from service.storage.spool import Spool

logger = logging.getLogger(__name__)

_NICENESS = 5
_SIGNATURE_BYTES = 32
_SMALL_CELLS = 250_000
"""The quick lane doesn't load a stored dataset that is larger."""

_library = cache(Library)

load_kernels()
import_module("service.output.report")
for _operation in OPERATIONS.values():
    flat_fields(_operation.options)
allow_native_threads(1)
# Or each process would copy the template's pages as it collects garbage.
gc.freeze()


class _Channel:
    def __init__(self, connection: socket) -> None:
        self._connection, self._incoming = connection, connection.makefile("rb")

    def exchange(self, message: object) -> Any:
        self._connection.sendall(frame(message))
        self._incoming.read(LENGTH_BYTES)
        return pickle.load(self._incoming)


@dataclass(frozen=True)
class _Parts:
    """An `Offer`'s work. Only compute processes unpickle it."""

    function: Callable[..., Any]
    shared: Any
    parts: Sequence[Any]
    seed: int

    def run(self, index: int, context: Context) -> object:
        """The part's answer with its warnings, or its failure."""
        own = replace(context, seed=self.seed, warnings=[], span=None)
        try:
            return self.function(self.shared, self.parts[index], own), own.warnings
        except BaseException as error:
            return _as_answer(error, "parts")


class SupervisedHost(Host):
    def __init__(self, status: Status, channel: _Channel, background: bool) -> None:
        self.status, self._channel, self._background = status, channel, background
        self._thread, self._is_spreading = threading.get_ident(), False
        self.job: Order | None = None

    def threads(self) -> int:
        return int(self.status.threads)

    def workers(self) -> int:
        return 1 if self._is_spreading else int(self.status.workers)

    def checkpoint(self, progress: float | None) -> None:
        if progress is not None and progress > self.status.progress:
            self.status.progress = progress
        if threading.get_ident() == self._thread:
            # Waking BLAS or OpenMP threads on busy cores costs more than cheap work gains.
            allow_native_threads(self.threads() if self._background else 1)

    def remembered(self, name: str, compute: Callable[[], Answer]) -> Answer:
        if self.job is None:
            return compute()
        # Signed, so that writing to the storage is no way to have a pickle run here.
        spool, ticket = Spool(_library(self.job.storage).store), self.job.ticket
        sign = partial(hmac.digest, self.job.step_key + name.encode(), digest="sha256")
        if kept := spool.step(ticket, name):
            signature, pickled = kept[:_SIGNATURE_BYTES], kept[_SIGNATURE_BYTES:]
            if hmac.compare_digest(signature, sign(pickled)):
                return cast(Answer, pickle.loads(pickled))
        pickled = pickle.dumps(answer := compute())
        spool.put_step(ticket, name, sign(pickled) + pickled)
        return answer

    def spread(
        self,
        function: Callable[[Shared, Any, Context], Answer],
        shared: Shared,
        parts: Sequence[Any],
        context: Context,
    ) -> list[Answer]:
        work = _Parts(function, shared, parts, context.seed)
        answers: dict[int, Any] = {}
        step = self._channel.exchange(Offer(pickle.dumps(work), len(parts)))
        self._is_spreading = True
        while isinstance(step, int):
            answers[step] = work.run(step, context)
            context.checkpoint(min(1, len(answers) * self.status.workers / len(parts)))
            step = self._channel.exchange(None)
        self._is_spreading = False
        answers |= {index: pickle.loads(answer) for index, answer in step.items()}
        for index in range(len(parts)):
            if isinstance(answers[index], NearkinError):
                raise answers[index]
            for warning in answers[index][1]:
                context.warn(warning.code, warning.message)
        return [answers[index][0] for index in range(len(parts))]


def serve(
    connection: socket, status: Status, background: bool, formatter: logging.Formatter | None
) -> None:
    _settle_in(background, formatter)
    channel = _Channel(connection)
    host, answer = SupervisedHost(status, channel, background), None
    with suppress(EOFError, ConnectionError):
        while True:
            answer = perform(channel.exchange(answer), host)


def perform(task: Task, host: SupervisedHost) -> object:
    order = task.order
    host.job = order if order.durable else None
    try:
        host.checkpoint(None)
        match task:
            case Compute():
                return _compute(order, task.cheaper_than, host)
            case Fingerprint():
                spool = Spool(_library(order.storage).store)
                return fingerprint(_submission(order), spool, order.limits)
            case Part():
                context = Context(limits=order.limits, host=host)
                return pickle.dumps(pickle.loads(task.work).run(task.index, context))
    except LargeDatasetError:
        return Verdict.HEAVY
    except BaseException as error:  # A panic in a Rust library is no Exception.
        return _as_answer(error, order.ticket)


def _as_answer(error: BaseException, work: str) -> NearkinError:
    """A new error, since this one's traceback would keep the task's arrays alive."""
    if isinstance(error, NearkinError):
        return type(error)(*error.args)
    if isinstance(error, MemoryError):
        return TooLargeError("The machine ran out of memory. Send fewer rows, or give it more.")
    logger.error("unexpected error", exc_info=error, extra={"fields": {"work": work}})
    return NearkinError(f"This is a fault in Nearkin. Its log has it under {work}.")


def _compute(
    order: Order, cheaper_than: float | None, host: SupervisedHost
) -> Reply | Verdict | None:
    max_cells = None if cheaper_than is None else _SMALL_CELLS
    library = _library(order.storage).for_request(order.ticket, order.limits, max_cells)
    host.status.reading = True
    work = worker.plan(_submission(order), library, order.limits, host)
    host.status.reading = False
    if cheaper_than is not None and work.cost.seconds >= cheaper_than:
        return Verdict.HEAVY
    reply = work.run()
    if not order.durable and reply.rest is None and len(reply.content) <= INLINE_BYTES:
        return reply
    Spool(library.store).put_reply(order.ticket, reply, durable=order.durable)
    return None


def _submission(order: Order) -> Submission:
    return order.submission or Spool(_library(order.storage).store).request(order.ticket)


def _settle_in(background: bool, formatter: logging.Formatter | None) -> None:
    # Ctrl-C reaches the whole process group, and the supervisor stops us in good order.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    handler = logging.StreamHandler()
    handler.setFormatter(formatter)
    logging.basicConfig(handlers=[handler], force=True)
    logging.captureWarnings(True)
    if background and sys.platform != "win32":
        os.nice(_NICENESS)
    if sys.platform == "linux" and (supervisor := multiprocessing.parent_process()):
        import fcntl

        # This pipe closes when the supervisor dies, and SIGIO then ends even an endless kernel.
        fcntl.fcntl(supervisor.sentinel, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(supervisor.sentinel, fcntl.F_SETFL, os.O_ASYNC)
        # When the machine runs out of memory, Linux should kill this process and not the API.
        with suppress(OSError):
            Path("/proc/self/oom_score_adj").write_text("1000")
