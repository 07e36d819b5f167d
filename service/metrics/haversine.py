"""Great-circle kilometres between places given in degrees.

A place becomes a unit vector, so the poles and the date line are like anywhere else. The arc grows
with the chord between two vectors, which lets the index and the Euclidean algorithms work on them.
"""

import re
from collections.abc import Sequence
from math import comb

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from schemas import metrics
from service.core.arrays import Floats
from service.core.context import Context
from service.core.errors import UnusableError
from service.core.phrases import listed, quoted
from service.core.untrusted import UntrustedArrays, require
from service.metrics.base import BaseMetric, Statistics
from service.simd.kernel import Kernel, bind, emit
from service.simd.lanes import Pointer, bits, fill, least_of, smaller, sqrt, where
from service.simd.norms import SLACK, sum_of_squares

EARTH_RADIUS = 6371.0088
"""The mean radius in kilometres."""

_NAMES = ({"lat", "latitude"}, {"lon", "long", "lng", "longitude"})
_RANGES = ((-90, 90), (-180, 360))
# asin(s) / s as a polynomial in s², up to s = 1/2: its Taylor series, economised to fewer terms.
_TERMS = 13
_TAYLOR = Polynomial([comb(2 * n, n) / (4**n * (2 * n + 1)) for n in range(30)])
_ARCSINE = _TAYLOR.convert([0, 0.25], Chebyshev).truncate(_TERMS).convert(kind=Polynomial).coef


def haversine(
    x: Pointer, panel: Pointer, m: int, params: Pointer, _: Pointer, limit: float, out: Pointer
) -> int:
    squares = sum_of_squares(x, panel, m)
    if least_of(squares) > (limit / EARTH_RADIUS) ** 2 * SLACK:
        return 0
    sine = smaller(0.5 * sqrt(squares), 1)
    # Beyond the polynomial's range, asin(s) = π/2 − 2 asin(√((1 − s) / 2)).
    far = sine > 0.5
    if bits(far):
        sine = where(far, sqrt(0.5 - 0.5 * sine), sine)
    square, ratio = sine * sine, fill(0)
    for term in range(_TERMS - 1, -1, -1):
        ratio = ratio * square + params[term]
    angle = where(far, np.pi / 2 - 2 * sine * ratio, sine * ratio)
    return emit(out, 2 * EARTH_RADIUS * angle, limit)


def named_axes(names: Sequence[str]) -> tuple[int, int] | None:
    """Which of the names is the latitude and which the longitude, if there is one of each."""
    words = [
        set(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", n).lower())) for n in names
    ]
    north, east = ([at for at, own in enumerate(words) if own & axis] for axis in _NAMES)
    return (north[0], east[0]) if len(north) == len(east) == 1 and north != east else None


def are_places(names: Sequence[str], columns: Sequence[Floats]) -> bool:
    """Whether these two columns are named as latitude and longitude, and hold such degrees."""
    axes = named_axes(names) if len(names) == 2 else None
    return axes is not None and not any(
        ((columns[at] < low) | (columns[at] > high)).any()
        for at, (low, high) in zip(axes, _RANGES, strict=True)
    )


def without_jump(longitudes: Floats) -> Floats:
    """The same meridians, numbered so that the widest empty stretch lies outside their range."""
    known = np.unique(longitudes[~np.isnan(longitudes)] % 360)
    if len(known) < 2:
        return longitudes
    gaps = np.diff(known, append=known[0] + 360)
    if np.nanmax(longitudes) - np.nanmin(longitudes) <= 360 - gaps.max() + 1e-9:
        return longitudes
    seam = known[gaps.argmax()] + gaps.max() / 2
    shifted = longitudes - 360 * np.floor((longitudes - seam) / 360)
    return np.asarray(shifted - 360 * np.floor((np.nanmin(shifted) + 180) / 360))


def wrapped(longitude: float, highest_typed: float) -> float:
    """From -180 to 180, or from 0 to 360 in a table that goes past 180."""
    west = 0 if highest_typed > 180 else -180
    return round(float((longitude - west) % 360 + west), 10)


class Haversine(BaseMetric[metrics.Haversine]):
    def learn(self, values: Floats, context: Context) -> Statistics:
        names = self.layout.names
        if self.layout.kinds != ("numeric", "numeric"):
            raise UnusableError(
                "metric=haversine needs two numeric features, latitude and longitude, but has "
                f"{listed(names)}. Name the two in `columns`."
            )
        if (self.layout.weights != 1).any():
            raise UnusableError("metric=haversine measures in kilometres. Drop `weights`.")
        return {}

    def check_statistics(self, statistics: UntrustedArrays) -> None:
        require(self.layout.kinds == ("numeric", "numeric"), "its features are not places")

    def prepare(self, values: Floats, context: Context) -> Floats:
        for at, (low, high), axis in zip(
            self.axes, _RANGES, ("latitude", "longitude"), strict=True
        ):
            if len(wrong := np.flatnonzero((values[:, at] < low) | (values[:, at] > high))):
                raise UnusableError(
                    f"Row {wrong[0] + 1:,}, column {quoted(self.layout.names[at])} is "
                    f"{values[wrong[0], at]:g}, but a {axis} runs from {low} to {high} degrees. "
                    "Columns not named `lat` and `lon` are taken in that order."
                )
        north, east = (values[:, at] for at in self.axes)
        # Rounding gives 182.1 and -177.9 the very same bits, and so the same place in any order.
        east = np.radians(np.round((east + 180) % 360 - 180, 12))
        across = np.where(np.abs(north) == 90, 0, np.cos(np.radians(north)))
        height = np.sin(np.radians(north))
        return np.column_stack([across * np.cos(east) + 0.0, across * np.sin(east) + 0.0, height])

    def kernel(self) -> Kernel:
        return bind(haversine, _ARCSINE)

    @property
    def axes(self) -> tuple[int, int]:
        """The features that hold the latitude and the longitude."""
        return named_axes(self.layout.names) or (0, 1)

    @property
    def unit(self) -> float:
        return EARTH_RADIUS

    @property
    def pair_seconds(self) -> float:
        return 3e-9
