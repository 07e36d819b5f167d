"""The metrics: a class each, with its options, formula and declared laws."""

from typing import Annotated, ClassVar, Literal, get_args

from pydantic import Field

from schemas.base import Schema

Encoding = Literal["numeric", "mixed", "categories", "flags", "degrees", "distances"]
"""What a metric is given: one-hot numbers; typed columns with gaps; category codes and numbers
without gaps; 0/1 columns; coordinates as typed; or rows of a distance matrix."""

CenterRule = Literal["mean", "median", "direction", "median_mode", "medoid"]


class Laws(Schema):
    """What algorithms may assume about a metric. They never look at its name."""

    triangle: bool = False
    """It obeys the triangle inequality."""
    euclidean_space: bool = False
    """It ranks pairs as Euclidean distance does, once the rows are prepared."""
    scale_dependent: bool = False
    """Columns with larger units weigh more, so clustering standardises them by default."""
    saturates: bool = False
    """Its distances level off, so that far rows are barely farther than near ones."""
    coordinates: bool = True
    """Rows are points, so new points such as centres can be formed."""
    center: CenterRule = "medoid"
    """How the centre of a group is found; `direction` is the mean at unit length."""
    encoding: Encoding = "numeric"
    """How columns are encoded for it."""


class BaseMetric(Schema):
    laws: ClassVar[Laws]
    formula: ClassVar[str]
    citation: ClassVar[str | None] = None


class AutoMetric(Schema):
    """Euclidean for numbers, cosine for vectors, haversine for places; for a mix, see `used`."""

    metric: Literal["auto"] = "auto"


class View(BaseMetric):
    """The sum of Euclidean distances over the projections onto every pair of columns."""

    metric: Literal["view"] = "view"
    planes: (
        Annotated[
            list[Annotated[list[str | int], Field(min_length=2, max_length=2)]],
            Field(min_length=1, max_length=100_000),
        ]
        | None
    ) = None
    """The only column pairs to sum over, by name or by position among the features."""

    laws = Laws(triangle=True, scale_dependent=True, center="mean")
    formula = "Σ over i<j of √(δᵢ² + δⱼ²)"
    citation = "Zhang and Li, A new distance measurement and its application in K-Means Algorithm"


class Euclidean(BaseMetric):
    """The straight-line distance."""

    metric: Literal["euclidean"] = "euclidean"

    laws = Laws(triangle=True, euclidean_space=True, scale_dependent=True, center="mean")
    formula = "√Σ δᵢ²"


class Manhattan(BaseMetric):
    """The sum of absolute differences."""

    metric: Literal["manhattan"] = "manhattan"

    laws = Laws(triangle=True, scale_dependent=True, center="median")
    formula = "Σ |δᵢ|"


class Minkowski(BaseMetric):
    """The p-norm of the difference."""

    metric: Literal["minkowski"] = "minkowski"
    p: Annotated[float, Field(ge=1)] = 3.0
    """The exponent."""

    laws = Laws(triangle=True, scale_dependent=True)
    formula = "(Σ |δᵢ|ᵖ)^(1/p)"


class Chebyshev(BaseMetric):
    """The largest difference in any column."""

    metric: Literal["chebyshev"] = "chebyshev"

    laws = Laws(triangle=True, scale_dependent=True)
    formula = "max |δᵢ|"


class Canberra(BaseMetric):
    """Differences relative to the size of the values."""

    metric: Literal["canberra"] = "canberra"

    laws = Laws(triangle=True)
    formula = "Σ |δᵢ| / (|xᵢ| + |yᵢ|), where 0/0 counts 0"


class Mahalanobis(BaseMetric):
    """Euclidean distance after removing the columns' units and correlations."""

    metric: Literal["mahalanobis"] = "mahalanobis"

    laws = Laws(triangle=True, euclidean_space=True, center="mean")
    formula = "√(δᵀ S⁺ δ), S being the sample covariance of `data`"


class Cosine(BaseMetric):
    """The angle between rows, whatever their length."""

    metric: Literal["cosine"] = "cosine"

    laws = Laws(euclidean_space=True, center="direction")
    formula = "1 − x·y / (‖x‖ ‖y‖)"


class Correlation(BaseMetric):
    """The shape of rows, whatever their level and amplitude."""

    metric: Literal["correlation"] = "correlation"

    laws = Laws(euclidean_space=True, center="direction")
    formula = "1 − Pearson's r between the two rows"


class Hamming(BaseMetric):
    """The share of columns that differ."""

    metric: Literal["hamming"] = "hamming"

    laws = Laws(triangle=True, center="median_mode", encoding="categories")
    formula = "Σ wᵢ [xᵢ ≠ yᵢ] / Σ wᵢ"


class Jaccard(BaseMetric):
    """For yes/no columns: the share that differ, among those present in either row."""

    metric: Literal["jaccard"] = "jaccard"

    laws = Laws(triangle=True, encoding="flags")
    formula = "Σ wᵢ [xᵢ ≠ yᵢ] / Σ wᵢ [xᵢ or yᵢ]"


class Gower(BaseMetric):
    """For mixed tables with gaps: the mean difference over the columns a pair can use."""

    metric: Literal["gower"] = "gower"

    laws = Laws(center="median_mode", encoding="mixed")
    formula = "Σ wᵢ dᵢ / Σ wᵢ, dᵢ being |δᵢ| / range for numbers and mismatch for categories"
    citation = "Gower 1971, A general coefficient of similarity and some of its properties"


class Laflin(BaseMetric):
    """For mixed tables: one similarity per column type, weighted by its number of columns."""

    metric: Literal["laflin"] = "laflin"
    numeric_metric: Literal[
        "euclidean",
        "manhattan",
        "minkowski",
        "chebyshev",
        "canberra",
        "mahalanobis",
        "cosine",
        "correlation",
        "view",
    ] = "euclidean"
    """The metric applied to the z-scores of the numeric columns."""

    laws = Laws(saturates=True, encoding="mixed")
    formula = "1 − Σ Nₜ sₜ / Σ Nₜ over column types t"
    citation = (
        "Azam and Viktor 2011, "
        "A Comparative Evaluation of Proximity Measures for Spectral Clustering"
    )


class Haversine(BaseMetric):
    """For latitude and longitude in degrees: kilometres along the surface of the Earth."""

    metric: Literal["haversine"] = "haversine"

    laws = Laws(triangle=True, euclidean_space=True, center="direction", encoding="degrees")
    formula = "2R asin √(sin²(δφ/2) + cos φ₁ cos φ₂ sin²(δλ/2)), R being 6371.0088 km"


class DTW(BaseMetric):
    """For rows that are series: dynamic time warping, which forgives shifts and changes of pace."""

    metric: Literal["dtw"] = "dtw"
    window: Annotated[int, Field(ge=0, le=10_000_000)] | None = None
    """The most steps by which matched values may lie apart; by default any number."""

    laws = Laws()
    formula = "the least √Σ (xᵢ − yⱼ)² along a path from the first steps to the last"
    citation = (
        "Sakoe and Chiba 1978, "
        "Dynamic programming algorithm optimization for spoken word recognition"
    )


class Precomputed(BaseMetric):
    """`data` is a square distance matrix; a new row is its distances to the rows of `data`."""

    metric: Literal["precomputed"] = "precomputed"

    laws = Laws(coordinates=False, encoding="distances")
    formula = "the given matrix"


MetricOptions = (
    View
    | Euclidean
    | Manhattan
    | Minkowski
    | Chebyshev
    | Canberra
    | Mahalanobis
    | Cosine
    | Correlation
    | Hamming
    | Jaccard
    | Gower
    | Laflin
    | Haversine
    | DTW
    | Precomputed
)

METRICS: dict[str, type[MetricOptions]] = {
    choice.model_fields["metric"].default: choice for choice in get_args(MetricOptions)
}
