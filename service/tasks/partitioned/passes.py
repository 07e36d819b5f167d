"""A pass over a dataset: one function on each partition, by whichever thread or worker is free."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import accumulate
from threading import Semaphore
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from schemas.limits import Limits
from schemas.options import Options
from schemas.warnings import ResultWarning
from service.core.context import Context
from service.core.cost import Cost
from service.core.phrases import counted
from service.tables.partitions import Partitions
from service.tables.raw_table import RawTable
from service.tables.typing.role_detection import with_vectors
from service.tasks.partitioned.report import naming_rows, renumbered

Shared = TypeVar("Shared")
Answer = TypeVar("Answer")

# What a thread holds for each cell and for each row of its partition, at most.
_CELL_BYTES, _ROW_BYTES = 32, 200
# Fewer would spend the time on sending them, and more would leave a worker idle at the end.
_PARTITIONS_PER_TASK = 2


class _Piece(NamedTuple):
    partition: int
    first: int
    rows: int


@dataclass(frozen=True)
class Source:
    """A dataset, as one request reads it. An index is that of a partition, or of a piece of one."""

    dataset: Partitions
    options: Options
    most_rows: int | None = None
    """A longer partition is read in pieces."""

    def __len__(self) -> int:
        return self.starts[-1]

    @cached_property
    def starts(self) -> list[int]:
        """Each partition's first row and, last, the number of rows."""
        return [*accumulate((piece.rows for piece in self._pieces), initial=0)]

    @cached_property
    def _pieces(self) -> list[_Piece]:
        step = self.most_rows or max(self.dataset.rows)
        return [
            _Piece(partition, first, min(step, rows - first))
            for partition, rows in enumerate(self.dataset.rows)
            for first in range(0, rows, step)
        ]

    @property
    def count(self) -> int:
        return len(self._pieces)

    @property
    def is_cut(self) -> bool:
        return self.count > len(self.dataset.rows)

    def cut_for(self, values_per_row: float, limits: Limits) -> "Source":
        """For work that makes rows wider than they are stored, as one-hot columns and votes do."""
        most = min(2 * limits.max_partition_cells, limits.max_cells, limits.max_result_cells)
        return replace(self, most_rows=max(int(most / values_per_row), 1))

    @cached_property
    def cost(self) -> Cost:
        """Of a pass on one thread."""
        partitions = self.dataset.partitions
        memory = max(_CELL_BYTES * own.cells + _ROW_BYTES * own.rows for own in partitions)
        return Cost(
            1 + 2e-8 * self.dataset.cells, memory, "Store the table again, as a new dataset"
        )

    def read(self, index: int) -> RawTable:
        raw = self.read_as_stored(index)
        return with_vectors(raw) if self.options.as_vector else raw

    def read_as_stored(self, index: int) -> RawTable:
        partition, first, rows = self._pieces[index]
        raw = self.dataset.read(partition)
        return raw if rows == len(raw) else raw.take(np.arange(first, first + rows))

    def scan(
        self,
        name: str,
        function: Callable[[Shared, RawTable, int, Context], Answer],
        shared: Shared,
        context: Context,
        indices: Sequence[int] | None = None,
    ) -> list[Answer]:
        """The answer for each partition, in order. `function` is given its rows and its index.

        Each pass of a request has a `name` of its own, by which a restarted job finds the answers
        that it had already. Of each kind of warning, the first partition's is passed on.
        """
        indices = range(self.count) if indices is None else indices
        size = max(_PARTITIONS_PER_TASK, context.threads) if context.workers > 1 else len(indices)
        tasks = [indices[at : at + size] for at in range(0, len(indices), size)]
        parts = context.spread(_run, _Pass(self, name, function, shared), tasks)
        answers, warnings = zip(*(pair for part in parts for pair in part), strict=True)
        by_code: dict[Any, list[tuple[int, str]]] = {}
        for index, own in zip(indices, warnings, strict=True):
            for warning in own:
                by_code.setdefault(warning.code, []).append((index, warning.message))
        for code, [(index, message), *others] in by_code.items():
            more = f" Likewise in {counted(len(others), 'more partition')}." if others else ""
            rows = self.rows_of(index)
            place = f"In rows {rows.start + 1:,} to {rows.stop:,}: "
            context.warn(code, place + renumbered(message, rows) + more)
        return list(answers)

    def rows_of(self, index: int) -> range:
        return range(self.starts[index], self.starts[index + 1])


@dataclass(frozen=True)
class _Pass(Generic[Shared, Answer]):
    source: Source
    name: str
    function: Callable[[Shared, RawTable, int, Context], Answer]
    shared: Shared

    def answer(self, index: int, context: Context) -> tuple[Answer, list[ResultWarning]]:
        own = context.quiet()
        with naming_rows(self.source.rows_of(index)):
            return self.function(self.shared, self.source.read(index), index, own), own.warnings


def _run(
    job: _Pass[Shared, Answer], indices: Sequence[int], context: Context
) -> list[tuple[Answer, list[ResultWarning]]]:
    # Half of the memory is left for the sample and the model.
    room = Semaphore(max(1, int(context.limits.max_memory_bytes / 2 / job.source.cost.memory)))

    def one(index: int) -> tuple[Answer, list[ResultWarning]]:
        with room:
            compute = partial(job.answer, index, context.single())
            return context.host.remembered(f"{job.name}-{index}", compute)

    return context.each(one, indices)
