"""Laflin: a distance per column type, averaged by the number of columns of each type.

Numbers go through another metric's kernel and a Gaussian; each type of category is a Gower block.
A prepared row is those parts side by side.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from schemas import metrics
from service.core.arrays import Flags, Floats, Ints
from service.core.context import Context
from service.core.layout import Layout
from service.core.untrusted import UntrustedArrays
from service.metrics.base import BaseMetric, Metric, Statistics
from service.metrics.gower import Gower
from service.metrics.mixed_columns import BLOCK_HEADER, compare_columns, weighted_mean
from service.numerics.diameter import farthest
from service.numerics.ordering import canonical_sample
from service.numerics.scaling import fit_columns
from service.simd.exp import gaussian
from service.simd.kernel import Kernel, bind, call, emit
from service.simd.lanes import WIDTH, Pointer, fill, load, pointer, where

SIGMA_SHARE = 0.15
"""The default width of a Gaussian, as a share of the range of distances."""
SIGMA_SAMPLE = 2000


def laflin(
    x: Pointer, panel: Pointer, m: int, params: Pointer, space: Pointer, limit: float, out: Pointer
) -> int:
    """`params`: the numeric part's kernel address, columns, weight, σ and number of parameters;
    those parameters; then for each type of category its weight and its block."""
    total, usable, column = fill(0), fill(params[2]), int(params[1])
    if column:
        call(int(params[0]), (x, panel, column, pointer(params, 5), space, np.inf, out))
        total = (1 - gaussian(load(out, 0), params[3])) * params[2]
    at = 5 + int(params[4])
    while column < m:
        weight, block = params[at], pointer(params, at + 1)
        part, known = compare_columns(pointer(x, column), pointer(panel, column * WIDTH), block)
        total += where(known > 0, part / known * weight, 0)
        usable += where(known > 0, weight, 0)
        column += int(block[2])
        at += 1 + BLOCK_HEADER + 2 * int(block[2])
    return emit(out, weighted_mean(total, usable, x, panel, m), limit)


@dataclass(frozen=True, eq=False)
class Laflin(BaseMetric[metrics.Laflin]):
    build: Callable[[metrics.MetricOptions, Layout, Statistics], Metric]
    """Makes the metric for the numbers; given by the registry, which imports this module."""

    def fit(self, values: Floats, context: Context) -> tuple[Self, Floats]:
        statistics: Statistics = {}
        for kind, (columns, part) in self._parts.items():
            own = np.take(values, columns, axis=1)
            if kind == "numeric":
                statistics |= _moments(own)
                own = _z_scores(own, statistics, self.layout.weights[columns])
            part, rows = part.fit(own, context)
            statistics |= {f"{kind}.{name}": value for name, value in part.statistics.items()}
            if kind == "numeric":
                sample = canonical_sample(rows, SIGMA_SAMPLE)
                sigma = SIGMA_SHARE * farthest(part.kernel(), sample, part.pack(sample))
                statistics |= {
                    "sigma": np.array([sigma or 1.0]),
                    "width": np.array([1.0 * rows.shape[1]]),
                }
        fitted = type(self)(self.options, self.layout, statistics, self.build)
        return fitted, fitted.prepare(values, context)

    def prepare(self, values: Floats, context: Context) -> Floats:
        prepared = []
        for kind, (columns, part) in self._parts.items():
            own = np.take(values, columns, axis=1)
            if kind == "numeric":
                own = _z_scores(own, self.statistics, self.layout.weights[columns])
            prepared.append(part.prepare(own, context))
        return np.hstack(prepared)

    def kernel(self) -> Kernel:
        params: list[float] = [] if "numeric" in self._parts else [0, 0, 0, 1, 0]
        scratch = 0
        for kind, (columns, part) in self._parts.items():
            inner, weight = part.kernel(), float(self.layout.weights[columns].sum())
            if kind == "numeric":
                sigma, scratch = self.statistics["sigma"][0], inner.scratch
                params += [inner.address, self._numbers, weight, sigma, len(inner.params)]
            else:
                params.append(weight)
            params.extend(inner.params)
        return bind(laflin, params, scratch)

    @property
    def monotone(self) -> bool:
        parts = self._parts
        return "asymmetric" not in parts and all(part.monotone for _, part in parts.values())

    @property
    def pair_seconds(self) -> float:
        return 5e-9 + sum(part.pair_seconds for _, part in self._parts.values())

    def check_statistics(self, statistics: UntrustedArrays) -> None:
        for kind, (columns, part) in self._parts.items():
            part.check_statistics(statistics.under(kind))
            if kind == "numeric":
                statistics.take("mean", columns.shape)
                statistics.take("deviation", columns.shape, low=math.ulp(0), high=np.inf)
                statistics.take("sigma", (1,), low=math.ulp(0))
                width = part.prepare(np.zeros((1, len(columns))), Context()).shape[1]
                statistics.take("width", (1,), low=width, high=width)

    def columns_with_gaps(self, width: int) -> Flags:
        return np.concatenate(
            [
                part.columns_with_gaps(self._numbers if kind == "numeric" else len(columns))
                for kind, (columns, part) in self._parts.items()
            ]
        )

    def categorical(self, width: int) -> Flags:
        return np.arange(width) >= self._numbers

    @property
    def _numbers(self) -> int:
        """How many of the prepared columns belong to the numeric part."""
        return int(self.statistics["width"][0]) if "width" in self.statistics else 0

    @cached_property
    def _parts(self) -> dict[str, tuple[Ints, Metric]]:
        """For each column type present, numbers first: its columns and the metric over them."""
        parts: dict[str, tuple[Ints, Metric]] = {}
        kinds, weights = np.array(self.layout.kinds), self.layout.weights
        for kind in ("numeric", "nominal", "binary", "asymmetric"):
            if not len(columns := np.flatnonzero((kinds == kind) & (weights > 0))):
                continue
            names = tuple(self.layout.names[column] for column in columns)
            layout = Layout(names, (kind,) * len(columns), weights[columns])
            own = {
                name.removeprefix(f"{kind}."): value
                for name, value in self.statistics.items()
                if name.startswith(f"{kind}.")
            }
            if kind == "numeric":
                options = metrics.METRICS[self.options.numeric_metric]()
                parts[kind] = columns, self.build(options, layout, own)
            else:
                parts[kind] = columns, Gower(metrics.Gower(), layout, own)
        return parts


def _moments(numbers: Floats) -> Statistics:
    """Each column's mean, and the deviation of its known values."""
    mean, _, filled = fit_columns(numbers, "standard")
    # Gaps filled by the mean add nothing to the squares, only to the count.
    known = np.maximum((~np.isnan(numbers)).sum(axis=0), 1)
    deviation = filled * np.sqrt(len(numbers) / known)
    return {"mean": mean, "deviation": np.where(deviation > 0, deviation, np.inf)}


def _z_scores(numbers: Floats, statistics: Statistics, weights: Floats) -> Floats:
    """A gap becomes 0, the mean."""
    scores = (numbers - statistics["mean"]) / statistics["deviation"]
    return np.where(np.isnan(scores), 0.0, scores * weights)
