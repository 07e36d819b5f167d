"""Evaluation scores."""

from typing import Annotated, Literal, get_args

from pydantic import Field

from schemas.base import CellArray, IntMatrix, Schema

ClusteringScore = Literal[
    "accuracy",
    "ari",
    "ami",
    "nmi",
    "homogeneity",
    "completeness",
    "v_measure",
    "fmi",
    "f_measure",
    "g_means",
]
ClassificationScore = Literal["accuracy", "balanced_accuracy", "precision", "recall", "f1"]
LabelFreeScore = Literal["silhouette", "davies_bouldin", "calinski_harabasz", "noise_share"]
ScoreName = Literal[ClusteringScore, ClassificationScore, LabelFreeScore, "baseline", "auc"]

CLUSTERING_SCORES: tuple[ClusteringScore, ...] = get_args(ClusteringScore)
CLASSIFICATION_SCORES: tuple[ClassificationScore, ...] = get_args(ClassificationScore)

Scores = Annotated[
    dict[ScoreName, float | None],
    Field(description="Scores by name. An undefined one is null, and a warning says why."),
]


class ClassScores(Schema):
    precision: float
    """Of the rows given this class, the share that are in it."""
    recall: float
    """Of the rows in this class, the share that were given it."""
    f1: float
    support: int
    """How many rows are in it."""


class Confusion(Schema):
    classes: CellArray
    """The known class of each row of the matrix."""
    labels: CellArray
    """The predicted class or cluster of each column of the matrix."""
    matrix: IntMatrix
    """How many rows of each class got each label."""
