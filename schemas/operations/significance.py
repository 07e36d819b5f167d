"""`POST /v1/significance`."""

from typing import Annotated, Literal

from pydantic import Field

from schemas.base import Schema
from schemas.options import Options, PictureOptions
from schemas.results import Result

Alpha = Annotated[float, Field(ge=0.0001, le=0.5)]


class SignificanceOptions(PictureOptions, Options):
    id: str | None = None
    """The column that names the datasets. Columns of text are never taken for methods."""
    ignore: list[str] | None = None
    """Columns to leave out."""
    columns: Annotated[list[str], Field(min_length=2)] | None = None
    """The only columns to compare."""
    higher_is_better: bool = True
    """Turn off for errors, times or ranks."""
    alpha: Alpha = 0.05
    """The significance level."""


class Friedman(Schema):
    """Whether the methods' ranks differ by more than chance."""

    statistic: float
    """Q, corrected for ties."""
    p_value: float
    """From χ² with one degree of freedom fewer than there are methods."""


class Rank(Schema):
    name: str
    mean_rank: float
    """Over the datasets; 1 is best, and ties share their ranks."""
    mean_score: float


class Pair(Schema):
    """Nemenyi's test of two methods."""

    better: str
    worse: str
    difference: float
    """Between their mean ranks."""
    p_value: float
    significant: bool
    """Both this test and Friedman's pass at `alpha`."""


class SignificanceResult(Result):
    operation: Literal["significance"] = "significance"
    friedman: Friedman
    ranking: list[Rank]
    """Best first."""
    critical_difference: float
    """Mean ranks farther apart than this differ at `alpha`."""
    pairs: list[Pair]
