"""The clustering algorithms: a class each, with its options and the metrics it rules out."""

from typing import Annotated, Any, ClassVar, Literal, Self, get_args

from pydantic import Field, model_validator

from schemas.base import Count, Positive, Schema, Search
from schemas.metrics import Laws

Steps = Annotated[int, Field(ge=1, le=100_000)]


class BaseAlgorithm(Schema):
    citation: ClassVar[str | None] = None

    def objection(self, laws: Laws) -> str | None:
        """What this algorithm needs that a metric with these laws lacks, if anything."""
        return None


class Counted(BaseAlgorithm):
    """An algorithm that is told how many clusters to find."""

    k: Count | None = None
    """The number of clusters; chosen from the data when absent."""

    @property
    def finds_own_k(self) -> bool:
        """Whether the number of clusters comes out of the fit, as it does given a `threshold`."""
        return self.k is None and getattr(self, "threshold", None) is not None


class OnGraph(BaseAlgorithm):
    """An algorithm that works on each row's nearest neighbours."""

    search: Search | None = None
    """How neighbours are found. `approximate` is much quicker on large, wide tables, and reports
    its `recall`. DBSCAN and HDBSCAN default to `exact`; the others choose by cost."""


def _without_euclidean_space(laws: Laws) -> str | None:
    return None if laws.euclidean_space else "a Euclidean space"


class AutoAlgorithm(Counted, OnGraph):
    """Tries several algorithms and keeps the one that fits; never looks at `target`."""

    algorithm: Literal["auto"] = "auto"


class KMeans(Counted):
    """Compact clusters around centres, each metric with its own kind of centre."""

    algorithm: Literal["kmeans"] = "kmeans"
    center: Literal["auto", "mean", "median", "medoid"] = "auto"
    """The centre of a cluster; `auto` is the metric's own rule."""
    restarts: Annotated[int, Field(ge=1, le=10_000)] = 10
    """How many k-means++ starts to try; the lowest objective wins."""
    max_iter: Steps = 300
    """The most steps to take."""

    citation = "Arthur and Vassilvitskii 2007, k-means++: the advantages of careful seeding"

    def objection(self, laws: Laws) -> str | None:
        if self.center in ("mean", "median") and not laws.coordinates:
            return f"coordinates for center={self.center}"
        if self.center == "mean" and laws.encoding != "numeric":
            return "numeric coordinates for center=mean"
        return None


class KMedoids(Counted):
    """Compact clusters around actual rows (FasterPAM)."""

    algorithm: Literal["kmedoids"] = "kmedoids"

    citation = "Schubert and Rousseeuw 2021, Fast and eager k-medoids clustering"


class Spectral(Counted, OnGraph):
    affinity: Literal["neighbors", "gaussian", "similarity"] = "neighbors"
    """The graph: sparse nearest neighbours, exp(−d²/2σ²) between all rows, or 1 − d.
    Giving `sigma` makes the default `gaussian`."""
    sigma: Positive | Literal["tuned"] | None = None
    """The Gaussian width, by default 0.15 of the range of distances. `tuned` picks the width
    with the best F-measure against `target`."""

    @model_validator(mode="before")
    @classmethod
    def _match_affinity_to_sigma(cls, given: Any) -> Any:
        if not isinstance(given, dict) or given.get("sigma") is None:
            return given
        if (affinity := given.get("affinity")) in ("neighbors", "similarity"):
            raise ValueError(f"affinity={affinity} takes no `sigma`; use affinity=gaussian")
        return {"affinity": "gaussian"} | given


class NJW(Spectral):
    """Spectral clustering: k-means on the graph's leading eigenvectors. Follows any shape."""

    algorithm: Literal["njw"] = "njw"

    citation = "Ng, Jordan and Weiss 2001, On spectral clustering: analysis and an algorithm"


class NCut(Spectral):
    """Spectral clustering by repeated two-way normalised cuts."""

    algorithm: Literal["ncut"] = "ncut"
    split: Literal["best", "zero", "mean", "median", "kmeans"] = "best"
    """Where the second eigenvector is split; `best` is the lowest normalised cut."""

    citation = "Shi and Malik 2000, Normalized cuts and image segmentation"


class Leiden(Counted, OnGraph):
    """Communities of the neighbour graph. Suits embeddings. Finds its own number of clusters."""

    algorithm: Literal["leiden"] = "leiden"
    resolution: Annotated[float, Field(ge=1e-6, le=1e6)] | None = None
    """Higher gives more and smaller clusters; 1 unless `k` is given."""

    citation = "Traag, Waltman and van Eck 2019, From Louvain to Leiden"

    @property
    def finds_own_k(self) -> bool:
        return self.k is None

    @model_validator(mode="after")
    def _stop_one_way(self) -> Self:
        if self.k is not None and self.resolution is not None:
            raise ValueError("leiden takes `k` or `resolution`, not both")
        return self


class Agglomerative(Counted):
    """Merges the two closest clusters again and again, giving a dendrogram."""

    algorithm: Literal["agglomerative"] = "agglomerative"
    linkage: Literal["single", "complete", "average", "ward"] | None = None
    """The distance between clusters; Ward in a Euclidean space, else average."""
    threshold: Positive | None = None
    """Stop merging above this linkage distance, instead of at `k` clusters."""

    @model_validator(mode="after")
    def _stop_one_way(self) -> Self:
        if self.k is not None and self.threshold is not None:
            raise ValueError("agglomerative takes `k` or `threshold`, not both")
        return self

    def objection(self, laws: Laws) -> str | None:
        if self.linkage == "ward" and not laws.euclidean_space:
            return "a Euclidean space for linkage=ward"
        return None


class Genie(Counted):
    """Single linkage that keeps cluster sizes from growing too unequal."""

    algorithm: Literal["genie"] = "genie"

    citation = (
        "Gagolewski, Bartoszuk and Cena 2016, "
        "Genie: a new, fast, and outlier-resistant hierarchical clustering algorithm"
    )


class DBSCAN(OnGraph):
    """Dense regions at one density; the rest is noise. Finds its own number of clusters."""

    algorithm: Literal["dbscan"] = "dbscan"
    eps: Positive | None = None
    """The neighbourhood radius; by default from the distances between neighbours."""
    min_samples: Count | None = None
    """How many rows, itself included, a core row has within `eps`; by default about ln(rows)."""

    citation = "Ester, Kriegel, Sander and Xu 1996, A density-based algorithm"


class HDBSCAN(OnGraph):
    """Dense regions at any density; the rest is noise. Finds its own number of clusters."""

    algorithm: Literal["hdbscan"] = "hdbscan"
    min_cluster_size: Annotated[int, Field(ge=2, le=10_000_000)] | None = None
    """The fewest rows that count as a cluster; by default from the size of the table."""
    min_radius: Annotated[float, Field(ge=0)] | None = None
    """Distances below this count as this, so that repeated rows and whole numbers make no clusters
    of their own. By default from the table, or 0 when `min_cluster_size` is given."""

    citation = "Campello, Moulavi and Sander 2013, Density-based clustering"


class AffinityPropagation(BaseAlgorithm):
    """Rows elect exemplars by passing messages. Finds its own number of clusters."""

    algorithm: Literal["affinity_propagation"] = "affinity_propagation"
    damping: Annotated[float, Field(ge=0.5, lt=1)] | None = None
    """The share of each message kept from the step before. By default 0.9, and more on large
    tables."""
    preference: float | None = None
    """A row's similarity (−d²) to itself; higher gives more clusters. By default from the
    distances between rows."""
    max_iter: Steps = 1000
    """The most steps to take."""

    citation = "Frey and Dueck 2007, Clustering by passing messages between data points"


class MeanShift(BaseAlgorithm):
    """Climbs to the peaks of density. Finds its own number of clusters."""

    algorithm: Literal["mean_shift"] = "mean_shift"
    bandwidth: Positive | None = None
    """The radius of the window; by default from the distances between rows."""

    citation = "Cheng 1995, Mean shift, mode seeking, and clustering"


class Birch(Counted):
    """Summarises rows into small subclusters, then merges those."""

    algorithm: Literal["birch"] = "birch"
    threshold: Positive | None = None
    """The largest radius of a subcluster; by default from the distances between neighbours.
    It is lowered when it leaves fewer than `k` subclusters."""

    citation = "Zhang, Ramakrishnan and Livny 1996, BIRCH"

    def objection(self, laws: Laws) -> str | None:
        return _without_euclidean_space(laws)


class GMM(Counted):
    """A mixture of Gaussians, for stretched or overlapping clusters."""

    algorithm: Literal["gmm"] = "gmm"
    covariance: Literal["full", "shrunk"] = "full"
    """`shrunk` pulls each covariance towards the pooled one and allows for rounding, which suits
    small clusters, many columns and whole numbers."""

    citation = "McLachlan and Peel 2000, Finite Mixture Models"

    def objection(self, laws: Laws) -> str | None:
        return _without_euclidean_space(laws)


AlgorithmOptions = (
    KMeans
    | KMedoids
    | NJW
    | NCut
    | Leiden
    | Agglomerative
    | Genie
    | DBSCAN
    | HDBSCAN
    | AffinityPropagation
    | MeanShift
    | Birch
    | GMM
)

ALGORITHMS: dict[str, type[AlgorithmOptions]] = {
    choice.model_fields["algorithm"].default: choice for choice in get_args(AlgorithmOptions)
}
