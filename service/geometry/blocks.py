"""Cuts a range of rows into pieces of work."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from service.core import strategy
from service.core.context import Context
from service.simd.lanes import WIDTH

Shared = TypeVar("Shared")
Answer = TypeVar("Answer")
Item = TypeVar("Item", bound=np.generic)

# Long enough to be worth handing to a thread, short enough to share evenly.
_SHORTEST_SECONDS, _LONGEST_SECONDS = 2e-4, 0.05
_BLOCKS_WANTED = 64


def blocks(count: int, row_seconds: float, wanted: int = _BLOCKS_WANTED) -> list[tuple[int, int]]:
    """(start, stop) pairs, in whole panels.

    `wanted` may follow the number of threads only where the blocks can't change the answer.
    """
    seconds = min(max(count * row_seconds / wanted, _SHORTEST_SECONDS), _LONGEST_SECONDS)
    size = WIDTH * max(1, round(seconds / max(row_seconds, 1e-12) / WIDTH))
    return [(start, min(start + size, count)) for start in range(0, count, size)]


def spread_rows(
    function: Callable[[Shared, NDArray[Item], Context], Answer],
    shared: Shared,
    rows: NDArray[Item],
    seconds: float,
    context: Context,
    unit: int = 1,
) -> list[Answer]:
    """Apply `function` to all the rows here, or to a share of whole `unit`s on each worker."""
    units = -(-len(rows) // unit)
    shares = min(context.workers, units) if strategy.spreads(seconds, context.workers) else 1
    if shares == 1:
        return [function(shared, rows, context)]
    cuts = [unit * (units * share // shares) for share in range(1, shares)]
    return context.spread(function, shared, np.split(rows, cuts))
