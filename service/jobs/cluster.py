"""`nearkin scheduler` and `nearkin worker`."""

import asyncio
import logging
import signal
from contextlib import AbstractAsyncContextManager
from functools import partial
from importlib import import_module

from distributed.comm.addressing import get_address_host_port

from service.core.errors import NearkinError
from service.core.settings import Settings
from service.jobs import network
from service.jobs.background import in_background
from service.jobs.node import keep_worker
from service.jobs.scheduler import Scheduler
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
    # Dask unpickles each task here, and the first would otherwise stall on the imports.
    import_module("service.jobs.task")

    async def run() -> None:
        security = network.security(cluster_secret(settings, create=True))
        await _until_stopped(Scheduler(security=security, **{"host": host, "port": port} | given))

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
    address, secret = network.tls_address(settings.scheduler), partial(cluster_secret, settings)
    host = settings.host if "host" in settings.model_fields_set else None
    workers = [keep_worker(address, secret, host) for _ in range(settings.workers or 1)]
    asyncio.run(_until_stopped(in_background(*workers)))


async def _until_stopped(service: AbstractAsyncContextManager[object]) -> None:
    stopped = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stopped.set)
    async with service:
        logger.info("started")
        await stopped.wait()
