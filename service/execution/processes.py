"""Compute processes, and the supervision that holds each to its limits."""

import asyncio
import logging
import multiprocessing
import os
import pickle
import signal
import socket
import sys
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from time import time
from typing import Any, Self

import psutil

from schemas.limits import GIB, Limits
from service.core.background import uninterrupted
from service.core.cores import CORES
from service.core.errors import (
    BusyError,
    NearkinError,
    OutOfMemoryError,
    OutOfTimeError,
    TooLargeError,
    UnreadableError,
)
from service.execution.protocol import LENGTH_BYTES, Offer, Status, Task, frame
from service.storage.store import Store

logger = logging.getLogger(__name__)

PROGRAM = "service.execution.child"
"""The module that a compute process runs. It is named, not imported, to keep it out of this one."""

_WATCH_SECONDS = 0.01
_IDLE_SECONDS = 60
_ATTEMPTS = 3
_SPARE_BYTES = 2**25
"""Allowed on top of the memory limit, for the libraries and threads that a request may start."""

# Forking a process that has loaded the kernels takes milliseconds, and starting afresh seconds.
# Only on Linux are the system's own libraries safe to fork.
_CONTEXT: Any = multiprocessing.get_context("forkserver" if sys.platform == "linux" else "spawn")
# One thread, since `multiprocessing` can lose an exit code when two ask for it at once.
_STARTER = ThreadPoolExecutor(1, thread_name_prefix="processes")

_busy: set["Process"] = set()

ShareOut = Callable[[Offer, Callable[[int], Awaitable[None]]], Awaitable[dict[int, bytes]]]


@dataclass
class Run:
    """A task's limits and surroundings. Its caller may read and change them while it runs."""

    seconds: float
    memory: int
    progress: float = 0.0
    neighbours: int = 0
    """The other tasks on this machine, where they may belong to other supervisors."""
    workers: int = 1
    share_out: ShareOut | None = None
    """Needed with several `workers`. Its second argument does one part in this process."""

    @classmethod
    def within(cls, limits: Limits) -> Self:
        return cls(limits.time_limit_seconds, limits.max_memory_bytes)


class _KilledError(Exception):
    """Someone else killed the process, which may be no fault of its task."""


def _main(program: str, *arguments: Any) -> None:
    import_module(program).serve(*arguments)


class Process:
    """One compute process. It runs one task at a time, so killing it harms no other."""

    _reader: asyncio.StreamReader
    _writer: asyncio.StreamWriter

    @classmethod
    async def start(cls, background: bool) -> Self:
        self, (ours, theirs) = cls(), socket.socketpair()
        await asyncio.wrap_future(_STARTER.submit(self._fork, theirs, background))
        self._reader, self._writer = await asyncio.open_connection(sock=ours)
        try:
            await self._receive()  # It has loaded its kernels.
        except BaseException:
            self.kill()
            raise
        return self

    def _fork(self, connection: socket.socket, background: bool) -> None:
        # Huge pages for large buffers: faulting in a result's memory took a third of writing it.
        os.environ.setdefault("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1")
        # Or the template would import `service` from the current folder, if it has one.
        os.environ["PYTHONSAFEPATH"] = "1"
        _CONTEXT.set_forkserver_preload([PROGRAM])
        self._status = _CONTEXT.RawValue(Status)
        logs = [each for each in logging.root.handlers if type(each) is logging.StreamHandler]
        arguments = PROGRAM, connection, self._status, background, logs and logs[0].formatter
        self._process = _CONTEXT.Process(target=_main, args=arguments, daemon=True)
        with connection:
            self._process.start()
        self._system = psutil.Process(self._process.pid)

    @property
    def is_alive(self) -> bool:
        return not self._reader.at_eof()

    def kill(self) -> Awaitable[int]:
        """Gives its exit code, which need not be awaited."""

        def reap() -> int:
            self._process.join()
            return int(self._process.exitcode)

        self._writer.close()
        with suppress(psutil.NoSuchProcess):
            self._system.kill()
        return asyncio.wrap_future(_STARTER.submit(reap))

    async def run(self, task: Task, run: Run) -> Any:
        """The task's answer, or the error that it ended in. Raises if the process must go."""
        loop, status, order = asyncio.get_running_loop(), self._status, task.order
        # What the process holds already, such as cached models, is not the request's doing.
        ceiling = self._memory() + order.size + run.memory + _SPARE_BYTES
        overrun: NearkinError = _out_of_time(order.limits)

        def watch(*, first: bool = False) -> None:
            nonlocal overrun
            status.threads = max(1, CORES // max(len(_busy), 1 + run.neighbours))
            status.workers, run.progress = run.workers, status.progress
            if first or self._memory() <= ceiling:
                self._timer = loop.call_later(_WATCH_SECONDS, watch)
            elif not clock.expired():
                overrun = _out_of_memory(order.limits)
                clock.reschedule(0)

        status.reading, status.progress = False, 0
        _busy.add(self)
        watch(first=True)
        try:
            async with asyncio.timeout(run.seconds) as clock:
                answer = await self._ask(task)
                while isinstance(answer, Offer):
                    assert run.share_out is not None
                    answer = await self._ask(await run.share_out(answer, self._ask))
                return answer
        except TimeoutError:
            raise overrun from None
        except (EOFError, ConnectionError):
            raise self._cause_of_death(await self.kill(), order.ticket) from None
        finally:
            self._timer.cancel()
            _busy.discard(self)

    async def _ask(self, message: object) -> Any:
        if self._writer.is_closing():  # It died while idle.
            raise EOFError
        self._writer.write(frame(message))
        return await self._receive()

    async def _receive(self) -> Any:
        size = int.from_bytes(await self._reader.readexactly(LENGTH_BYTES))
        return pickle.loads(await self._reader.readexactly(size))

    def _memory(self) -> int:
        """Resident bytes, without the libraries' files, which all processes share."""
        with suppress(psutil.Error):
            memory = self._system.memory_info()
            return int(memory.rss - getattr(memory, "shared", 0))
        return 0

    def _cause_of_death(self, code: int, ticket: str) -> Exception:
        logger.warning("a compute process died", extra={"fields": {"code": code, "work": ticket}})
        # 9 is SIGKILL, which Windows lacks, and 255 means that the template is gone too.
        if code in (-9, -signal.SIGTERM, 255):
            return _KilledError()
        if self._status.reading:
            return UnreadableError(
                "The process that was reading the table crashed, most likely on a damaged file. "
                "Save the file again, or in another format."
            )
        return NearkinError(
            "The computation crashed. This is a fault in Nearkin, and no other request was "
            f"harmed. The log has it under {ticket}."
        )


class Processes:
    """Runs each task in an idle process, or in a new one. The caller bounds how many at once."""

    def __init__(self, *, background: bool) -> None:
        """`background` ones are for heavy work, and yield the CPU to others."""
        self._background = background
        self._idle: dict[Process, asyncio.TimerHandle] = {}
        self._warming = asyncio.Lock()
        self.can_start = False
        """Whether the latest attempt to start a process succeeded."""

    async def run(self, task: Task, run: Run) -> Any:
        """Cancelling the caller stops the work at once."""
        for _ in range(_ATTEMPTS):
            process = await self._take()
            try:
                answer = await process.run(task, run)
            except BaseException as error:
                process.kill()
                _STARTER.submit(_drop_partial_files, task, killed=time())
                if not isinstance(error, _KilledError):
                    raise
            else:
                self._keep(process)
                if isinstance(answer, NearkinError):
                    raise answer
                return answer
        raise killed_repeatedly()

    async def warm_up(self) -> None:
        """Return once a process is ready to answer."""
        async with self._warming:
            if not (self._idle and self.can_start):
                await uninterrupted(self._add_idle())

    def close(self) -> None:
        for process in list(self._idle):
            self._idle.pop(process).cancel()
            process.kill()

    async def _take(self) -> Process:
        while True:
            if not self._idle:
                # If the caller leaves meanwhile, the next one gets the process.
                await uninterrupted(self._add_idle())
                continue
            # The latest, whose caches are the warmest.
            process, retirement = self._idle.popitem()
            retirement.cancel()
            if process.is_alive:
                return process
            process.kill()

    async def _add_idle(self) -> None:
        try:
            self._keep(await Process.start(self._background))
            self.can_start = True
        except (EOFError, OSError, psutil.Error) as error:
            self.can_start = False
            logger.warning("a compute process could not start: %r", error)
            raise BusyError("No compute process could be started. Try again shortly.") from error

    def _keep(self, process: Process) -> None:
        def retire() -> None:
            if len(self._idle) > 1:
                del self._idle[process]
                process.kill()

        self._idle[process] = asyncio.get_running_loop().call_later(_IDLE_SECONDS, retire)


def _drop_partial_files(task: Task, killed: float) -> None:
    """Later ones are those of the next attempt, which may have started by now."""
    Store(task.order.storage).drop_partial(task.order.ticket, min_age=time() - killed)


def killed_repeatedly() -> TooLargeError:
    return TooLargeError(
        "Every process that took on this work was killed, most likely as its machine ran out of "
        "memory. Send fewer rows, or give the workers more memory."
    )


def _out_of_time(limits: Limits) -> OutOfTimeError:
    return OutOfTimeError(
        f"The work was stopped at the time limit of {limits.time_limit_seconds:g} s "
        "(NEARKIN_TIME_LIMIT_SECONDS). Send fewer rows, or choose a faster algorithm."
    )


def _out_of_memory(limits: Limits) -> OutOfMemoryError:
    return OutOfMemoryError(
        f"The work was stopped at the memory limit of {limits.max_memory_bytes / GIB:.3g} GiB "
        "(NEARKIN_MAX_MEMORY_BYTES). Send fewer rows or columns."
    )
