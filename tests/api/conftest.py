"""A real `nearkin serve` on a free loopback port."""

import os
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest


@pytest.fixture(scope="session")
def serving():
    @contextmanager
    def serving(folder, *flags, programs=Path(sys.executable).parent, **variables):
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("NEARKIN_")}
        log = folder / "server.log"
        with (
            log.open("w") as errors,
            subprocess.Popen(
                [programs / "nearkin", "serve", "--port", "0", *flags],
                cwd=folder,
                env=inherited | variables,
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
            ) as process,
        ):
            try:
                said = ""
                while not (serving_at := re.search(r"serving at http://\S+:(\d+)", said)):
                    line = process.stdout.readline()
                    assert line, said + log.read_text()
                    said += line
                address = f"localhost:{serving_at[1]}"
                yield SimpleNamespace(
                    address=address, url=f"http://{address}", process=process, said=said, log=log
                )
            finally:
                process.terminate()
                try:
                    process.wait(30)
                finally:
                    process.kill()

    return serving
