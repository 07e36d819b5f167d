"""Hamming and Jaccard: Gower with every column a category, or every column asymmetric."""

from functools import cached_property

import numpy as np

from schemas import metrics
from service.core.arrays import Floats, Ints
from service.core.context import Context
from service.core.untrusted import UntrustedArrays
from service.metrics.base import Statistics
from service.metrics.gower import Gower
from service.metrics.mixed_columns import ASYMMETRIC, CATEGORY
from service.simd.kernel import Tiles, bind, emit
from service.simd.lanes import WIDTH, Pointer, larger, load, pointer
from service.simd.popcount import common_bits


def bitwise(
    x: Pointer, panel: Pointer, m: int, params: Pointer, _: Pointer, limit: float, out: Pointer
) -> int:
    """A row is its count of ones, then its bits. `params`: Hamming's divisor, or 0 for Jaccard."""
    both = common_bits(pointer(x, 1), pointer(panel, WIDTH), m - 1)
    either = load(panel, 0) + x[0] - both
    if params[0]:
        return emit(out, (either - both) / params[0], limit)
    return emit(out, (either - both) / larger(either, 1), limit)


class Matching(Gower):
    def learn(self, values: Floats, context: Context) -> Statistics:
        """Codes need no ranges, and their gaps have been filled."""
        return {"gaps": np.zeros(values.shape[1])}

    def check_statistics(self, statistics: UntrustedArrays) -> None:
        statistics.take("gaps", self._kinds.shape, low=0, high=0)

    def prepare(self, values: Floats, context: Context) -> Floats:
        return values if self.layout.weights.all() else np.take(values, self._order, axis=1)

    def tiles(self, queries: Floats, rows: Floats) -> Tiles:
        """Unweighted yes/no columns are compared 64 at a time."""
        weighted = (self.layout.weights != 1).any()
        packed = None if weighted else _as_bits(rows)
        own = packed if queries is rows or packed is None else _as_bits(queries)
        if packed is None or own is None:
            return super().tiles(queries, rows)
        divisor = rows.shape[1] if isinstance(self.options, metrics.Hamming) else 0
        return Tiles(bind(bitwise, [divisor]), own, self.pack(packed))

    @cached_property
    def _kinds(self) -> Ints:
        kind = CATEGORY if isinstance(self.options, metrics.Hamming) else ASYMMETRIC
        return np.full(len(self.layout.kinds), kind)


def _as_bits(rows: Floats) -> Floats | None:
    ones = rows == 1
    if not (ones | (rows == 0)).all():
        return None
    packed, octets = np.zeros((len(rows), 1 + -(-rows.shape[1] // 64))), np.packbits(ones, axis=1)
    packed[:, 0] = np.bitwise_count(octets).sum(axis=1)
    packed.view(np.uint8)[:, 8 : 8 + octets.shape[1]] = octets
    return packed
