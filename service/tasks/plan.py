"""What every task takes and gives."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from schemas.options import Format, Options
from schemas.results import Result
from schemas.tables import Reading
from service.core.context import Context
from service.core.cost import Cost
from service.core.errors import UnusableError
from service.tables.partitions import DatasetWriter, Partitions
from service.tables.raw_table import RawTable
from service.tables.table import Table
from service.tables.write import Values
from service.tasks.model import Model


@dataclass(frozen=True)
class Inputs:
    raw_tables: Mapping[str, RawTable]
    """The tables sent under their own names: `data`, `query`."""
    datasets: Mapping[str, RawTable] = field(default_factory=dict)
    """The several tables of a comparison."""
    model: Model | None = None
    format: Format = "json"
    partitioned: Partitions | None = None
    """A dataset too large to load, in place of one of `raw_tables`; see `partitioned.routing`."""
    writer: DatasetWriter | None = None
    """With store=true."""

    @property
    def data(self) -> RawTable:
        if "data" not in self.raw_tables:
            raise UnusableError("`data` is missing: send a table as `data`, or a file as the body.")
        return self.raw_tables["data"]


@dataclass(frozen=True)
class Outcome:
    result: Result
    array: NDArray[Any] | None = None
    """The answer for format=npy."""
    answer: Mapping[str, Values] = field(default_factory=dict)
    """The answer's own columns, for CSV, Parquet and xlsx. Without any, they hold `array`."""
    beside: RawTable | None = None
    """The user's table, when `answer` has a value for each of its rows and is added to it."""
    subject: object = None
    """What pictures need beyond the result."""
    model: Model | None = None
    """To be stored; its id is then added to the result."""


@dataclass(frozen=True)
class Extent:
    """How large the answer will be as a table, known before it is computed."""

    rows: int = 0
    columns: int = 0
    """Of `Outcome.answer`."""
    beside: RawTable | None = None


@dataclass(frozen=True)
class Plan:
    cost: Cost
    run: Callable[[], Outcome]
    extent: Extent = field(default_factory=Extent)
    """Left out where the answer is a few lines."""


def common_fields(
    table: Table, options: Options, context: Context, answered: Table | None = None
) -> dict[str, Any]:
    """The fields of `Result`. `answered` is the query table, when the answer is about that."""
    reading, used = table.raw.reading, options.flat()
    is_stored = getattr(options, "store", False)
    # Reading options apply to every file of a request, so detected ones stand only for a lone one.
    if reading and answered is None:
        used = _as_options(reading) | used
    return {
        "used": used,
        "rows": len(table),
        "columns": table.report(),
        "ids": None if is_stored else (table if answered is None else answered).ids(),
        "reading": reading,
        "warnings": context.warnings,
    }


def _as_options(reading: Reading) -> dict[str, Any]:
    return reading.model_dump(exclude_none=True, exclude={"format"})
