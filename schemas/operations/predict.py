"""`POST /v1/models/{id}/predict`."""

from typing import Literal

from schemas.base import CellArray, FloatMatrix, IntArray
from schemas.options import Options
from schemas.results import Result


class PredictOptions(Options):
    """A model keeps the options it was fitted with; only the reading of the file is open."""

    details: bool = False
    """From a classifier: add each class's probability to the CSV."""


class PredictResult(Result):
    operation: Literal["predict"] = "predict"
    labels: IntArray | None = None
    """From a clustering: the cluster of each row, or -1 for noise."""
    predictions: CellArray | None = None
    """From a classifier: the class of each row."""
    classes: CellArray | None = None
    """From a classifier: the classes, in the order of the columns of `probabilities`."""
    probabilities: FloatMatrix | None = None
    """From a classifier: each class's share of the vote."""
