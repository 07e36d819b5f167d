"""What `details=true` says about each row of a clustering."""

from typing import Annotated, Any

from schemas.base import IntArray, Schema, documented_as

_Numbers = Annotated[Any, documented_as(list[float | None])]


class Details(Schema):
    """A value per row. A row without a value in any feature has null."""

    distance: _Numbers
    """To its cluster, or for noise to the nearest, in the metric's units."""
    confidence: _Numbers
    """From 0, on a border or noise, to 1. Under GMM, the cluster's probability."""
    runner_up: IntArray
    """The next best cluster, or -1 if there is none."""
    outlier: _Numbers
    """The share of the fitted rows that are less unusual."""
