"""`POST /v1/classify`."""

from typing import Annotated, Literal

from pydantic import Field

from schemas.base import CellArray, Count, FloatMatrix
from schemas.options import MeasureOptions
from schemas.results import ModelLink, Result
from schemas.scores import Confusion, Scores

Folds = Annotated[int, Field(ge=2, le=1000)] | Literal["loo"]
Vote = Literal["uniform", "distance"]


class ClassifyOptions(MeasureOptions):
    tables = ("data", "query")

    k: Count = 5
    """How many neighbours vote."""
    vote: Vote = "uniform"
    """`distance` weighs each neighbour by the inverse of its distance."""
    folds: Folds = 10
    """Cross-validation folds, or `loo` to leave one row out. Applies without `query`."""
    save: bool = False
    """Keep the classifier as a model."""


class ClassifyResult(Result):
    predictions: CellArray
    """The class of each row of `query`; without it, of each row of `data` when held out."""
    classes: CellArray
    """The classes, in the order of the columns of `probabilities`."""
    probabilities: FloatMatrix
    """Each class's share of the vote."""
    scores: Scores | None = None
    confusion: Confusion | None = None
    model: ModelLink | None = None
