"""A distance matrix given by the caller.

A prepared row is its own position, then its distances to the fitted rows. A panel holds only the
positions, and the kernel looks them up, so subsets and new rows work as under any other metric.
"""

from typing import Self

import numpy as np

from schemas import metrics
from service.core.arrays import Flags, Floats
from service.core.context import Context
from service.core.errors import UnusableError
from service.core.untrusted import UntrustedArrays, require
from service.metrics.base import BaseMetric
from service.numerics.ordering import canonical_order, distinct_rows
from service.simd.kernel import Kernel, bind, emit
from service.simd.lanes import WIDTH, Pointer, load

# Matrices from other tools are often symmetric only up to rounding, single precision included.
_TOLERANCE = 1e-6


def look_up(
    x: Pointer, panel: Pointer, m: int, _: Pointer, __: Pointer, limit: float, out: Pointer
) -> int:
    for lane in range(WIDTH):
        out[lane] = x[1 + int(panel[lane])]
    return emit(out, load(out, 0), limit)


class Precomputed(BaseMetric[metrics.Precomputed]):
    def fit(self, values: Floats, context: Context) -> tuple[Self, Floats]:
        values = _symmetric(values)
        # Number the rows by their sorted distances, which shuffling doesn't change, and give
        # identical rows one number.
        representatives, positions, _ = distinct_rows(values)
        ranking, _ = canonical_order(np.sort(values[representatives], axis=1))
        statistics = {"columns": representatives[ranking].astype(np.float64)}
        fitted = type(self)(self.options, self.layout, statistics)
        rows = fitted.prepare(values, context)
        rows[:, 0] = np.argsort(ranking)[positions]
        return fitted, rows

    def check_statistics(self, statistics: UntrustedArrays) -> None:
        columns = statistics.take("columns", (None,), low=0, high=len(self.layout.names) - 1)
        require(len(columns), "its matrix has no columns")

    def prepare(self, values: Floats, context: Context) -> Floats:
        _refuse(values < 0, values, "must not be negative")
        columns = self.statistics["columns"].astype(np.int64)
        # Column 0 is a place for the position, which only fitted rows have.
        return np.take(values, np.concatenate([[0], columns]), axis=1)

    def kernel(self) -> Kernel:
        return bind(look_up)

    @property
    def monotone(self) -> bool:
        return False

    @property
    def pair_seconds(self) -> float:
        return 2e-9


def _symmetric(values: Floats) -> Floats:
    if values.shape[0] != values.shape[1]:
        raise UnusableError(
            f"metric=precomputed needs a square distance matrix, but `data` has "
            f"{values.shape[0]} rows and {values.shape[1]} numeric columns."
        )
    tolerance = _TOLERANCE * np.abs(values).max()
    _refuse(values < -tolerance, values, "must not be negative")
    _refuse(np.diag(values.diagonal() > tolerance), values, "must be 0 on the diagonal")
    _refuse(np.abs(values - values.T) > tolerance, values, "must be symmetric")
    symmetric = np.maximum((values + values.T) / 2, 0)
    np.fill_diagonal(symmetric, 0)
    return symmetric


def _refuse(wrong: Flags, values: Floats, rule: str) -> None:
    if wrong.any():
        row, column = np.unravel_index(wrong.argmax(), wrong.shape)
        raise UnusableError(
            f"With metric=precomputed, distances {rule}, but row {row + 1}, column {column + 1} "
            f"(counted from 1) holds {values[row, column]:g}."
        )
