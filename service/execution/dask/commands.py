"""`nearkin scheduler` and `nearkin worker`."""

import asyncio
import logging
import signal
from contextlib import AbstractAsyncContextManager
from typing import Any

from distributed.comm.addressing import get_address_host_port

from service.core.background import in_background
from service.core.errors import NearkinError
from service.core.settings import Settings
from service.execution.dask import network
from service.execution.dask.worker import keep_joined
from service.execution.processes import Processes
from service.storage.secret import cluster_secret

logger = logging.getLogger(__name__)

DEFAULT_PORT = 8786


def run_scheduler(settings: Settings) -> None:
    """Listen on `host` and `port` where they are set, and else at the `scheduler` address."""
    network.configure()
    host, port = get_address_host_port(
        network.tls_address(settings.scheduler or f"{settings.host}:{DEFAULT_PORT}")
    )
    given = settings.model_dump(include={"host", "port"}, exclude_unset=True)

    async def run() -> None:
        security = network.security(cluster_secret(settings, create=True))
        place: dict[str, Any] = {"host": host, "port": port} | given
        await _until_stopped(network.Scheduler(security=security, **place))

    try:
        asyncio.run(run())
    except (NearkinError, RuntimeError) as error:
        raise SystemExit(f"The scheduler could not start: {error.__cause__ or error}") from None


def run_worker(settings: Settings) -> None:
    if settings.scheduler is None:
        raise SystemExit(
            "Give the scheduler's address: --scheduler HOST:PORT or NEARKIN_SCHEDULER."
        )
    network.configure()
    link, processes = network.Link.remote(settings), Processes(background=True)
    workers = [keep_joined(link, processes) for _ in range(settings.workers or 1)]
    asyncio.run(_until_stopped(in_background(*workers)))


async def _until_stopped(service: AbstractAsyncContextManager[object]) -> None:
    stopped, loop = asyncio.Event(), asyncio.get_running_loop()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(stopped.set))
    async with service:
        logger.info("started")
        await stopped.wait()
