"""`POST /v1/cluster`."""

from typing import Literal, Self

from pydantic import Field, model_validator

from schemas.algorithms import AlgorithmOptions, AutoAlgorithm, Spectral
from schemas.base import IntArray
from schemas.candidates import Candidate
from schemas.metrics import AutoMetric
from schemas.options import MeasureOptions
from schemas.profiles import ClusterProfile
from schemas.results import ModelLink, Result
from schemas.scores import Scores


class ClusterOptions(MeasureOptions):
    algorithm: AlgorithmOptions | AutoAlgorithm = Field(AutoAlgorithm(), discriminator="algorithm")
    """How to form the clusters. `GET /v1/catalog` describes each algorithm."""
    explain: bool = True
    """Profile the clusters and compute label-free scores. Turn off for labels alone, fast."""
    save: bool = False
    """Keep the clustering as a model that can label new rows."""
    plot: Literal["scatter", "dendrogram", "silhouette", "heatmap", "confusion"] | None = None
    """The picture to draw with format=svg or png; `scatter` by default."""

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


class ClusterResult(Result):
    operation: Literal["cluster"] = "cluster"
    labels: IntArray
    """A cluster per input row, in input order. Clusters count from 0 by falling size; noise
    is -1."""
    clusters: list[ClusterProfile]
    scores: Scores
    converged: bool
    """False when the algorithm stopped at its step limit."""
    objective: float | None = None
    """What the algorithm minimised, where it has such a number."""
    recall: float | None = None
    """After an approximate search: the share of true neighbours found, measured on a sample."""
    candidates: list[Candidate] | None = None
    """What was tried, when the algorithm or k was chosen automatically."""
    model: ModelLink | None = None
