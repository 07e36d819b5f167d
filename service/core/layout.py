"""What the columns of an encoded feature matrix mean: the seam between tables and metrics."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from service.core.arrays import Floats

FeatureKind = Literal["numeric", "nominal", "binary", "asymmetric"]


@dataclass(frozen=True)
class Layout:
    names: tuple[str, ...]
    """The table column behind each feature; a one-hot column's name repeats."""
    kinds: tuple[FeatureKind, ...]
    """Dates and ordinal ranks are numeric. Categories are codes from 0, or -1 when unseen in
    `data`; an asymmetric column is 1 when present and 0 when absent."""
    weights: Floats
    """All ones under the numeric encoding, where the values already carry their weights."""

    @classmethod
    def numeric(cls, width: int) -> "Layout":
        """The layout of a bare matrix."""
        kinds: tuple[FeatureKind, ...] = ("numeric",)
        return cls(tuple(map(str, range(width))), kinds * width, np.ones(width))
