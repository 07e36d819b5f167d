"""The contents of datasets: opening their partitions, and writing new ones."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cache
from typing import IO, Any

import polars as pl
from numpy.typing import NDArray
from pydantic import BaseModel

from schemas.limits import Limits
from schemas.resources import DatasetInfo
from service.core.errors import ConflictError, NearkinError, NotFoundError, TooLargeError
from service.storage.parts import Part, drop_unfinished, files_of, list_parts, withdraw
from service.storage.resources import Resources
from service.storage.store import DAMAGED, Store
from service.tables import partition_files
from service.tables.partitions import Heading, Partition, Partitions, Written, count_cells
from service.tables.raw_table import Cells, RawTable, raw_table_of
from service.tables.settling import common_kinds

_resources = cache(Resources)


class Manifest(BaseModel):
    """The content of a part's object."""

    heading: Heading
    partitions: list[Partition]


@dataclass(frozen=True)
class _Files:
    url: str
    head: str

    @contextmanager
    def open(self, key: str) -> Iterator[IO[bytes]]:
        store = _resources(self.url).store
        try:
            with store.open(key) as file:
                yield file
        except (OSError, EOFError, pl.exceptions.PolarsError):
            raise (ConflictError(DAMAGED) if store.exists(self.head) else _deleted()) from None


def open_partitions(store: Store, head: str, parts: Sequence[Part]) -> Partitions:
    info = DatasetInfo.model_validate(store.info(head))
    manifests = list(map(Manifest.model_validate, store.infos([part.key for part in parts])))
    if info.rows:
        manifests.insert(0, _manifest_of_head(store, head, info))
    if not manifests:
        raise ConflictError(DAMAGED)
    partitions = tuple(partition for each in manifests for partition in each.partitions)
    heading = manifests[-1].heading
    # Parts that were sent together knew nothing of each other.
    if known := [each.heading.kinds for each in manifests if each.heading.kinds]:
        heading = heading.with_kinds(common_kinds(known))
    return Partitions(_Files(store.url, head), heading, partitions)


def _manifest_of_head(store: Store, head: str, info: DatasetInfo) -> Manifest:
    """A dataset of format 1 or 2 is one partition."""
    with _Files(store.url, head).open(head) as file:
        about = partition_files.footer(file)
        size = file.tell()
    del about["version"]
    # A vector column has many numbers in a cell, which only the size shows.
    cells = max(info.rows * len(info.columns), size // 8)
    partition = Partition(info.rows, cells, size, (head,))
    return Manifest(heading=Heading(width=len(info.columns), **about), partitions=[partition])


@dataclass(frozen=True)
class PartWriter:
    """A `DatasetWriter`. It adds one part to a dataset, and makes the dataset if its id is new."""

    url: str
    owner: str
    head: str
    ticket: str
    limits: Limits

    @property
    def _store(self) -> Store:
        return _resources(self.url).store

    def write(self, index: int, raw: RawTable) -> Written:
        is_float32 = bool(raw.plain.all()) and all(
            getattr(raw.cells[at], "dtype", None) == pl.Float32 for at in range(len(raw.plain))
        )
        partition = replace(self._put(index, raw, 0), is_float32=is_float32)
        return Written(index, partition, Heading.of(raw))

    def extend(
        self, index: int, source: Partitions, columns: Mapping[str, NDArray[Any] | pl.Series]
    ) -> Written:
        old, heading = source.partitions[index], source.heading
        added = raw_table_of(None, list(map(_as_cells, columns.values())), heading.reading)
        if len(added) != old.rows:
            raise ValueError(f"{len(added)} values for a partition of {old.rows} rows")
        # First, since a link has the age of its source, and the sweep goes by the newest file.
        new = self._put(index, added, heading.width)
        copies = [
            f"{files_of(self.ticket)}/{index}-copy{at}-{key.rpartition('/')[2].rpartition('-')[2]}"
            for at, key in enumerate(old.keys)
        ]
        for key, copy in zip(old.keys, copies, strict=True):
            try:
                self._store.copy(key, copy)
            except FileNotFoundError:
                raise _deleted() from None
        cells, size = old.cells + new.cells, old.size + new.size
        partition = Partition(old.rows, cells, size, (*copies, *new.keys), absent=old.absent)
        return Written(index, partition, heading.with_columns(list(columns)))

    def _put(self, index: int, raw: RawTable, first: int) -> Partition:
        keys, size = [], 0
        for kind, content in partition_files.encode(raw, first):
            keys.append(f"{files_of(self.ticket)}/{index}-{kind}")
            self._store.put(keys[-1], content)
            size += len(content)
        return Partition(len(raw), count_cells(raw), size, tuple(keys))

    def check_room(self, written: Sequence[Written], before: int = 0) -> None:
        """Refuse partitions that pass a limit. The dataset has so many `before` them."""
        if before + len(written) > self.limits.max_partitions:
            raise TooLargeError(
                f"The dataset would have more than {self.limits.max_partitions:,} partitions "
                "(NEARKIN_MAX_PARTITIONS). Each part takes at least one, so send fewer and larger "
                "parts, or start another dataset."
            )
        size = sum(each.partition.size for each in written)
        _resources(self.url).check_quota(self.owner, size, self.limits, replacing=self.ticket)

    def committed(self) -> DatasetInfo | None:
        """The dataset, if an earlier run of this request got as far as adding its part."""
        is_in = any(part.ticket == self.ticket for part in list_parts(self._store, self.head))
        return self._describe() if is_in and self._store.exists(self.head) else None

    @contextmanager
    def tidying(self) -> Iterator[None]:
        """Remove what was written if the block is refused."""
        try:
            yield
        except NearkinError:
            drop_unfinished(self._store, [self.ticket])
            raise

    def commit(self, written: Sequence[Written], heading: Heading | None = None) -> DatasetInfo:
        """`heading` is that of all rows, where later ones may have more columns."""
        store, is_new = self._store, self.head.endswith(self.ticket)
        written = sorted(written, key=lambda each: each.index)
        self.check_room(written)
        heading = heading or written[0].heading
        partitions = [_widened(each, heading.width) for each in written]
        earlier = list_parts(store, self.head)
        rows, size = sum(p.rows for p in partitions), sum(p.size for p in partitions)
        part = Part(self.head, 0 if is_new else len(earlier) + 1, self.ticket, rows, size)
        # A rerun after a crash finds its own part, and must not add a second.
        part = next((each for each in earlier if each.ticket == self.ticket), part)
        keys = {key for partition in partitions for key in partition.keys}
        self._check_present(keys, part)
        store.write(part.key, Manifest(heading=heading, partitions=partitions).model_dump())
        if is_new:
            now, names = datetime.now(UTC), heading.names
            info = DatasetInfo(id=self.ticket, created=now, rows=0, columns=names, size=0, parts=0)
            store.write(self.head, info.model_dump(mode="json"))
        for leftover in self._check_present(keys, part):  # Of writers that were killed.
            store.delete(leftover)
        if not store.exists(self.head):
            withdraw(store, part)
            raise _deleted()
        return self._describe()

    def _describe(self) -> DatasetInfo:
        return _resources(self.url).describe(DatasetInfo, self.owner, self.head.rpartition("/")[2])

    def _check_present(self, keys: set[str], part: Part) -> set[str]:
        """A cancelled request's files are removed, perhaps while it runs. Gives any other files."""
        present = {entry.key for entry in self._store.find(files_of(self.ticket))}
        if not keys <= present:
            withdraw(self._store, part)
            raise ConflictError("The rows were removed before they were saved. Send them again.")
        return present - keys


def _widened(written: Written, width: int) -> Partition:
    if not (absent := tuple(range(written.heading.width, width))):
        return written.partition
    return replace(written.partition, absent=absent, is_float32=False)


def _as_cells(values: NDArray[Any] | pl.Series) -> Cells:
    if isinstance(values, pl.Series):
        return values
    return pl.Series(values, nan_to_null=True) if values.dtype.kind in "biuf" else values.tolist()


def _deleted() -> NotFoundError:
    return NotFoundError("The dataset was deleted while this request was using it.")
