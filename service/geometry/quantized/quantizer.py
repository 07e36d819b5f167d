"""Scalar quantisation: a row becomes its offset from a centre, in whole steps of one size."""

from typing import NamedTuple

import numpy as np

from service.core.arrays import Floats, Shorts
from service.simd.jit import compiled, inlined
from service.simd.norms import squared_distance

LONGEST = 32_000
"""Rows no longer than this keep every coordinate within an int16 and every d²/2 within an int32."""


class Quantizer(NamedTuple):
    center: Floats
    step: float
    error: float
    """The most that quantising two rows changes their distance, in steps."""


def fit_quantizer(rows: Floats, queries: Floats) -> Quantizer | None:
    """The finest one whose range holds the rows and all but distant queries.

    None when the rows are too large or too small to square.
    """
    center = rows[:: max(1, len(rows) // 64)].mean(axis=0)
    longest = _longest(rows, center)
    farthest = longest if queries is rows else _longest(queries, center)
    if not (1e-130 < longest < 1e130 and farthest < 1e130):
        return None
    step = min(max(longest, farthest), 2 * longest) / LONGEST
    return Quantizer(center, step, len(center) ** 0.5 + 1e-6)


@compiled
def _longest(rows: Floats, center: Floats) -> float:
    longest = 0.0
    for row in range(len(rows)):
        longest = max(longest, squared_distance(rows[row], center))
    return float(np.sqrt(longest))


@inlined
def quantize_row(row: Floats, quantizer: Quantizer, coordinates: Shorts) -> bool:
    """Returns whether the row is within range. If not, it is shrunk towards the centre to fit."""
    step = np.sqrt(squared_distance(row, quantizer.center)) / LONGEST
    scale = 1 / max(quantizer.step, step)
    for column in range(len(row)):
        coordinates[column] = np.int32(np.rint((row[column] - quantizer.center[column]) * scale))
    return bool(step <= quantizer.step)


@inlined
def half_squared_length(coordinates: Shorts) -> int:
    """The first word of a row in `tiles`."""
    squares = np.int32(0)
    for column in range(len(coordinates)):
        squares = np.int32(squares + coordinates[column] * coordinates[column])
    return int(squares // 2)
