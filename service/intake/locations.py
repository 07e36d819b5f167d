"""The files that a `url` names, in S3 or on a volume, if the operator allows that place."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, NoReturn

from service.core.errors import ForbiddenError, NearkinError, UnusableError
from service.core.messages import Sources
from service.core.phrases import quoted
from service.intake.uploads import buffered
from service.storage.store import file_system
from service.tables.read.files import COMPANION

_S3 = "s3://"
_CHUNK = 1 << 24


@dataclass(frozen=True)
class SourceFile:
    name: str
    """Within the folder."""
    location: str

    def open(self, stack: ExitStack) -> IO[bytes]:
        with _reachable():
            if not self.location.startswith(_S3):
                return stack.enter_context(Path(self.location).open("rb"))
            bucket, key = file_system(self.location)
            with bucket.open(key) as file:
                return buffered(iter(partial(file.read, _CHUNK), b""), stack)


def find_files(url: str, sources: Sources, storage: str) -> list[SourceFile]:
    """The file, or those at any depth of the folder, with `part-2` before `part-10`."""
    root = _allowed(url, sources, storage)
    with _reachable():
        names = _names_in_s3(root) if root.startswith(_S3) else _names_on_volume(root)
        tables = sorted(filter(_is_table, names), key=_natural)
    if not tables:
        raise UnusableError(f"There is no file at {quoted(url)}. Name a file, or a folder of them.")
    return [
        SourceFile(name or PurePosixPath(url).name, _allowed(f"{root}/{name}", sources, storage))
        for name in tables
    ]


def _allowed(url: str, sources: Sources, storage: str) -> str:
    """Where the URL really leads. The refusal says nothing of what is there."""
    place = _resolved(url)
    if place is None or not _is_within(place, sources.allowed):
        raise ForbiddenError(
            "The `url` leads outside the places that this server may read. The operator lists them "
            "in NEARKIN_SOURCES, as s3://bucket/prefix or /folder. Or send the file itself."
        )
    storage = storage if storage.startswith(_S3) else file_system(storage)[1]
    is_own_file = str(Path(place).parent) == sources.data_dir and Path(place).is_file()
    if is_own_file or _is_within(place, [storage]):
        raise ForbiddenError("The `url` leads into the server's own storage. Name another place.")
    return place


def _is_within(place: str, prefixes: Sequence[str]) -> bool:
    known = filter(None, map(_resolved, prefixes))
    return any(f"{place}/".startswith(prefix.rstrip("/") + "/") for prefix in known)


def _resolved(url: str) -> str | None:
    if url.startswith(_S3):
        # Some S3 servers and proxies tidy a key as if it were a path, and fsspec reads ? and ::.
        path = url.removeprefix(_S3).removesuffix("/")
        is_plain = {"", ".", ".."}.isdisjoint(path.split("/")) and not re.search(r"[?\\]|::", path)
        return _S3 + path if is_plain else None
    path = url.removeprefix("file://")
    is_path = Path(path).is_absolute() and path.isprintable()
    return os.path.realpath(path) if is_path else None


def _names_in_s3(root: str) -> list[str]:
    bucket, key = file_system(root)
    files = bucket.find(key, detail=True)
    return [name.removeprefix(key).lstrip("/") for name, file in files.items() if file["size"]]


def _names_on_volume(root: str) -> list[str]:
    def fail(error: OSError) -> NoReturn:
        raise error

    paths = [Path(root)]
    if paths[0].is_dir():
        paths = []
        for folder, folders, files in os.walk(root, onerror=fail):
            folders[:] = filter(_is_table, folders)
            if links := [name for name in folders if Path(folder, name).is_symlink()]:
                raise UnusableError(f"{quoted(links[0])} is a link to a folder. Add it as a part.")
            paths += [Path(folder, name) for name in files]
    return [str(path).removeprefix(root).lstrip("/") for path in filter(_may_hold_rows, paths)]


def _may_hold_rows(path: Path) -> bool:
    """A link that leads nowhere counts, so that its rows aren't left out unannounced."""
    if not path.exists():
        return path.is_symlink()
    return path.is_file() and path.stat().st_size > 0


def _is_table(name: str) -> bool:
    """Spark and its like mark their own files and folders with _, as in _SUCCESS."""
    *folders, last = name.split("/")
    is_marked = any(each.startswith(("_", ".")) for each in (*folders, last))
    return not is_marked and not COMPANION.fullmatch(last)


def _natural(name: str) -> list[str | int]:
    return [int(each) if at % 2 else each for at, each in enumerate(re.split("([0-9]+)", name))]


@contextmanager
def _reachable() -> Iterator[None]:
    try:
        yield
    except NearkinError:
        raise
    except Exception as error:  # The S3 client's errors share no base class.
        raise UnusableError(
            f"The `url` can't be read ({type(error).__name__}). Check that it exists, and that "
            "the workers may read it."
        ) from error
