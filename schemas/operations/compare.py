"""`POST /v1/compare`."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationError, model_validator

from schemas.algorithms import ALGORITHMS, AlgorithmOptions
from schemas.base import Count, IntArray, Schema
from schemas.operations.classify import Vote
from schemas.operations.significance import Alpha, Friedman, Pair
from schemas.options import ReportOptions
from schemas.results import Result
from schemas.scores import CLUSTERING_SCORES, ClassificationScore, ClusteringScore
from schemas.several import AlgorithmName, Distinct, OfAlgorithms, SeveralMetrics
from schemas.tables import ColumnReport

RankingScore = Literal[ClusteringScore, ClassificationScore, "evidence"]


class CompareOptions(ReportOptions, OfAlgorithms, SeveralMetrics):
    tables = ("data", "datasets")

    algorithms: Annotated[list[AlgorithmName], Field(min_length=1), Distinct] = Field(
        ["kmeans", "njw", "agglomerative"]
    )
    """The algorithms to run under each metric; `knn` classifies, and needs a `target`."""
    k: Count | None = None
    """The number of clusters; by default the number of classes, else chosen from the data."""
    neighbors: Count = 5
    """For knn: how many neighbours vote."""
    vote: Vote = "uniform"
    """For knn: `distance` weighs each neighbour by the inverse of its distance."""
    folds: Annotated[int, Field(ge=2, le=100)] | None = None
    """How many parts are left out in turn: 10 with a `target`, else 5."""
    score: RankingScore | None = None
    """What to rank by: `ari`, or `accuracy` when knn takes part, or `evidence` without a
    `target`."""
    sample: Annotated[int, Field(ge=10, le=10_000_000)] = 2500
    """The most rows to use of each table."""
    alpha: Alpha = 0.05
    """The significance level."""
    plot: Literal["bars", "critical_difference"] | None = None
    """The picture to draw with format=svg or png; `bars` by default."""

    @model_validator(mode="after")
    def _check_study(self) -> Self:
        self._refuse_strays("algorithms", self.algorithms, ALGORITHMS)
        score, knn = self.ranked_by, "knn" in self.algorithms
        if self.target is None and (knn or score != "evidence" or self.tuned):
            needy = "knn" if knn else "sigma=tuned" if self.tuned else f"score={score}"
            raise ValueError(f"{needy} needs a `target`: the column of known classes")
        if self.target is not None and score == "evidence":
            raise ValueError("score=evidence is for tables without classes; `ignore` the target")
        if score not in (*CLUSTERING_SCORES, "evidence") and self.algorithms != ["knn"]:
            raise ValueError(f"score={score} can rank only knn; use accuracy or f_measure")
        try:
            for name in set(self.algorithms) & set(ALGORITHMS):
                self.algorithm(name, None)
        except ValidationError as error:
            raise ValueError(error.errors()[0]["msg"].removeprefix("Value error, ")) from None
        return self

    def algorithm(self, name: str, k: int | None) -> AlgorithmOptions:
        kind = ALGORITHMS[name]
        given = self.given_for(kind)
        if "k" in kind.model_fields and not (name == "agglomerative" and "threshold" in given):
            given["k"] = k
        return kind.model_validate(given)

    @property
    def tuned(self) -> bool:
        return getattr(self, "sigma", None) == "tuned"

    @property
    def ranked_by(self) -> RankingScore:
        if self.score is None and self.target is not None:
            return "accuracy" if "knn" in self.algorithms else "ari"
        return self.score or "evidence"


class ComparedDataset(Schema):
    name: str
    rows: int
    rows_used: int
    """Fewer than `rows` when sampled, or when some have no class."""
    columns: list[ColumnReport]
    k: int | None
    """The number of clusters asked of the algorithms that take one."""
    folds: int
    imbalance: float | None
    """Of the classes, to set beside that of each result."""


class CellResult(Schema):
    """One algorithm under one metric on one dataset. Figures are means over the folds."""

    dataset: str
    metric: str
    algorithm: str
    status: Literal["ok", "impossible", "failed"]
    reason: str | None = None
    """Why it is impossible, or failed."""
    score: float | None = None
    """The score that the ranking uses."""
    spread: float | None = None
    """The standard deviation of `score` over the folds."""
    scores: dict[str, float | None] = Field({})
    clusters: float | None = None
    """How many clusters it found."""
    imbalance: float | None = None
    """The Gini index of the cluster sizes: 0 for equal ones, 1 when one has every row."""
    boundary_accuracy: float | None = None
    """The share of boundary rows put in their own class while held out."""
    seconds: float | None = None
    """Over all folds. The first cell that needs a shared graph pays for it."""


class Standing(Schema):
    name: str
    """`metric/algorithm`, as in `pairs`."""
    metric: str
    algorithm: str
    score: float
    """The mean over the datasets on which it ran."""
    spread: float
    """The standard deviation over those datasets, or over the folds of a lone one."""
    mean_rank: float
    """Over the datasets; 1 is best, and where it didn't run it comes last."""
    within_noise: bool
    """It can't be told from the first at `alpha`. True for the first itself."""


class MetricOnBoundary(Schema):
    metric: str
    count: int
    """How many rows have a neighbour of another group under this metric."""
    agreement: float | None
    """Over all the boundary rows, the share of their neighbours that are of their own group."""
    accuracy: float | None
    """The best `boundary_accuracy` among this metric's cells."""


class Boundary(Schema):
    """The rows that, under any of the metrics, have a near neighbour of another group.

    Groups are the classes, or without a `target` the clusters of each metric's best cell.
    """

    dataset: str
    rows: IntArray
    """Their places in the table, counted from 0."""
    share: float
    """Of the rows used."""
    metrics: list[MetricOnBoundary]


class CompareResult(Result):
    """With several datasets, `rows` is their total, and `columns` are under `datasets`."""

    operation: Literal["compare"] = "compare"
    summary: str
    """The outcome in plain words."""
    datasets: list[ComparedDataset]
    results: list[CellResult]
    ranking: list[Standing]
    """Best first."""
    friedman: Friedman | None
    """Across datasets; null with a lone dataset or method, as is `critical_difference`."""
    critical_difference: float | None
    pairs: list[Pair]
    boundary: list[Boundary]
    """One for each dataset."""
    recommendation: dict[str, Any]
    """Options for `/v1/cluster`: the best clustering, or else KNN's best metric."""
