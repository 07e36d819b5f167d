"""`POST /v1/distances`."""

from typing import Annotated, Any, Literal, Self

from pydantic import model_validator

from schemas.base import Positive, documented_as
from schemas.options import MeasureOptions, PictureOptions
from schemas.results import Result


class DistancesOptions(PictureOptions, MeasureOptions):
    tables = ("data", "query")

    form: Literal["square", "condensed"] = "square"
    """`condensed` lists the pairs above the diagonal, row by row, as SciPy's `pdist` does."""
    output: Literal["distance", "similarity"] = "distance"
    """`similarity` is exp(−d²/2σ²)."""
    sigma: Positive | None = None
    """The width of the similarity; by default 0.15 of the range of distances in `data`."""

    @model_validator(mode="after")
    def _sigma_needs_similarity(self) -> Self:
        if self.sigma is not None and self.output != "similarity":
            raise ValueError("`sigma` applies only with output=similarity")
        return self


class DistancesResult(Result):
    operation: Literal["distances"] = "distances"
    matrix: Annotated[Any, documented_as(list[list[float]] | list[float])]
    """A row per row of `query` (or of `data`), and a column per row of `data`."""
