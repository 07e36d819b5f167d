"""How Dask is set up: mutual TLS from one secret, no web port, and a quiet idle."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from hashlib import scrypt
from typing import Any, Self

import dask.config
import distributed
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from distributed import Client, Security, WorkerPlugin
from distributed.comm.addressing import get_address_host_port
from distributed.scheduler import TaskState
from distributed.utils import get_ip

from service.core.settings import Settings
from service.storage.secret import cluster_secret

_CONFIG = {
    # The default timers together cost an idle server over a tenth of a core.
    "admin.tick.interval": "2s",
    "admin.tick.cycle": "60s",
    "admin.tick.limit": "1d",
    "admin.system-monitor.interval": "60s",
    "admin.system-monitor.gil.enabled": False,
    # These logs would keep the last thousand messages, each with a caller's table in it.
    "admin.low-level-log-length": 0,
    "client.scheduler-info-interval": "1d",
    "worker.profile.enabled": False,
    "scheduler.active-memory-manager.start": False,
    "diagnostics.computations.nframes": 0,
    # A task waits on the scheduler until a worker is free, never behind another task.
    "scheduler.worker-saturation": 1.0,
    "scheduler.work-stealing": False,
    "scheduler.allowed-failures": 2,
    "scheduler.worker-ttl": "60s",
    "scheduler.http.routes": [],
    "worker.http.routes": [],
    "comm.timeouts.connect": "10s",
}


def configure() -> None:
    dask.config.set({f"distributed.{key}": value for key, value in _CONFIG.items()})
    # Dask gives its loggers a handler and levels of their own on import.
    for name in [
        name for name in logging.root.manager.loggerDict if name.startswith("distributed")
    ]:
        logger = logging.getLogger(name)
        logger.handlers.clear()
        logger.setLevel(logging.NOTSET)
        logger.propagate = True


def security(secret: str) -> Security:
    """Dask runs whatever a peer sends, so only holders of the secret may connect.

    Each derives the same key and self-signed certificate, so there are no files to hand out.
    """
    seed = scrypt(secret.encode(), salt=b"nearkin cluster", n=2**12, r=8, p=1, dklen=32)
    key = Ed25519PrivateKey.from_private_bytes(seed)
    name = x509.Name.from_rfc4514_string("CN=nearkin")
    start, end = datetime(2020, 1, 1, tzinfo=UTC), datetime(2120, 1, 1, tzinfo=UTC)
    signed = x509.CertificateBuilder(name, name, key.public_key(), 1, start, end).sign(key, None)
    pem = serialization.Encoding.PEM
    certificate = signed.public_bytes(pem).decode()
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    ).decode()
    files: dict[str, Any] = {"tls_ca_file": certificate}
    for role in ("client", "scheduler", "worker"):
        files |= {f"tls_{role}_cert": certificate, f"tls_{role}_key": private}
    return Security(require_encryption=True, **files)


def tls_address(address: str) -> str:
    return f"tls://{address.rpartition('://')[2]}"


class _WithoutWebPort:
    """Dask's servers otherwise listen for HTTP whatever their settings, and ask for no key."""

    def start_http_server(self, *_: Any, **__: Any) -> None:
        pass


class Scheduler(_WithoutWebPort, distributed.Scheduler):
    def is_rootish(self, ts: TaskState) -> bool:
        """Dask holds only such tasks back until a worker is free."""
        return True


class _Worker(_WithoutWebPort, distributed.Worker):
    pass


@dataclass(frozen=True)
class Link:
    """The way to a scheduler, which is in this process unless it has a `secret`."""

    address: str
    secret: Callable[[], str] | None = None
    host: str | None = None
    """Where workers listen, if not on the address that faces the scheduler."""

    @classmethod
    def remote(cls, settings: Settings) -> Self:
        host = settings.host if "host" in settings.model_fields_set else None
        return cls(tls_address(str(settings.scheduler)), partial(cluster_secret, settings), host)

    @property
    def is_remote(self) -> bool:
        return self.secret is not None

    @asynccontextmanager
    async def client(self) -> AsyncIterator[Client]:
        options = await self._options()
        client = Client(self.address, asynchronous=True, set_as_default=False, **options)
        async with AsyncExitStack() as stack:
            # Before it connects, so that it is closed if that fails or is cancelled.
            yield await stack.push_async_exit(client)

    @asynccontextmanager
    async def worker(self, plugin: WorkerPlugin) -> AsyncIterator[distributed.Worker]:
        options = await self._options()
        if self.is_remote:
            # Left to itself, Dask would listen on every interface.
            options["host"] = self.host or get_ip(*get_address_host_port(self.address))
        worker = _Worker(self.address, nthreads=1, memory_limit=0, plugins=(plugin,), **options)
        async with AsyncExitStack() as stack:
            yield await stack.push_async_exit(worker)

    async def _options(self) -> dict[str, Any]:
        return {"security": security(await asyncio.to_thread(self.secret))} if self.secret else {}
