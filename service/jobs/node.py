"""Worker processes, each under a nanny that replaces it when it dies.

A new process imports this module before it can join, so the service's own imports come later.
"""

import asyncio
import logging
import os
import signal
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn, Self

import distributed
import psutil
from distributed.comm.addressing import get_address_host_port
from distributed.utils import get_ip

from service.jobs import network

logger = logging.getLogger(__name__)

_NICENESS = 5


class Worker(network.WithoutWebPort, distributed.Worker):
    def __init__(self, formatter: logging.Formatter | None, **options: Any) -> None:
        # Before any thread starts, as on Linux each inherits its creator's priority. The API's
        # small requests and Dask's own messages then go ahead of heavy work.
        if os.name == "posix":
            os.nice(_NICENESS)
        # Ctrl-C reaches the whole process group, and the parent stops us in good order.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        handler = logging.StreamHandler()
        handler.setFormatter(formatter)
        logging.basicConfig(handlers=[handler], force=True)
        logging.captureWarnings(True)
        network.configure()
        super().__init__(**options)

    async def start_unsafe(self) -> Self:
        await super().start_unsafe()  # type: ignore[no-untyped-call]
        # On this thread, which also imports as it unpickles a task. Pydantic parses each schema's
        # source, and `ast.parse` on two threads at once can raise SystemError.
        from service.jobs import task

        self.executor.submit(task.warm_up)
        return self


class Nanny(distributed.Nanny):
    def __init__(self, *address: str, **options: Any) -> None:
        super().__init__(*address, **options)
        self.handlers["nearkin_halt"] = self._halt

    async def kill(self, timeout: float = 5, reason: str = "") -> None:
        """A worker holds nothing worth a wait, and Dask would wait for its start and its task."""
        if self.process is None or not self.pid:
            return
        stopped = self.process.stopped
        if address := self.worker_address:
            with suppress(OSError):
                await asyncio.wait_for(self.scheduler.nearkin_excuse(worker=address), timeout)
        self._halt(self.worker_address)
        await asyncio.wait_for(stopped.wait(), timeout)

    def _halt(self, worker: str | None) -> None:
        if worker == self.worker_address and self.pid:
            with suppress(psutil.NoSuchProcess):
                psutil.Process(self.pid).kill()


async def keep_worker(
    scheduler: str, secret: Callable[[], str], host: str | None = None
) -> NoReturn:
    """Keep one worker process joined to the scheduler, through restarts of either.

    It listens on `host`, or else on the address that faces the scheduler.
    """
    handlers = [
        handler for handler in logging.root.handlers if type(handler) is logging.StreamHandler
    ]
    while True:
        nanny = None
        try:
            nanny = Nanny(
                scheduler,
                security=network.security(await asyncio.to_thread(secret)),
                # Left to itself, Dask would listen on every interface.
                host=host or get_ip(*get_address_host_port(scheduler)),
                worker_class=Worker,
                formatter=handlers[0].formatter if handlers else None,
                # One task a process, so that killing it harms no other. Plans bound the memory.
                nthreads=1,
                memory_limit=0,
                dashboard=False,
            )
            await nanny
            await nanny.finished()  # type: ignore[no-untyped-call]
        except Exception as error:
            logger.warning("no worker has joined the scheduler: %s", error.__cause__ or error)
            await asyncio.sleep(1)
        finally:
            if nanny is not None:
                with suppress(OSError):  # It times out when a killed process is slow to go.
                    await nanny.close(timeout=1)
