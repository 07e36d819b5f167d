"""Rounds rows of a Euclidean space to 16-bit integers, in the form of `tiles`."""

from typing import NamedTuple

import numpy as np

from service.core.arrays import Floats, Shorts
from service.simd.jit import inlined
from service.simd.lanes import WIDTH, fill, load, pointer, total_of

LONGEST = 32_000
"""Rows no longer than this keep every coordinate within an int16 and every d²/2 within an int32."""


class Grid(NamedTuple):
    center: Floats
    step: float
    rounding: float
    """The most that rounding both rows changes their distance, in steps."""


@inlined
def squared_distance(row: Floats, other: Floats) -> float:
    runs, squares = len(row) // WIDTH, fill(0)
    for run in range(runs):
        difference = load(pointer(row, 0), run) - load(pointer(other, 0), run)
        squares += difference * difference
    total: float = total_of(squares) if runs else 0.0
    for column in range(runs * WIDTH, len(row)):
        total += (row[np.uint64(column)] - other[np.uint64(column)]) ** 2
    return total


@inlined
def round_row(row: Floats, grid: Grid, coordinates: Shorts) -> bool:
    """Returns whether the row is in the grid's ball. If not, it is drawn in to the surface."""
    step = np.sqrt(squared_distance(row, grid.center)) / LONGEST
    scale = 1 / max(grid.step, step)
    for column in range(len(row)):
        coordinates[column] = np.int32(np.rint((row[column] - grid.center[column]) * scale))
    return bool(step <= grid.step)


@inlined
def first_word(coordinates: Shorts) -> int:
    """Half the squared length."""
    squares = np.int32(0)
    for column in range(len(coordinates)):
        squares = np.int32(squares + coordinates[column] * coordinates[column])
    return int(squares // 2)
