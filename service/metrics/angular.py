"""Cosine and correlation.

Between unit vectors 1 − cos is half the squared Euclidean distance, which unlike a dot product
is exact at 0 and accurate near it. A row with no direction becomes the unit vector of one extra
column, so it lies at 1 from every other row and at 0 from other such rows.
"""

import numpy as np

from schemas import metrics
from service.core.arrays import Floats, Ints
from service.core.context import Context
from service.metrics.base import BaseMetric, Compact
from service.numerics.singles import SingleRows
from service.numerics.sparse import at_unit_length
from service.simd.jit import compiled
from service.simd.kernel import Kernel, bind, emit
from service.simd.lanes import Pointer, smaller
from service.simd.norms import sum_of_squares

_NAMED_ROWS = 10


def half_square(
    x: Pointer, panel: Pointer, m: int, _: Pointer, __: Pointer, limit: float, out: Pointer
) -> int:
    return emit(out, smaller(0.5 * sum_of_squares(x, panel, m), 2), limit)


@compiled
def _directions(values: Floats, centered: bool) -> Floats:
    count, m = values.shape
    rows = np.zeros((count, m + 1))
    for index in range(count):
        source, row = values[index], rows[index]
        origin = source.min() if centered else 0.0
        unit = max(source.max() - origin, origin - source.min())
        if unit == 0:
            row[m] = 1
            continue
        # Dividing first gives proportional rows the very same bits, and rules out overflow.
        for column in range(m):
            row[column] = (source[column] - origin) / unit
        mean, squares = row.sum() / m if centered else 0.0, 0.0
        for column in range(m):
            row[column] -= mean
            squares += row[column] * row[column]
        row *= 1 / np.sqrt(squares)
    return rows


class Angular(BaseMetric[metrics.Cosine | metrics.Correlation]):
    def prepare(self, values: Floats, context: Context) -> Floats:
        rows = _directions(values, isinstance(self.options, metrics.Correlation))
        self._warn(np.flatnonzero(rows[:, -1]), context)
        return rows

    def prepare_compact(self, values: Compact, context: Context) -> Compact | None:
        if isinstance(self.options, metrics.Correlation):
            return None
        if isinstance(values, SingleRows):
            rows = values.at_unit_length()
            self._warn(np.flatnonzero(rows.scales == 0), context)
            return rows
        self._warn(np.flatnonzero(np.diff(values.indptr) == 0), context)
        return at_unit_length(values)

    def _warn(self, undefined: Ints, context: Context) -> None:
        if len(undefined):
            named = ", ".join(map(str, undefined[:_NAMED_ROWS] + 1))
            more = len(undefined) - _NAMED_ROWS
            which = f"Rows {named}{f' and {more:,} more' if more > 0 else ''}"
            kind = "flat" if isinstance(self.options, metrics.Correlation) else "all zero"
            context.warn(
                "zero_rows",
                f"{which} (counted from 1) are {kind}, so they have no direction. They are at "
                "distance 1 from other rows and 0 from each other."
                if len(undefined) > 1
                else f"Row {named} (counted from 1) is {kind}, so it has no direction. It is at "
                "distance 1 from rows that have one.",
            )

    def kernel(self) -> Kernel:
        return bind(half_square)

    @property
    def dimensions(self) -> int:
        """A row's length doesn't count, nor under correlation its level."""
        ignored = 2 if isinstance(self.options, metrics.Correlation) else 1
        return max(len(self.layout.names) - ignored, 1)
