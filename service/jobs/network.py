"""What every Dask process shares: mutual TLS from one secret, no web port, and a quiet idle."""

import logging
from datetime import UTC, datetime
from hashlib import scrypt
from typing import Any

import dask.config
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from distributed import Security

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
    # A library call that holds the GIL silences a healthy worker. TCP notices a lost machine.
    "scheduler.worker-ttl": None,
    "scheduler.http.routes": [],
    "worker.http.routes": [],
    "comm.timeouts.connect": "10s",
    # Dask's value makes malloc hand every large temporary back to the kernel.
    "nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
    # Huge pages for large buffers: faulting in a result's memory took a third of writing it.
    "nanny.pre-spawn-environ.GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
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


class WithoutWebPort:
    """Dask's servers otherwise listen for HTTP whatever their settings, and ask for no key."""

    def start_http_server(self, *_: Any, **__: Any) -> None:
        pass
