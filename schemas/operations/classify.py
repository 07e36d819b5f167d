"""`POST /v1/classify`."""

from typing import Annotated, Literal

from pydantic import Field

from schemas.base import CellArray, Count, FloatMatrix, Search
from schemas.options import MeasureOptions, PerRowOptions, PictureOptions
from schemas.results import DatasetLink, ModelLink, Result
from schemas.scores import ClassScores, Confusion, Scores

Folds = Annotated[int, Field(ge=2, le=1000)] | Literal["loo"]
Vote = Literal["uniform", "distance"]


class ClassifyOptions(PerRowOptions, PictureOptions, MeasureOptions):
    tables = ("data", "query")

    k: Count | Literal["auto"] = 5
    """How many neighbours vote. With `auto`, the rows of `data` choose by leave-one-out."""
    fold_k: Annotated[list[Count], Field(min_length=1, max_length=1000)] | None = None
    """The k of each fold, in place of `k`. k=auto sets it, as each fold chooses for itself."""
    class_weight: Literal["none", "balanced"] = "none"
    """`balanced` divides each vote by the size of its class, so that rare classes can win."""
    vote: Vote = "uniform"
    """`distance` weighs each neighbour by the inverse of its distance."""
    folds: Folds = 10
    """Cross-validation folds, or `loo` to leave one row out. Applies without `query`."""
    search: Search = "exact"
    """`approximate` is much quicker on large, wide tables, and reports its `recall`."""
    details: bool = False
    """Add each class's probability to the labelled table."""
    save: bool = False
    """Keep the classifier as a model."""


class ClassifyResult(Result):
    operation: Literal["classify"] = "classify"
    predictions: CellArray | None = None
    """The class of each row of `query`; without it, of each row of `data` when held out."""
    classes: CellArray
    """The classes, in the order of the columns of `probabilities`."""
    probabilities: FloatMatrix | None = None
    """Each class's share of the vote."""
    scores: Scores | None = None
    per_class: dict[str, ClassScores] | None = None
    """The scores of each class, by its name."""
    confusion: Confusion | None = None
    recall: float | None = None
    """After an approximate search: the share of true neighbours found, measured on a sample."""
    model: ModelLink | None = None
    dataset: DatasetLink | None = None
    """With store=true."""
