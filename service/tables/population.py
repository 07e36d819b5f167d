"""What a sample knows about the larger table that it was drawn from."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from service.core.arrays import Floats, Ints


class Totals(NamedTuple):
    """Of one column, over all the rows."""

    known: float
    """The share of its cells that have a value."""
    mean: float
    deviation: float
    low: float
    high: float


@dataclass(frozen=True)
class Population:
    rows: int
    weights: Floats
    """How many rows each row of the sample stands for."""
    uniform: Ints
    """The rows that are a plain random sample. The others were added to show small groups."""
    totals: Callable[[Any, list[str], list[Any]], list[Totals]]
    """From the sample's `Table`, some of its features and a `Shape` or None for each."""
