"""What runs in a worker process: a request, or a part of another worker's.

Failures are returned, not raised: Dask would log their text, which may quote a table.
"""

import asyncio
import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, wait
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from typing import Any
from uuid import uuid4

from distributed import Future, KilledWorker, get_client, get_worker

from schemas.limits import Limits
from schemas.warnings import ResultWarning
from service import warmup
from service.core.context import Answer, Context, Part, Shared
from service.core.errors import BusyError, CancelledError, NearkinError, TooLargeError
from service.core.messages import Reply
from service.jobs.hosts import RunningHost
from service.jobs.order import INLINE_BYTES, Order, carry_out, killed_its_workers
from service.storage.library import Library
from service.storage.spool import Spool

logger = logging.getLogger(__name__)

_REPORT_SECONDS = 0.2
_LOST = "The worker lost its scheduler. Try again shortly."
# Below every request: the worker that owns the parts gets through them without help.
_PART_PRIORITY = -1

_library = cache(Library)
_PartAnswer = tuple[Any, list[ResultWarning]]


def warm_up() -> None:
    # Without a cache, every process compiling everything would only delay the first answer.
    if warmup.is_compiled():
        try:
            warmup.compile_kernels()
        except Exception:  # Nothing awaits this call.
            logger.exception("a worker could not warm up")


def run_order(
    order: Order, storage: str, limits: Limits, spreads: bool
) -> Reply | NearkinError | None:
    """None means that the reply is in the spool."""
    try:
        with _WorkerHost(order.ticket, spreads).reporting() as host:
            library = _library(storage)
            reply = carry_out(order, library, limits, host)
            if not order.durable and reply.rest is None and len(reply.content) <= INLINE_BYTES:
                return reply
            host.checkpoint(1.0)
            Spool(library.store).put_reply(order.ticket, reply, durable=order.durable)
            return None
    except Exception as error:
        return _returnable(error)


def _run_part(index: int, spread: "_Spread") -> _PartAnswer | NearkinError:
    try:
        with _WorkerHost(None, spreads=False).reporting() as host:
            return spread.run(index, Context(spread.seed, spread.limits, host, span=None))
    except Exception as error:
        return _returnable(error)


def _returnable(error: Exception) -> NearkinError:
    """A copy without the traceback, which would keep the request's arrays alive."""
    if isinstance(error, NearkinError):
        return type(error)(*error.args)
    if isinstance(error, MemoryError):
        return TooLargeError("The worker ran out of memory. Send fewer rows, or give it more.")
    logger.error("unexpected error", exc_info=error)
    return NearkinError("This is a fault in Nearkin. The worker's log has it.")


class _Spread:
    """What the parts of a request share. Dask sends it to each helping worker once."""

    def __init__(
        self, function: Callable[..., Any], shared: Any, parts: Sequence[Any], context: Context
    ) -> None:
        self._function, self._shared, self._parts = function, shared, parts
        self.seed, self.limits = context.seed, context.limits

    def run(self, index: int, context: Context) -> _PartAnswer:
        own = context.quiet()
        return self._function(self._shared, self._parts[index], own), own.warnings


class _WorkerHost(RunningHost):
    def __init__(self, ticket: str | None, spreads: bool) -> None:
        super().__init__()
        self._worker = get_worker()
        self._key, self._ticket = self._worker.get_current_task(), ticket
        self._spreads, self._workers = spreads, 1

    @contextmanager
    def reporting(self) -> Iterator["_WorkerHost"]:
        self._start(self._report()).result()
        reports = self._start(self._keep_reporting())
        try:
            self.begin()
            yield self
        finally:
            reports.cancel()
            self._start(self._report(over=True)).result()

    def _start(self, coroutine: Any) -> Any:
        return asyncio.run_coroutine_threadsafe(coroutine, self._worker.loop.asyncio_loop)  # type: ignore[attr-defined]

    async def _keep_reporting(self) -> None:
        while self.stop is None:
            await asyncio.sleep(_REPORT_SECONDS)
            await self._report()

    async def _report(self, over: bool = False) -> None:
        try:
            news = await self._worker.scheduler.nearkin_report(
                worker=self._worker.address,
                key=self._key,
                ticket=self._ticket,
                progress=float(self.progress),
                over=over,
            )
        except (OSError, RuntimeError):
            self.stop = BusyError(_LOST)
            return
        if news["wanted"]:
            self.sharers, self._workers = news["sharers"], news["workers"]
        else:
            self.stop = CancelledError("Nobody is waiting for the answer.")

    def workers(self) -> int:
        return self._workers if self._spreads else 1

    def spread(
        self,
        function: Callable[[Shared, Part, Context], Answer],
        shared: Shared,
        parts: Sequence[Part],
        context: Context,
    ) -> list[Answer]:
        self._spreads = False  # A part that runs here must not fan out again.
        try:
            answers = self._share_out(
                _Spread(function, shared, parts, context), len(parts), context
            )
        except OSError as error:
            raise BusyError(_LOST) from error
        finally:
            self._spreads = True
        for _, warnings in answers:
            for warning in warnings:
                context.warn(warning.code, warning.message)
        return [answer for answer, _ in answers]

    def _share_out(self, spread: _Spread, size: int, context: Context) -> list[_PartAnswer]:
        """Offer the parts to the other workers, and take back any that none has started.

        This worker thus waits only for parts that are running, so requests can't deadlock.
        """
        client, name = get_client(), uuid4().hex
        offered = {f"part-{name}-{index}": index for index in range(1, size)}
        [held] = client.scatter([spread], hash=False)
        futures = client.map(
            _run_part, range(1, size), key=list(offered), priority=_PART_PRIORITY, spread=held
        )
        fetches = {str(future.key): self._start(_fetch(future)) for future in futures}
        answers: dict[int, _PartAnswer] = {}

        def run_here(index: int) -> None:
            answers[index] = spread.run(index, replace(context, span=None))

        try:
            run_here(0)
            while fetches:
                for key in [key for key, fetch in fetches.items() if fetch.done()]:
                    answers[offered[key]] = fetches.pop(key).result()
                context.checkpoint(len(answers) / size)
                claim = self._worker.scheduler.nearkin_claim(keys=list(fetches), client=client.id)
                if key := self._start(claim).result():
                    fetches.pop(key).cancel()
                    run_here(offered[key])
                else:
                    wait(fetches.values(), _REPORT_SECONDS, FIRST_COMPLETED)
        finally:
            for fetch in fetches.values():
                fetch.cancel()
            for future in (*futures, held):
                future.release()
        return [answers[index] for index in range(size)]


async def _fetch(future: Future[Any]) -> Any:
    try:
        answer = await future.client.gather(future, asynchronous=True)
    except KilledWorker:
        raise killed_its_workers() from None
    except Exception as error:
        raise BusyError(_LOST) from error
    if isinstance(answer, NearkinError):
        raise answer
    return answer
