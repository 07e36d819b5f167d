"""The norms of the difference between rows, and Canberra, its relative form."""

import numpy as np

from schemas import metrics
from service.core import strategy
from service.core.context import Context
from service.metrics.base import BaseMetric, Compact
from service.simd.jit import inlined
from service.simd.kernel import Kernel, bind, emit
from service.simd.lanes import (
    Lanes,
    Pointer,
    absolute,
    bits,
    fill,
    larger,
    least_of,
    load,
    sqrt,
    total_of,
    where,
)
from service.simd.norms import (
    SAFE_SQUARES,
    SLACK,
    TINY,
    largest_difference,
    sum_of_differences,
    sum_of_squares,
)


def euclidean(
    x: Pointer, panel: Pointer, m: int, _: Pointer, __: Pointer, limit: float, out: Pointer
) -> int:
    total = sum_of_squares(x, panel, m)
    least = least_of(total)
    if least > limit * limit * SLACK + 1 / SAFE_SQUARES:
        return 0
    distances = sqrt(total)
    if least < 1 / SAFE_SQUARES or total_of(total) > SAFE_SQUARES:
        unsafe = (total > SAFE_SQUARES) | (total < 1 / SAFE_SQUARES)
        unit = largest_difference(x, panel, m)
        if bits(unsafe & (unit > 0)):
            unit = larger(unit, TINY)
            rescaled = unit * sqrt(_sum_of_powers(x, panel, m, 1 / unit, 2.0))
            distances = where(unsafe, rescaled, distances)
    return emit(out, distances, limit)


def manhattan(
    x: Pointer, panel: Pointer, m: int, _: Pointer, __: Pointer, limit: float, out: Pointer
) -> int:
    return emit(out, sum_of_differences(x, panel, m), limit)


def chebyshev(
    x: Pointer, panel: Pointer, m: int, _: Pointer, __: Pointer, limit: float, out: Pointer
) -> int:
    return emit(out, largest_difference(x, panel, m), limit)


def minkowski(
    x: Pointer, panel: Pointer, m: int, params: Pointer, _: Pointer, limit: float, out: Pointer
) -> int:
    p, unit = params[0], largest_difference(x, panel, m)
    if least_of(unit) > limit:
        return 0
    # In units of the largest difference, no power overflows and none that matters underflows.
    inverse = 1 / larger(unit, TINY)
    total = larger(_sum_of_powers(x, panel, m, inverse, p), 1)
    if limit < np.inf and not bits(total <= _power(larger(limit * inverse, 1) * SLACK, p)):
        return 0
    return emit(out, unit * total ** (1 / p), limit)


def canberra(
    x: Pointer, panel: Pointer, m: int, _: Pointer, __: Pointer, limit: float, out: Pointer
) -> int:
    total = fill(0)
    for column in range(m):
        y = load(panel, column)
        if x[column] == 0:
            total += where(y != 0, 1, 0)
        else:
            total += absolute(y - x[column]) / (absolute(y) + abs(x[column]))
    return emit(out, total, limit)


@inlined
def _sum_of_powers(x: Pointer, panel: Pointer, m: int, inverse: Lanes, p: float) -> Lanes:
    total = fill(0)
    for column in range(m):
        ratio = absolute(load(panel, column) - x[column]) * inverse
        # Rounding can leave the largest ratio just above 1, which a huge p would blow up.
        total += ratio * ratio * ratio if p == 3 else _power(where(ratio < 1, ratio, 1), p)
    return total


@inlined
def _power(base: Lanes, p: float) -> Lanes:
    """Whole and half exponents go by repeated squaring, many times faster than `pow`."""
    if p > 1024 or 2 * p != int(2 * p):
        return base**p
    exponent = int(p)
    result = fill(1) if exponent == p else sqrt(base)
    while exponent:
        if exponent & 1:
            result *= base
        base *= base
        exponent >>= 1
    return result


class Euclidean(BaseMetric[metrics.Euclidean]):
    def prepare_compact(self, values: Compact, context: Context) -> Compact:
        return values

    def kernel(self) -> Kernel:
        return bind(euclidean)

    def bounding_kernel(self) -> Kernel:
        return bind(chebyshev if strategy.cubes_bound_balls(len(self.layout.names)) else euclidean)


class Manhattan(BaseMetric[metrics.Manhattan]):
    def kernel(self) -> Kernel:
        return bind(manhattan)


class Chebyshev(BaseMetric[metrics.Chebyshev]):
    def kernel(self) -> Kernel:
        return bind(chebyshev)


class Minkowski(BaseMetric[metrics.Minkowski]):
    def kernel(self) -> Kernel:
        p = self.options.p
        return bind({1.0: manhattan, 2.0: euclidean}.get(p, minkowski), [p])

    @property
    def pair_seconds(self) -> float:
        return 1e-8 + len(self.layout.names) * (1e-8 if self.options.p % 0.5 else 5e-10)


class Canberra(BaseMetric[metrics.Canberra]):
    def kernel(self) -> Kernel:
        return bind(canberra)

    @property
    def pair_seconds(self) -> float:
        return 1e-9 + 4e-10 * len(self.layout.names)
