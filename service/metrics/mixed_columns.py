"""Column-by-column comparison of mixed rows, which Gower's and Laflin's kernels share.

A *block* of parameters describes a run of columns: how many are complete numbers, complete
categories, and in all; then each column's weight and kind. Complete columns, which every row of a
panel can use, come first, because they need no count of weights per lane.
"""

from service.simd.jit import inlined
from service.simd.lanes import Lanes, Pointer, absolute, fill, least_of, load, where

NUMBER, CATEGORY, ASYMMETRIC = 0, 1, 2
BLOCK_HEADER = 3


@inlined
def compare_columns(x: Pointer, panel: Pointer, block: Pointer) -> tuple[Lanes, Lanes]:
    """The weighted sum of differences over the usable columns, and the sum of their weights."""
    numbers, complete, m = int(block[0]), int(block[0] + block[1]), int(block[2])
    total, shared = fill(0), 0.0
    for column in range(numbers):
        if x[column] == x[column]:
            weight = block[BLOCK_HEADER + 2 * column]
            total += absolute(x[column] - load(panel, column)) * weight
            shared += weight
    for column in range(numbers, complete):
        if x[column] == x[column]:
            weight = block[BLOCK_HEADER + 2 * column]
            total += where(load(panel, column) != x[column], weight, 0)
            shared += weight
    usable = fill(shared)
    for column in range(complete, m):
        weight, kind = block[BLOCK_HEADER + 2 * column], block[BLOCK_HEADER + 2 * column + 1]
        y = load(panel, column)
        gap = absolute(x[column] - y)
        if kind == NUMBER:
            total += where(gap >= 0, gap * weight, 0)
        else:
            total += where(gap > 0, weight, 0)
        if kind == ASYMMETRIC and x[column] == 0:
            usable += where(gap > 0, weight, 0)
        else:
            usable += where(gap >= 0, weight, 0)
    return total, usable


@inlined
def weighted_mean(total: Lanes, usable: Lanes, x: Pointer, panel: Pointer, m: int) -> Lanes:
    """total / usable. With nothing usable it is 0 for identical rows, and otherwise 1."""
    if least_of(usable) > 0:
        return total / usable
    differs = fill(0)
    for column in range(m):
        y = load(panel, column)
        if x[column] == x[column]:
            differs = where(y == x[column], differs, 1)
        else:
            differs = where(y == y, 1, differs)
    return where(usable == 0, differs, total / usable)
