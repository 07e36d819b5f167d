"""`POST /v1/models/{id}/predict`."""

from typing import Literal

from schemas.base import CellArray, CellMatrix, Count, FloatMatrix, IntArray, IntMatrix
from schemas.details import Details
from schemas.drift import Drift
from schemas.operations.neighbors import Radius
from schemas.options import Options, PerRowOptions
from schemas.results import DatasetLink, Result


class PredictOptions(PerRowOptions, Options):
    """A model keeps the options it was fitted with; only the reading of the file is open."""

    details: bool = False
    """From a clustering: add how sure and how unusual each row is. From a classifier: add each
    class's probability to the labelled table."""
    k: Count | None = None
    """From an index: how many neighbours to find, in place of the saved `k` and `radius`."""
    radius: Radius | None = None
    """From an index: find the rows within this distance, in place of the saved `k` and `radius`."""


class PredictResult(Result):
    operation: Literal["predict"] = "predict"
    labels: IntArray | None = None
    """From a clustering: the cluster of each row, or -1 for noise."""
    details: Details | None = None
    """From a clustering, with details=true."""
    drift: Drift | None = None
    """The columns and cluster shares that have moved since the fit."""
    predictions: CellArray | None = None
    """From a classifier: the class of each row."""
    classes: CellArray | None = None
    """From a classifier: the classes, in the order of the columns of `probabilities`."""
    probabilities: FloatMatrix | None = None
    """From a classifier: each class's share of the vote."""
    indices: IntMatrix | None = None
    """From an index: each row's nearest saved rows, counted from 0."""
    distances: FloatMatrix | None = None
    """From an index: the distance to each of those, rising."""
    neighbor_ids: CellMatrix | None = None
    """From an index with an id column: the id of each of those."""
    dataset: DatasetLink | None = None
    """With store=true."""
