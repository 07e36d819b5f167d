"""Sees that the kernels are compiled before a server or a worker starts."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

from service.core.cache_folder import cache_folder


@contextmanager
def compiled_kernels() -> Iterator[None]:
    with ExitStack() as stack:
        if not _is_writable(cache := cache_folder()):
            # Numba won't even read a cache that it can't write, as under a read-only root.
            os.environ["NUMBA_CACHE_DIR"] = stack.enter_context(TemporaryDirectory())
            _copy_files(cache, cache_folder())
        # In a process of its own, so that this one never loads Numba.
        if subprocess.run([sys.executable, "-P", "-m", "service.execution.manifest"]).returncode:
            raise SystemExit("The kernels could not be compiled.")
        yield


def _is_writable(cache: Path) -> bool:
    try:
        cache.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=cache).close()
    except OSError:
        return False
    return True


def _copy_files(source: Path, target: Path) -> None:
    """`copytree` would keep the permissions that make the source read-only."""
    for path in filter(Path.is_file, source.rglob("*")):
        copy = target / path.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)
