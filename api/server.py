"""The app under uvicorn, with what a person at the terminal needs to be told."""

import asyncio
import logging
import os
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from math import ceil
from socket import socket
from threading import Timer

import uvicorn

from api.app import create_app
from api.auth import key_file, keys_of
from api.connections import WatchedConnection
from service.core.settings import Settings

logger = logging.getLogger(__name__)

# Inside the ten seconds that Docker allows between SIGTERM and SIGKILL.
_DRAIN_SECONDS, _EXIT_SECONDS = 5, 9


class _Server(uvicorn.Server):
    async def startup(self, sockets: list[socket] | None = None) -> None:
        # Uvicorn binds only after the app has started its workers and taken up jobs.
        host, port = self.config.host, self.config.port
        try:
            (await asyncio.get_running_loop().create_server(asyncio.Protocol, host, port)).close()
        except OSError as error:
            raise SystemExit(
                f"Nearkin can't listen on {host}, port {port}: {error.strerror}. "
                "Choose another --host or --port."
            ) from None
        await super().startup(sockets)
        if self.started:
            host, port = self.servers[0].sockets[0].getsockname()[:2]
            url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
            print(f"Nearkin is serving at {url} (API reference: {url}/docs)", flush=True)

    async def shutdown(self, sockets: list[socket] | None = None) -> None:
        deadline = Timer(_EXIT_SECONDS, _exit_now)
        deadline.daemon = True
        deadline.start()
        await super().shutdown(sockets)


def _exit_now() -> None:
    """Python waits for threads that can't be stopped, as on a hung database or storage."""
    logger.warning("exiting without waiting for busy threads")
    os._exit(0)


@contextmanager
def _own_data_folder(settings: Settings) -> Iterator[None]:
    """Two servers on one SQLite file would each take the other's jobs for abandoned."""
    folder = settings.data_dir
    with ExitStack() as stack:
        try:
            if settings.database_url is None:
                folder.mkdir(0o700, parents=True, exist_ok=True)
                # SQLite's lock is portable, and ends with the process however that ends.
                lock = stack.enter_context(closing(sqlite3.connect(folder / "lock", timeout=1)))
                lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        except (OSError, sqlite3.Error) as error:
            cause = "another `nearkin serve` is using it" if "is locked" in str(error) else error
            raise SystemExit(
                f"Nearkin can't use the data folder {folder}: {cause}. Choose another --data-dir."
            ) from None
        yield


def run_server(settings: Settings) -> None:
    with _own_data_folder(settings):
        _serve(settings)


def _serve(settings: Settings) -> None:
    if (path := key_file(settings)) is not None:
        if path.exists():
            print(f"Requests need the API key in {path}.", flush=True)
        else:
            [key] = keys_of(settings)
            print(
                f"Other machines can reach {settings.host}, so requests need a key. "
                f"This one is kept in {path}:\n  Authorization: Bearer {key}",
                flush=True,
            )
    config = uvicorn.Config(
        create_app(settings),
        host=settings.host,
        port=settings.port,
        lifespan="on",
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_keep_alive=ceil(settings.idle_timeout_seconds),
        http=WatchedConnection,
        timeout_graceful_shutdown=_DRAIN_SECONDS,
    )
    server = _Server(config)
    server.run()
    if not server.started:
        raise SystemExit(1)
