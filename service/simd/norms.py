"""Sums over the differences between rows, which several kernels share."""

import numpy as np

from service.core.arrays import Floats
from service.simd.jit import inlined
from service.simd.lanes import (
    WIDTH,
    Lanes,
    Pointer,
    absolute,
    fill,
    larger,
    load,
    pointer,
    total_of,
)

SLACK = 1 + 1e-9
"""Widens a bound so that rounding never prunes a row that belongs in the answer."""
SAFE_SQUARES = 1e280
"""A sum of squares between this and its inverse has neither overflowed nor lost digits."""
TINY = 2.3e-308
"""The smallest divisor whose inverse is finite."""


@inlined
def sum_of_squares(x: Pointer, panel: Pointer, m: int) -> Lanes:
    total = fill(0)
    for column in range(m):
        difference = x[column] - load(panel, column)
        total += difference * difference
    return total


@inlined
def sum_of_differences(x: Pointer, panel: Pointer, m: int) -> Lanes:
    total = fill(0)
    for column in range(m):
        total += absolute(x[column] - load(panel, column))
    return total


@inlined
def largest_difference(x: Pointer, panel: Pointer, m: int) -> Lanes:
    largest = fill(0)
    for column in range(m):
        largest = larger(largest, absolute(x[column] - load(panel, column)))
    return largest


@inlined
def squared_distance(row: Floats, other: Floats) -> float:
    """Between two single rows."""
    runs, squares = len(row) // WIDTH, fill(0)
    for run in range(runs):
        difference = load(pointer(row, 0), run) - load(pointer(other, 0), run)
        squares += difference * difference
    total: float = total_of(squares) if runs else 0.0
    for column in range(runs * WIDTH, len(row)):
        total += (row[np.uint64(column)] - other[np.uint64(column)]) ** 2
    return total
