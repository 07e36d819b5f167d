"""Rows that are still a table's own columns, and are scaled only as they are read.

Measuring a large table against a few centres then needs no copy of it: each block is scaled while
it is in the cache.
"""

from functools import cached_property

import numpy as np

from service.core.arrays import Flags, Floats, Ints
from service.geometry.rows import Rows
from service.metrics.base import Prepared, Storage
from service.simd.jit import compiled
from service.simd.lanes import pointer

# Not a power of two, or the tile's lines would compete for the same places in the cache.
_TILE_ROWS = 520


class ScaledColumns(Rows):
    def __init__(self, columns: Floats, chosen: Ints, offsets: Floats, divisors: Floats) -> None:
        """`columns` has a line for each column of the table, and `chosen` are the features."""
        self._columns, self._scaling = columns, (chosen, offsets, divisors)
        self._widened = None

    @cached_property
    def _stored(self) -> Prepared:  # type: ignore[override]
        """For all that asks for more than a block."""
        return self.read(slice(None))

    def __len__(self) -> int:
        return int(self._columns.shape[1])

    @property
    def width(self) -> int:
        return len(self._scaling[0])

    @property
    def storage(self) -> Storage:
        return Storage()

    @property
    def sparse(self) -> None:
        return None

    def read(self, chosen: Ints | Flags | slice) -> Floats:
        if not isinstance(chosen, slice) or chosen.step:
            return super().read(chosen)
        return _scaled(self._columns, *self._scaling, *chosen.indices(len(self))[:2])


@compiled
def _scaled(
    columns: Floats, chosen: Ints, offsets: Floats, divisors: Floats, start: int, stop: int
) -> Floats:
    rows, width = np.empty((max(stop - start, 0), len(chosen))), np.uint64(len(chosen))
    tile = np.empty((len(chosen), _TILE_ROWS))
    for first in range(0, len(rows), _TILE_ROWS):
        count = np.uint64(min(_TILE_ROWS, len(rows) - first))
        for at in range(len(chosen)):
            column = pointer(columns, chosen[at] * columns.shape[1] + start + first)
            line, offset, divisor = pointer(tile, at * _TILE_ROWS), offsets[at], divisors[at]
            for row in range(count):
                line[row] = (column[row] - offset) / divisor
        for row in range(count):
            out = pointer(rows, (first + np.int64(row)) * len(chosen))
            for feature in range(width):
                out[feature] = tile[feature, row]
    return rows
