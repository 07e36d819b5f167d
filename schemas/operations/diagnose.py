"""`POST /v1/diagnose`."""

from typing import Annotated, Literal

from pydantic import Field

from schemas.base import FloatArray, FloatMatrix, Schema
from schemas.options import PictureOptions
from schemas.results import Result
from schemas.several import SeveralMetrics


class DiagnoseOptions(PictureOptions, SeveralMetrics):
    axes: Annotated[list[str], Field(min_length=2, max_length=2)] | None = None
    """The two numeric columns of a contour map; a picture takes the first two by default."""


class Gain(Schema):
    """How much a column lengthens the differences between rows, as medians over those."""

    column: str
    alpha: float | None
    """‖δ‖ / ‖δ without the column‖ − 1; null when that is infinite."""
    beta: float | None
    """‖δ‖ / ‖δ with the column at 0‖ − 1; null when that is infinite."""


class Contour(Schema):
    """Distances from the median row, as two columns run over their ranges."""

    axes: list[str]
    """The names of the x and y columns."""
    center: list[float]
    """Their medians."""
    x: FloatArray
    y: FloatArray
    distances: FloatMatrix
    """A row per y, and a column per x."""


class Diagnosis(Schema):
    metric: str
    spectral_radius: float
    """The largest absolute eigenvalue of the distance matrix."""
    positive_eigenvalues: int
    """Exactly 1 under view and Euclidean distance, given two distinct rows."""
    negative_eigenvalues: int
    gains: list[Gain] | None
    """Null for a metric that is not a norm of the difference."""
    contour: Contour | None = None
    """When `axes` is given."""


class DiagnoseResult(Result):
    operation: Literal["diagnose"] = "diagnose"
    metrics: list[Diagnosis]
