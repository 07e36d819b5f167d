"""Dynamic time warping: each row is a series, which may be stretched in time to fit another."""

import numpy as np

from schemas import metrics
from service.core.arrays import Floats
from service.core.context import Context
from service.core.errors import UnusableError
from service.core.phrases import quoted
from service.metrics.base import BaseMetric, Statistics
from service.simd.kernel import Kernel, bind, emit
from service.simd.lanes import Pointer, fill, least_of, load, smaller, sqrt, store
from service.simd.norms import SAFE_SQUARES, SLACK

_LARGEST = SAFE_SQUARES**0.5
# Every so many steps, the kernel looks whether all 32 series are out of reach already.
_STEPS_BETWEEN_LOOKS = 8


def dtw(
    x: Pointer, panel: Pointer, m: int, params: Pointer, costs: Pointer, limit: float, out: Pointer
) -> int:
    """After step i of `x`, run j + 1 of `costs` holds the least cost of reaching their step j."""
    window = int(params[0])
    store(costs, 0, 0)
    for j in range(m):
        store(costs, j + 1, np.inf)
    for i in range(m):
        first, stop = max(0, i - window), min(m, i + window + 1)
        diagonal, cost = load(costs, first), fill(np.inf)
        store(costs, first, np.inf)
        for j in range(first, stop):
            above, difference = load(costs, j + 1), x[i] - load(panel, j)
            cost = smaller(smaller(diagonal, above), cost) + difference * difference
            store(costs, j + 1, cost)
            diagonal = above
        if limit < np.inf and i % _STEPS_BETWEEN_LOOKS == _STEPS_BETWEEN_LOOKS - 1:
            for j in range(first, stop):
                cost = smaller(load(costs, j + 1), cost)
            if least_of(cost) > limit * limit * SLACK:
                return 0
    return emit(out, sqrt(load(costs, m)), limit)


class DTW(BaseMetric[metrics.DTW]):
    def learn(self, values: Floats, context: Context) -> Statistics:
        for name, kind in zip(self.layout.names, self.layout.kinds, strict=True):
            if kind != "numeric":
                raise UnusableError(
                    f"metric=dtw reads each row as a series of numbers, but column {quoted(name)} "
                    "holds categories. Name it in `ignore` or `target`."
                )
        if 0 < np.abs(values).max() < 1 / _LARGEST:
            raise UnusableError("These values are too small for metric=dtw. Use other units.")
        return {}

    def prepare(self, values: Floats, context: Context) -> Floats:
        if np.abs(values).max(initial=0) > _LARGEST:
            raise UnusableError(f"metric=dtw takes values up to ±{_LARGEST:g}. Use other units.")
        return values

    def kernel(self) -> Kernel:
        return bind(dtw, [self._window], scratch=len(self.layout.names) + 1)

    @property
    def monotone(self) -> bool:
        return False

    @property
    def pair_seconds(self) -> float:
        steps, skipped = len(self.layout.names), len(self.layout.names) - self._window
        return 2e-9 + 3e-10 * (steps**2 - skipped * (skipped - 1))

    @property
    def _window(self) -> int:
        widest = len(self.layout.names) - 1
        return widest if self.options.window is None else min(self.options.window, widest)
