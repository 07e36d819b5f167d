"""Nearkin as real processes on loopback, for the load and scaling benchmarks and for tests."""

import io
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self, TypeVar

import httpx
import numpy as np
import psutil
from numpy.typing import ArrayLike

Value = TypeVar("Value")

NEARKIN = (str(Path(sys.executable).with_name("nearkin")),)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def npy(table: ArrayLike) -> bytes:
    np.save(file := io.BytesIO(), table)
    return file.getvalue()


def wait_for(condition: Callable[[], Value], seconds: float = 180, pause: float = 0.2) -> Value:
    """The first true value of `condition`. A server that isn't listening counts as false."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if value := condition():
                return value
        time.sleep(pause)
    raise TimeoutError(f"Still false after {seconds} s: {condition}")


class Process:
    """A command that can be stopped and started again. It inherits no Nearkin or AWS setting."""

    def __init__(
        self, command: Sequence[Any], log: Path, env: Mapping[str, Any] | None = None, **popen: Any
    ) -> None:
        self.command, self.log, self._popen = [str(word) for word in command], log, popen
        self.env = {
            name: str(value)
            for name, value in os.environ.items()
            if not name.startswith(("NEARKIN_", "AWS_"))
        } | {name: str(value) for name, value in (env or {}).items()}

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        family = self.family()
        with suppress(subprocess.TimeoutExpired):
            self.stop()
        for process in family:
            with suppress(psutil.NoSuchProcess):
                process.kill()

    def start(self) -> Self:
        with self.log.open("ab") as log:
            self.child = subprocess.Popen(
                self.command, env=self.env, stdout=log, stderr=log, **self._popen
            )
        return self

    def stop(self, number: signal.Signals = signal.SIGTERM) -> int:
        self.child.send_signal(number)
        return self.child.wait(30)

    def family(self) -> list[psutil.Process]:
        """The process and its descendants."""
        with suppress(psutil.NoSuchProcess):
            if self.child.poll() is None:
                parent = psutil.Process(self.child.pid)
                return [parent, *parent.children(recursive=True)]
        return []

    def measure(self, read: Callable[[psutil.Process], float]) -> float:
        total = 0.0
        for process in self.family():
            with suppress(psutil.NoSuchProcess):
                total += read(process)
        return total

    def cpu_seconds(self) -> float:
        return self.measure(lambda process: sum(process.cpu_times()[:2]))

    def busy_share(self, seconds: float) -> float:
        """The share of a core that the family uses over the next `seconds`."""
        before = self.cpu_seconds()
        time.sleep(seconds)
        return (self.cpu_seconds() - before) / seconds


class Api(Process):
    """`nearkin serve` on a free port, with a client for it."""

    def __init__(
        self,
        folder: Path,
        env: Mapping[str, Any] | None = None,
        program: Sequence[str] = NEARKIN,
        **popen: Any,
    ) -> None:
        self.port = free_port()
        command = [*program, "serve", "--port", self.port, "--data-dir", folder / "data"]
        super().__init__(command, folder / f"api-{self.port}.log", env, **popen)
        self.url = f"http://127.0.0.1:{self.port}"
        self.http = httpx.Client(base_url=self.url, timeout=600, trust_env=False)

    def ready(self, seconds: float = 600) -> Self:
        def is_ready() -> bool:
            if self.child.poll() is not None:
                raise RuntimeError(f"The server has stopped:\n{self.log.read_text()}")
            return self.http.get("/readyz").status_code == 200

        wait_for(is_ready, seconds)
        return self

    def store(self, table: ArrayLike) -> str:
        """The id of a new dataset."""
        return str(
            self.http.post("/v1/datasets", content=npy(table)).raise_for_status().json()["id"]
        )
