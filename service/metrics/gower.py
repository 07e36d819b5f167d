"""Gower: the weighted mean difference over the columns that a pair of rows can use."""

import math
from functools import cached_property

import numpy as np

from schemas import metrics
from service.core.arrays import Flags, Floats, Ints
from service.core.context import Context
from service.core.untrusted import UntrustedArrays
from service.metrics.base import BaseMetric, Statistics
from service.metrics.mixed_columns import (
    ASYMMETRIC,
    CATEGORY,
    NUMBER,
    compare_columns,
    weighted_mean,
)
from service.simd.kernel import Kernel, bind, emit
from service.simd.lanes import Pointer

_KINDS = {"numeric": NUMBER, "nominal": CATEGORY, "binary": CATEGORY, "asymmetric": ASYMMETRIC}


def gower(
    x: Pointer, panel: Pointer, m: int, params: Pointer, _: Pointer, limit: float, out: Pointer
) -> int:
    total, usable = compare_columns(x, panel, params)
    return emit(out, weighted_mean(total, usable, x, panel, m), limit)


class Gower(BaseMetric[metrics.Gower | metrics.Hamming | metrics.Jaccard]):
    def learn(self, values: Floats, context: Context) -> Statistics:
        low, high = np.fmin.reduce(values), np.fmax.reduce(values)
        numbers = self._kinds == NUMBER
        return {
            "low": np.where(numbers, np.nan_to_num(low), 0.0),
            # A column without a range adds nothing to any distance.
            "range": np.where(numbers, np.where(high > low, high - low, np.inf), 1.0),
            "gaps": np.where(np.isnan(values).any(axis=0), 1.0, 0.0),
        }

    def prepare(self, values: Floats, context: Context) -> Floats:
        order = self._order
        rows = np.take(values, order, axis=1)
        rows -= self.statistics["low"][order]
        rows /= self.statistics["range"][order]
        return rows

    def kernel(self) -> Kernel:
        order = self._order
        stages = np.bincount(self._stages[order], minlength=2)
        columns = np.column_stack([self.layout.weights[order], self._kinds[order]])
        return bind(gower, np.concatenate([stages[:2], [len(order)], columns.ravel()]))

    @property
    def monotone(self) -> bool:
        # A new row's number can differ by more than 1, and then a mismatch lowers the mean.
        mixes = {NUMBER, ASYMMETRIC} <= set(self._kinds)
        return not mixes and not self.statistics["gaps"].any()

    def check_statistics(self, statistics: UntrustedArrays) -> None:
        shape = self._kinds.shape
        statistics.take("low", shape)
        statistics.take("range", shape, low=math.ulp(0), high=np.inf)
        statistics.take("gaps", shape, low=0, high=1)

    def columns_with_gaps(self, width: int) -> Flags:
        return self.statistics["gaps"][self._order] > 0

    def categorical(self, width: int) -> Flags:
        return np.not_equal(self._kinds[self._order], NUMBER)

    @cached_property
    def _kinds(self) -> Ints:
        return np.array([_KINDS[kind] for kind in self.layout.kinds])

    @cached_property
    def _stages(self) -> Ints:
        """Which of the kernel's three loops takes each column."""
        return np.where(self.statistics["gaps"] > 0, ASYMMETRIC, self._kinds)

    @cached_property
    def _order(self) -> Ints:
        order = np.argsort(self._stages, kind="stable")
        return order[self.layout.weights[order] > 0]
