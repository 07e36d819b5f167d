"""What is done to a numeric column before it is scaled. Each step keeps the order of its values."""

import numpy as np

from schemas.base import Schema
from service.core.arrays import Floats
from service.tables.features.survey import signed_log

_RANK_KNOTS = 257
# Sums and products of doubles stray by less than this share of their size.
_ROUNDING = 1e-14
# Differences of everyday numbers are whole multiples of this. Truly tiny measurements are not.
_RESIDUE = 2.0**-62


class Shape(Schema):
    """The steps for one column, in the order of these fields."""

    noise: tuple[float, float] | None = None
    """The range of a column that is constant but for rounding. All of it counts as one value."""
    knee: float | None = None
    """Of its logarithm; see `signed_log`."""
    ranks: tuple[list[float], list[float]] | None = None
    """Some of its values, and the share of the column that lies below each."""
    limits: tuple[float, float] | None = None
    """To which wild cells are pulled in."""

    def transformed(self, values: Floats) -> Floats:
        values = values.astype(np.float64, copy=False)
        if self.noise is not None:
            low, high = self.noise
            values = np.where((values >= low) & (values <= high), low, values)
        if self.knee is not None:
            values = signed_log(values, self.knee)
        if self.ranks is not None:
            values = np.where(np.isnan(values), np.nan, np.interp(values, *self.ranks))
        return values

    def limited(self, values: Floats) -> Floats:
        return values if self.limits is None else values.clip(*self.limits)

    def applied(self, values: Floats) -> Floats:
        return self.limited(self.transformed(values))


def rank_knots(values: Floats) -> tuple[list[float], list[float]]:
    """Equal values share the middle of their ranks."""
    present = np.sort(values[~np.isnan(values)]) + 0.0
    if not len(present):
        return [0.0], [0.5]
    knots = np.unique(present[np.linspace(0, len(present) - 1, _RANK_KNOTS).astype(np.int64)])
    ranks = np.searchsorted(present, knots) + np.searchsorted(present, knots, "right")
    return knots.tolist(), (ranks / (2 * len(present))).tolist()


def rounding_noise(values: Floats) -> dict[int, tuple[float, float]]:
    """The range of each column that is constant but for rounding, as 0.3 and 0.1 + 0.2 are."""
    # The first rows rule out nearly every column, which spares a pass over a large table.
    head = values[:64] / 2
    spans, sizes = np.fmax.reduce(head) - np.fmin.reduce(head), np.fmax.reduce(np.abs(head))
    found = {}
    for at in np.flatnonzero(~(spans > _ROUNDING * np.fmax(sizes, 1))).tolist():
        column = values[:, at]
        low, high = float(np.fmin.reduce(column)) + 0.0, float(np.fmax.reduce(column)) + 0.0
        size = max(-low, high)
        if not 0 < high - low <= _ROUNDING * max(size, 1):
            continue
        # Large whole numbers, such as timestamps, are exact however close they are.
        relative = high - low <= _ROUNDING * size and high - low < 1
        if relative or (size < 1 and not (column % _RESIDUE > 0).any()):
            found[at] = low, high
    return found
