"""Evaluation scores."""

from typing import Annotated, Literal

from pydantic import Field

from schemas.base import CellArray, IntMatrix, Schema

ScoreName = Literal[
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
    "balanced_accuracy",
    "precision",
    "recall",
    "f1",
    "silhouette",
    "davies_bouldin",
    "calinski_harabasz",
    "noise_share",
]

Scores = Annotated[
    dict[ScoreName, float | None],
    Field(description="Scores by name. An undefined one is null, and a warning says why."),
]


class Confusion(Schema):
    classes: CellArray
    """The known class of each row of the matrix."""
    labels: CellArray
    """The predicted class or cluster of each column of the matrix."""
    matrix: IntMatrix
    """How many rows of each class got each label."""
