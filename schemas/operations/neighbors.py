"""`POST /v1/neighbors`."""

from typing import Annotated, Literal

from pydantic import Field

from schemas.base import CellMatrix, Count, FloatMatrix, IntMatrix, Search
from schemas.options import MeasureOptions, PerRowOptions
from schemas.results import DatasetLink, ModelLink, Result

Radius = Annotated[float, Field(ge=0)]


class NeighborsOptions(PerRowOptions, MeasureOptions):
    tables = ("data", "query")

    k: Count | None = None
    """How many neighbours to find: by default 5, or with `radius` all. Without `query`, a row is
    not its own neighbour."""
    radius: Radius | None = None
    """Find the rows within this distance, as lists of unequal length."""
    search: Search = "exact"
    """`approximate` is much quicker on large, wide tables, and reports its `recall`."""
    save: bool = False
    """Keep the rows as an index: a model whose predict finds the neighbours of new rows."""


class NeighborsResult(Result):
    operation: Literal["neighbors"] = "neighbors"
    indices: IntMatrix | None = None
    """For each row of `query` (or of `data`), its nearest rows of `data`, counted from 0."""
    distances: FloatMatrix | None = None
    """The distance to each of those, rising."""
    neighbor_ids: CellMatrix | None = None
    """The id of each of those, when `data` has an id column."""
    recall: float | None = None
    """After an approximate search: the share of true neighbours found, measured on a sample."""
    model: ModelLink | None = None
    dataset: DatasetLink | None = None
    """With store=true."""
