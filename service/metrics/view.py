"""View-distance: d = Σ over i<j of √(δᵢ² + δⱼ²), summed directly or in time linear in m.

The linear method writes √s as (1/2√π) ∫ (1 − e^(−ts)) t^(−3/2) dt. With aᵢ = (δᵢ / max|δ|)²,
uᵢ(t) = 1 − e^(−t·aᵢ) and U = Σ uᵢ, the integrand summed over all pairs is

    F(t) = m·U(t) − U(t)²/2 − U(2t)/2,

which needs one pass over the columns. The trapezoid rule in ln t, at the nodes t₀·√2^q, is good to
4e-13. As uᵢ(2t) = uᵢ(2 − uᵢ), each node follows from the one two before it, with no `exp`.
Below t₀, F is so smooth that the polynomial through the first nodes stands in for it.
"""

import math
from difflib import get_close_matches
from functools import cached_property

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from schemas import metrics
from service.core import strategy
from service.core.arrays import Floats, Ints
from service.core.context import Context
from service.core.errors import UnusableError
from service.metrics.base import BaseMetric
from service.metrics.minkowski import euclidean, manhattan
from service.simd.jit import inlined
from service.simd.kernel import Kernel, bind, emit
from service.simd.lanes import (
    WIDTH,
    Lanes,
    Pointer,
    absolute,
    bits,
    fill,
    larger,
    least_of,
    load,
    pointer,
    sqrt,
    store,
    total_of,
    where,
)
from service.simd.norms import SAFE_SQUARES, SLACK, TINY, largest_difference, sum_of_differences

_STEP = math.log(2) / 2
_FIRST_NODE = 2.0**-5
_WEIGHT_RATIO = math.exp(-_STEP / 2)
# Past t·a = 28, u is within 1e-12 of 1. Past 120 doublings of t, all that is left of the
# integral is under 1e-13 of it.
_SATURATION = 28.0
_DOUBLINGS = 120
_NODES = 2 * _DOUBLINGS + 4
_SUMS = _NODES + _DOUBLINGS + 1


def _series(terms: int) -> tuple[float, ...]:
    """A polynomial for (1 − e^−x)/x up to x = t₀√2, highest term first."""
    domain = (0, _FIRST_NODE * math.sqrt(2))
    fit = Chebyshev.interpolate(lambda x: -np.expm1(-x) / x, terms - 1, domain)
    return tuple(fit.convert(kind=Polynomial).coef[::-1].tolist())


def _head_weights(nodes: int) -> tuple[float, ...]:
    """Weights of the first nodes that sum F(t)/√t over all below them, when F is t, t², …"""
    powers = np.arange(1, nodes + 1)
    sums = _FIRST_NODE**-0.5 / np.expm1(_STEP * (powers - 0.5))
    return tuple(np.linalg.solve(np.exp(_STEP * np.outer(powers, powers - 1)), sums).tolist())


_SERIES, _HEAD = _series(6), _head_weights(10)


def lower_bound(
    x: Pointer, panel: Pointer, m: int, _: Pointer, __: Pointer, limit: float, out: Pointer
) -> int:
    return _bounded(x, panel, m, limit, out)


def direct(
    x: Pointer, panel: Pointer, m: int, params: Pointer, space: Pointer, limit: float, out: Pointer
) -> int:
    """`params`: the lower bound's factor, the number of planes, then each plane's two columns."""
    # Each plane adds at least (|δᵢ| + |δⱼ|)/√2.
    if limit < np.inf and least_of(sum_of_differences(x, panel, m)) * params[0] > limit * SLACK:
        return 0
    total = _sum_over_planes(x, panel, m, params, space, fill(1))
    if least_of(total) < SAFE_SQUARES**-0.5 or total_of(total) > SAFE_SQUARES**0.5:
        unsafe = (total > SAFE_SQUARES**0.5) | (total < SAFE_SQUARES**-0.5)
        unit = largest_difference(x, panel, m)
        if bits(unsafe & (unit > 0)):
            unit = larger(unit, TINY)
            rescaled = unit * _sum_over_planes(x, panel, m, params, space, 1 / unit)
            total = where(unsafe, rescaled, total)
    return emit(out, total, limit)


def linear(
    x: Pointer, panel: Pointer, m: int, _: Pointer, space: Pointer, limit: float, out: Pointer
) -> int:
    """`space` holds U at each node, the columns that saturate at each doubling of t, and
    how many doublings each column takes."""
    if limit < np.inf and not _bounded(x, panel, m, limit * SLACK, out):
        return 0
    unit = larger(largest_difference(x, panel, m), TINY)
    inverse = 1 / unit
    counts, most = pointer(space, _SUMS * WIDTH), 0
    for column in range(m):
        ratio = (x[column] - load(panel, column)) * inverse
        a = ratio * ratio
        slowest = max(least_of(a) or least_of(where(a > 0, a, 1)), 2.0**-_DOUBLINGS)
        doublings = min(math.frexp(_SATURATION / _FIRST_NODE / slowest)[1], _DOUBLINGS)
        counts[column], most = doublings, max(most, doublings)
    for doubling in range(most + 1):
        for place in (2 * doubling, 2 * doubling + 1, _NODES + doubling):
            store(space, place, 0)
    # A second pass: with the counts known in advance, the processor predicts each loop's end.
    for column in range(m):
        ratio = (x[column] - load(panel, column)) * inverse
        a, doublings = ratio * ratio, int(counts[column])
        store(space, _NODES + doublings, load(space, _NODES + doublings) + where(a > 0, 1, 0))
        _add_chain(space, 0, doublings, a * _FIRST_NODE)
        _add_chain(space, 1, doublings, a * (_FIRST_NODE * math.sqrt(2)))
    total = _sum_over_nodes(space, m, most + 1)
    return emit(out, unit * (total * (_STEP / (2 * math.sqrt(math.pi)))), limit)


@inlined
def _bounded(x: Pointer, panel: Pointer, m: int, limit: float, out: Pointer) -> int:
    total = sum_of_differences(x, panel, m)
    if least_of(total) * ((m - 1) / math.sqrt(2)) > limit * SLACK:
        return 0
    return emit(out, _close_bound(x, panel, m, total), limit)


@inlined
def _close_bound(x: Pointer, panel: Pointer, m: int, p1: Lanes) -> Lanes:
    """A lower bound from the sums of |δ| (`p1`), δ² and |δ|³, usually within 3% of the distance.

    For a, b ≥ 0, √(a² + b²) ≥ (a + b)/√2 + (1 − 1/√2)(a − b)²/(a + b). By Cauchy and Schwarz, that
    last quotient sums over the planes to at least (Σ(a − b)²)² / Σ(a − b)²(a + b).
    """
    p2 = p3 = fill(0)
    for column in range(m):
        difference = absolute(x[column] - load(panel, column))
        square = difference * difference
        p2, p3 = p2 + square, p3 + square * difference
    # The margins keep cancellation and underflow on the safe side. An overflow adds nothing.
    spread = larger(m / SLACK * p2 - p1 * p1, 0)
    gain = larger(spread * (spread / (m * SLACK * p3 - p1 * p2 + 1 / SAFE_SQUARES)), 0)
    return (m - 1) / math.sqrt(2) * p1 + (1 - 1 / math.sqrt(2)) * gain


@inlined
def _sum_over_planes(
    x: Pointer, panel: Pointer, m: int, params: Pointer, squares: Pointer, scale: Lanes
) -> Lanes:
    for column in range(m):
        difference = (x[column] - load(panel, column)) * scale
        store(squares, column, difference * difference)
    total = fill(0)
    for plane in range(1, int(params[1]) + 1):
        first, second = int(params[2 * plane]), int(params[2 * plane + 1])
        total += sqrt(load(squares, first) + load(squares, second))
    return total


@inlined
def _add_chain(sums: Pointer, first: int, doublings: int, ta: Lanes) -> None:
    """Add one column's u to every second node. Squaring e^(−ta) instead would lose small a."""
    u = fill(_SERIES[0])
    for term in _SERIES[1:]:
        u = u * ta + term
    u *= ta
    for node in range(first, 2 * doublings, 2):
        store(sums, node, load(sums, node) + u)
        # Not u·(2 − u): LLVM fuses that product into the next sum, and runs out of registers.
        u = (u + u) - u * u


@inlined
def _sum_over_nodes(space: Pointer, m: int, doublings: int) -> Lanes:
    """Σ F(t)/√t over all nodes. Once every column has saturated it is geometric."""
    saturated = fill(0)
    for doubling in range(doublings):
        saturated += load(space, _NODES + doubling)
        for node in (2 * doubling, 2 * doubling + 1):
            store(space, node, load(space, node) + saturated)
    total, weight = fill(0), _FIRST_NODE**-0.5
    for node in range(2 * doublings - 2):
        u = load(space, node)
        head = _HEAD[node] if node < len(_HEAD) else 0.0
        total += (u * (m - 0.5 * u) - 0.5 * load(space, node + 2)) * (weight + head)
        weight *= _WEIGHT_RATIO
    return total + saturated * (m - 0.5 * saturated - 0.5) * (weight / (1 - _WEIGHT_RATIO))


class View(BaseMetric[metrics.View]):
    def prepare(self, values: Floats, context: Context) -> Floats:
        if self.options.planes is None:
            return values
        return np.ascontiguousarray(values[:, np.unique(self._planes)])

    def kernel(self) -> Kernel:
        m = len(self.layout.names)
        if self.options.planes is None:
            if m <= 2:
                return bind(manhattan if m == 1 else euclidean)
            if strategy.view_is_linear(m):
                return bind(linear, scratch=_SUMS + 1 + m // WIDTH)
        return bind(direct, self._direct_params, scratch=m)

    def bounding_kernel(self) -> Kernel:
        bounded = self.options.planes is None and strategy.view_bounds_boxes(len(self.layout.names))
        return bind(lower_bound) if bounded else self.kernel()

    @property
    def tightly_bounded(self) -> bool:
        return self.options.planes is None and strategy.view_shortlists(len(self.layout.names))

    @property
    def pair_seconds(self) -> float:
        m = len(self.layout.names)
        if self.options.planes is None and strategy.view_is_linear(m):
            return 5e-8 + 5e-9 * m
        return 1e-9 + 7e-10 * len(self._planes)

    @cached_property
    def _direct_params(self) -> Floats:
        _, columns, uses = np.unique(self._planes, return_inverse=True, return_counts=True)
        return np.array([uses.min() / math.sqrt(2), len(self._planes), *columns.ravel()])

    @cached_property
    def _planes(self) -> Ints:
        if self.options.planes is None:
            return np.column_stack(np.triu_indices(len(self.layout.names), 1))
        features: dict[str, list[int]] = {}
        for position, name in enumerate(self.layout.names):
            features.setdefault(name, []).append(position)
        names = list(features)
        planes = np.array(
            [[_position(c, features, names) for c in plane] for plane in self.options.planes]
        )
        if (planes[:, 0] == planes[:, 1]).any():
            raise UnusableError("Each pair in `planes` needs two different columns.")
        return planes


def _position(column: str | int, features: dict[str, list[int]], names: list[str]) -> int:
    name = names[column] if isinstance(column, int) and 0 <= column < len(names) else str(column)
    if name not in features:
        likely = get_close_matches(name[:60], names, n=1)
        hint = f"Did you mean `{likely[0]}`?" if likely else f"There are {len(names)} features."
        raise UnusableError(f"`planes` names `{name[:60]}`, which is not a feature. {hint}")
    if len(features[name]) > 1:
        raise UnusableError(f"`planes` names `{name[:60]}`, which holds categories, not numbers.")
    return features[name][0]
