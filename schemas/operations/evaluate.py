"""`POST /v1/evaluate`."""

from typing import Literal, Self

from pydantic import model_validator

from schemas.base import Cell
from schemas.options import MeasureOptions, PictureOptions
from schemas.profiles import ClusterProfile, Profile
from schemas.results import Result
from schemas.scores import ClassScores, Confusion, Scores


class EvaluateOptions(PictureOptions, MeasureOptions):
    labels: str | list[Cell]
    """The column of clusters or predictions to score (in JSON also a list, one per row).
    Among clusters, -1 and a missing cell are noise."""
    kind: Literal["clustering", "classification"] = "clustering"
    """With `classification` a label must equal its class; a cluster's name means nothing."""
    explain: bool = True
    """Profile the clusters by the columns of `data`. Turn off for the scores alone."""
    plot: Literal["confusion", "silhouette", "profile"] | None = None
    """The picture to draw with format=svg or png; `confusion` by default, given a `target`."""

    @model_validator(mode="after")
    def _classes_are_known(self) -> Self:
        if self.kind == "classification" and self.target is None:
            raise ValueError("kind=classification needs a `target`: the known class of each row")
        return self


class EvaluateResult(Result):
    operation: Literal["evaluate"] = "evaluate"
    scores: Scores
    clusters: list[ClusterProfile] | None = None
    """With kind=clustering and features in `data`: a profile for each of the labels."""
    profile: Profile | None = None
    per_class: dict[str, ClassScores] | None = None
    """With kind=classification: the scores of each class, by its name."""
    confusion: Confusion | None = None
    """Given a `target`."""
