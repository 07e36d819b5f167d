"""Versioned objects that are written whole or not at all."""

import errno
import logging
import mmap
import os
import shutil
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from io import BytesIO
from pathlib import Path
from typing import IO, Any, NamedTuple
from uuid import uuid4

import orjson
from fsspec.core import url_to_fs
from fsspec.implementations.local import LocalFileSystem

from service.core.errors import BusyError, ConflictError, NearkinError, StorageFullError
from service.core.messages import Buffer

logger = logging.getLogger(__name__)

FORMAT = 3
_SPARE_DIGITS = 16
_CHUNK = 2**22
_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
DAMAGED = "The stored file is damaged or cut short. Restore it from a backup, or delete it."
_S3_OPTIONS = {
    # Another replica may write or delete at any time.
    "use_listings_cache": False,
    "default_block_size": 2**18,
    "config_kwargs": {"connect_timeout": 3, "retries": {"max_attempts": 1}},
}


Write = Callable[[bytes], None]


def file_system(url: str) -> tuple[Any, str]:
    """An fsspec file system, and the path in it."""
    system, path = url_to_fs(url, **(_S3_OPTIONS if url.startswith("s3://") else {}))
    return system, path


class Entry(NamedTuple):
    modified: float
    key: str
    size: int

    @property
    def name(self) -> str:
        return self.key.rpartition("/")[2]


class Store:
    """Reading a key that isn't there raises FileNotFoundError."""

    def __init__(self, url: str) -> None:
        self.url = url
        self._fs, self._root = file_system(url)

    def write(
        self,
        key: str,
        info: dict[str, Any],
        parts: Sequence[Buffer] = (),
        *,
        rest: Iterable[Buffer] | None = None,
        durable: bool = True,
    ) -> None:
        """`rest` continues the last part, piece by piece.

        `durable=False` skips the wait for the disk, for what a power cut makes useless.
        """
        with self._explained():
            if self.is_folder:
                with _new_file(Path(self._root), key, durable) as file:
                    _pack(file, info, parts, rest or ())
            else:
                _pack(packed := BytesIO(), info, parts, rest or ())
                self._fs.pipe_file(self._path(key), packed.getvalue())

    def put(self, key: str, content: bytes | bytearray) -> None:
        """Write a plain file. What a killed writer leaves of it lies in the same folder."""
        with self._explained():
            if self.is_folder:
                with _new_file(Path(self._root), key, True, beside=True) as file:
                    file.write(content)
            else:
                self._fs.pipe_file(self._path(key), bytes(content))

    def copy(self, key: str, to: str) -> None:
        """The bytes stay where they are: a hard link in a folder, or a copy made by S3 itself."""
        with self._explained(key):
            if not self.is_folder:
                self._fs.cp_file(self._path(key), self._path(to))
                return
            try:
                with suppress(FileExistsError):
                    os.link(self._path(key), self._path(to))
            except OSError:  # Some shared folders have no links.
                self.put(to, Path(self._path(key)).read_bytes())
            _sync_folder(Path(self._path(to)).parent)

    @contextmanager
    def create(self, key: str, *, durable: bool, block: int) -> Iterator[Write]:
        """Write a plain file piece by piece. S3 gets it in up to 10,000 blocks of this size."""

        def write(piece: bytes) -> None:
            with self._explained():
                file.write(piece)

        with ExitStack() as stack:
            with self._explained():
                file = stack.enter_context(
                    _new_file(Path(self._root), key, durable)
                    if self.is_folder
                    else _new_object(self._fs, self._path(key), block)
                )
            yield write
            with self._explained():
                stack.close()

    @property
    def is_folder(self) -> bool:
        return isinstance(self._fs, LocalFileSystem)

    def open(self, key: str) -> IO[bytes]:
        """The whole file. One in S3 is fetched into memory."""
        with self._explained(key):
            path = self._path(key)
            return Path(path).open("rb") if self.is_folder else BytesIO(self._fs.cat_file(path))

    def chunks(self, key: str) -> Iterator[bytes]:
        with self._explained(key), self._fs.open(self._path(key)) as file:
            while chunk := file.read(_CHUNK):
                yield chunk

    def size(self, key: str) -> int:
        with self._explained(key):
            return int(self._fs.size(self._path(key)))

    def infos(self, keys: Sequence[str]) -> list[dict[str, Any]]:
        with ThreadPoolExecutor(8) as threads:
            return list((threads.map if len(keys) > 8 else map)(self.info, keys))

    def info(self, key: str) -> dict[str, Any]:
        with self._explained(key), self._fs.open(self._path(key)) as file:
            return dict(_header(file.readline())["info"])

    def read(self, key: str) -> tuple[dict[str, Any], list[bytes]]:
        with self._explained(key), self._fs.open(self._path(key)) as file:
            header = _header(file.readline())
            parts = [file.read(size) for size in header["sizes"]]
        if [len(part) for part in parts] != header["sizes"]:
            raise ConflictError(DAMAGED)
        return header["info"], parts

    def view(self, key: str) -> tuple[dict[str, Any], Buffer]:
        """An object of one part. In a folder it is mapped, which spares a large one a copy."""
        if not self.is_folder or not hasattr(mmap, "MAP_POPULATE"):
            info, (part,) = self.read(key)
            return info, part
        with self._explained(key), Path(self._path(key)).open("rb") as file:
            header, flags = _header(file.readline()), mmap.MAP_SHARED | mmap.MAP_POPULATE
            mapped = memoryview(mmap.mmap(file.fileno(), 0, flags, mmap.PROT_READ))[file.tell() :]
        if [len(mapped)] != header["sizes"]:
            raise ConflictError(DAMAGED)
        return header["info"], mapped

    def exists(self, key: str) -> bool:
        with suppress(FileNotFoundError), self._explained(key):
            return bool(self._fs.info(self._path(key)))
        return False

    def delete(self, key: str) -> None:
        with suppress(FileNotFoundError), self._explained(key):
            self._fs.rm_file(self._path(key))

    def delete_folder(self, folder: str) -> None:
        with suppress(FileNotFoundError), self._explained(f"{folder}/"):
            if self.is_folder:
                shutil.rmtree(self._path(folder), ignore_errors=True)
            elif entries := self.find(folder):
                self._fs.rm([self._path(entry.key) for entry in entries])

    def find(self, folder: str) -> list[Entry]:
        """What a folder holds, at any depth."""
        with suppress(FileNotFoundError), self._explained(f"{folder}/"):
            return [
                Entry(_modified(file), file["name"].removeprefix(self._path("")), file["size"])
                for file in self._walk(self._path(folder))
                if file["type"] == "file"
            ]
        return []

    def entries(self, *folders: str) -> list[Entry]:
        """What the folders hold, newest first."""
        found = []
        for folder in folders:
            with suppress(FileNotFoundError), self._explained(f"{folder}/"):
                found += [
                    Entry(_modified(file), f"{folder}/{Path(file['name']).name}", file["size"])
                    for file in self._fs.ls(self._path(folder), detail=True)
                    if file["type"] == "file"
                ]
        return sorted(found, reverse=True)

    def names(self, folder: str, min_age: float | None = None) -> list[str]:
        """What a folder holds, newest first; only what is `min_age` seconds old, if given."""
        return [
            entry.name
            for entry in self.entries(folder)
            if min_age is None or time.time() - entry.modified >= min_age
        ]

    def check(self) -> None:
        """Raise unless the folder or bucket can be reached."""
        with self._explained():
            if self.is_folder:
                Path(self._root).mkdir(0o700, parents=True, exist_ok=True)
            else:
                self._is_listed("")

    def drop_partial(self, name: str = "", min_age: float | None = None) -> None:
        """Remove what killed writers left behind: all of it, or that of the objects so named."""
        if self.is_folder:
            for partial in self.names("partial", min_age):
                if partial.startswith(name):
                    self.delete(f"partial/{partial}")

    def _path(self, key: str) -> str:
        return f"{self._root}/{key}"

    def _walk(self, path: str) -> Iterator[dict[str, Any]]:
        if not self.is_folder:
            yield from self._fs.find(path, detail=True).values()
            return
        # Not fsspec's own walk, which takes a folder that it can't read for an empty one.
        with suppress(FileNotFoundError):
            for file in self._fs.ls(path, detail=True):
                yield from [file] if file["type"] == "file" else self._walk(file["name"])

    def _is_listed(self, key: str) -> bool:
        """The one question to S3 that a policy limited to our prefix allows and answers plainly."""
        bucket, _, prefix = self._path(key).partition("/")
        listing = self._fs.call_s3("list_objects_v2", Bucket=bucket, Prefix=prefix, MaxKeys=1)
        # A key sorts before any that merely start with it.
        found = [entry["Key"] for entry in listing.get("Contents", ())]
        return bool(found) if prefix.endswith("/") else prefix in found

    @contextmanager
    def _explained(self, key: str | None = None) -> Iterator[None]:
        """Turn failures into ones that a caller can act on. Only `key` may turn out absent."""
        try:
            yield
        except NearkinError:
            raise
        except Exception as error:  # The S3 client's errors share no base class.
            if key is not None and self._means_absent(error, key):
                raise FileNotFoundError(key) from None
            logger.warning("the storage failed: %r", error.__cause__ or error)
            if _means_full(error):
                raise StorageFullError from error
            raise BusyError(
                f"The server's storage can't be used ({type(error).__name__}). Try again shortly."
            ) from error

    def _means_absent(self, error: Exception, key: str) -> bool:
        if self.is_folder:
            return isinstance(error, FileNotFoundError)
        # S3 also says 404 when the bucket is missing, and says 403 for a key that is missing
        # when the policy is limited to a prefix.
        with self._explained():
            is_in_doubt = isinstance(error, FileNotFoundError | PermissionError)
            return is_in_doubt and not self._is_listed(key)


def _pack(
    file: IO[bytes], info: dict[str, Any], parts: Sequence[Buffer], rest: Iterable[Buffer]
) -> None:
    """A line of JSON, then the parts. The line goes in last, once their sizes are known."""
    sizes = [len(part) for part in parts]
    header = {"format": FORMAT, "sizes": sizes, "info": info}
    room = len(orjson.dumps(header)) + _SPARE_DIGITS
    file.writelines([b" " * room, b"\n", *parts])
    for piece in rest:
        sizes[-1] += file.write(piece)
        # Or the next write would come in two steps, with a wait for the interpreter lock between.
        file.flush()
    file.seek(0)
    file.write(orjson.dumps(header))


@contextmanager
def _new_file(root: Path, key: str, durable: bool, beside: bool = False) -> Iterator[IO[bytes]]:
    final = root / key
    partial = (final.parent if beside else root / "partial") / f"{final.name}-{uuid4().hex}"
    for folder in (root, partial.parent, final.parent):
        folder.mkdir(0o700, parents=True, exist_ok=True)
    try:
        # Not truncated on opening, or ext4 would start writing it to disk as it closes.
        with open(partial, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(final)
    finally:
        partial.unlink(missing_ok=True)
    if durable:
        _sync_folder(final.parent)


@contextmanager
def _new_object(system: Any, path: str, block: int) -> Iterator[IO[bytes]]:
    file = system.open(path, "wb", block_size=block)
    try:
        yield file
        file.close()
    except BaseException:
        with suppress(Exception):
            file.discard()
        file.closed = True  # Or it would be completed as it is collected.
        raise


def _sync_folder(folder: Path) -> None:
    """A new name survives a power cut only once its folder is on disk too."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _header(line: bytes) -> dict[str, Any]:
    try:
        header: dict[str, Any] = orjson.loads(line)
    except orjson.JSONDecodeError:
        raise ConflictError(DAMAGED) from None
    if header["format"] > FORMAT:
        raise ConflictError(
            f"This was stored in format {header['format']} by a newer Nearkin, and this one reads "
            f"up to format {FORMAT}. Upgrade the server."
        )
    return header


def _modified(entry: dict[str, Any]) -> float:
    return float(entry["mtime"] if "mtime" in entry else entry["LastModified"].timestamp())


def _means_full(error: Exception) -> bool:
    # S3 servers have no common code for it: QuotaExceeded, XMinioStorageFull, or just status 507.
    response = getattr(error.__cause__ or error, "response", None) or {}
    return (
        getattr(error, "errno", None) in _FULL
        or response.get("ResponseMetadata", {}).get("HTTPStatusCode") == StorageFullError.status
        or "Quota" in response.get("Error", {}).get("Code", "")
    )
