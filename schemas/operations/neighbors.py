"""`POST /v1/neighbors`."""

from typing import Literal

from schemas.base import Count, FloatMatrix, IntMatrix
from schemas.options import MeasureOptions
from schemas.results import Result


class NeighborsOptions(MeasureOptions):
    tables = ("data", "query")

    k: Count = 5
    """How many neighbours to find. Without `query`, a row is not its own neighbour."""


class NeighborsResult(Result):
    operation: Literal["neighbors"] = "neighbors"
    indices: IntMatrix
    """For each row of `query` (or of `data`), its nearest rows of `data`, counted from 0."""
    distances: FloatMatrix
    """The distance to each of those, rising."""
