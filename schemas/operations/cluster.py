"""`POST /v1/cluster`."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from schemas.algorithms import AlgorithmOptions, AutoAlgorithm, Counted, Spectral
from schemas.base import Count, IntArray
from schemas.candidates import Candidate, CountScore
from schemas.details import Details
from schemas.drift import Migration
from schemas.metrics import AutoMetric
from schemas.options import MeasureOptions, PerRowOptions, ReportOptions
from schemas.profiles import ClusterProfile, Profile
from schemas.results import DatasetLink, ModelLink, Result
from schemas.scores import Scores

ClusterPlot = Literal[
    "scatter", "dendrogram", "silhouette", "heatmap", "confusion", "profile", "series"
]


class ClusterOptions(PerRowOptions, ReportOptions, MeasureOptions):
    algorithm: AlgorithmOptions | AutoAlgorithm = Field(AutoAlgorithm(), discriminator="algorithm")
    """How to form the clusters. `GET /v1/catalog` describes each algorithm."""
    k_min: Count | None = None
    """The fewest clusters to consider when k is chosen. One cluster is chosen only at `k_max=1`."""
    k_max: Count | None = None
    """The most clusters to consider when k is chosen."""
    min_size: Count | None = None
    """The fewest rows that a cluster may have. Smaller ones join their nearest."""
    sample: Annotated[int, Field(ge=2, le=1_000_000_000)] | None = None
    """Fit on at most this many distinct rows, drawn by `seed`, and label the others as a saved
    model would. By default all rows, or 30,000 under algorithm=auto."""
    explain: bool = True
    """Profile the clusters and compute label-free scores. Turn off for labels alone, fast."""
    details: bool = False
    """Add how sure and how unusual each row is, and each cluster's stability."""
    align_to: Annotated[str, Field(min_length=1)] | None = None
    """A saved clustering's id. Clusters take the numbers of their counterparts in it."""
    save: bool = False
    """Keep the clustering as a model that can label new rows."""
    plot: ClusterPlot | None = None
    """The picture to draw with format=svg or png; by default `scatter`, or for series `series`."""

    @model_validator(mode="after")
    def _refuse_impossible_pairs(self) -> Self:
        metric, algorithm = self.metric, self.algorithm
        if not isinstance(metric, AutoMetric) and (need := algorithm.objection(metric.laws)):
            raise ValueError(
                f"algorithm={algorithm.algorithm} needs {need}, which metric={metric.metric} "
                f"lacks. Use metric=euclidean with it, or algorithm=kmedoids with {metric.metric}"
            )
        if isinstance(algorithm, Spectral) and algorithm.sigma == "tuned" and self.target is None:
            raise ValueError("sigma=tuned needs a `target` to tune against")
        return self

    @model_validator(mode="after")
    def _refuse_impossible_bounds(self) -> Self:
        if self.k_min is None and self.k_max is None:
            return self
        algorithm = self.algorithm
        if not isinstance(algorithm, Counted) or algorithm.finds_own_k:
            raise ValueError(
                f"algorithm={algorithm.algorithm} finds its own number of clusters here, so it "
                "takes no `k_min` and no `k_max`"
            )
        rising = [own for own in (self.k_min, algorithm.k, self.k_max) if own is not None]
        if rising != sorted(rising):
            raise ValueError("`k_min` must not be above `k_max`, and `k` must lie between them")
        return self


class ClusterResult(Result):
    operation: Literal["cluster"] = "cluster"
    summary: str | None = None
    """The finding in plain words: how many clusters, whether they are natural groups, and which
    columns they rest on. Absent with explain=false."""
    labels: IntArray | None = None
    """A cluster per input row, in input order. Clusters count from 0 by falling size, unless
    they follow `align_to`; noise is -1."""
    clusters: list[ClusterProfile]
    profile: Profile | None = None
    details: Details | None = None
    """With details=true."""
    migration: list[Migration] | None = None
    """With `align_to`: how many rows go from each of that model's labels to each new one."""
    scores: Scores
    converged: bool
    """False when the algorithm stopped at its step limit."""
    objective: float | None = None
    """What the algorithm minimised, where it has such a number."""
    recall: float | None = None
    """After an approximate search: the share of true neighbours found, measured on a sample."""
    candidates: list[Candidate] | None = None
    """What was tried, when the algorithm or k was chosen automatically."""
    by_k: list[CountScore] | None = None
    """When k was chosen: the evidence for each value that was considered."""
    plots: list[ClusterPlot] = Field(default_factory=list)
    """The values of `plot` that suit this result."""
    model: ModelLink | None = None
    dataset: DatasetLink | None = None
    """With store=true."""
