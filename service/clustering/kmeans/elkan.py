"""Assignment with a bound for every row and centre (Elkan 2003), for metrics that are costly.

The bounds spare nearly every distance, but cost more to keep than a cheap metric's distances.
"""

import numpy as np

from service.clustering.kmeans.assignment import Assignment, RowForms, center_shifts
from service.core.arrays import Floats, Ints
from service.core.context import Context
from service.geometry.blocks import blocks
from service.geometry.points import Points
from service.simd.jit import compiled
from service.simd.kernel import Kernel, gather, measure, scratch_for
from service.simd.lanes import WIDTH
from service.simd.norms import SLACK


class Elkan(Assignment):
    def __init__(self, points: Points, forms: RowForms, k: int, context: Context) -> None:
        super().__init__(points, forms, k, context)
        self.labels[:], self.upper[:] = 0, np.inf
        self.lower = np.zeros((k, len(points))).T

    def update(self, centers: Floats, exact: bool) -> int:
        bounds, labels, upper = self.lower.T, self.labels, self.upper
        shifts = center_shifts(self.forms.kernel, self.centers, centers)[:, 0]
        self.centers = centers
        if len(shifts):
            bounds -= shifts[:, None]
            upper += shifts[labels]
        bounds[labels, np.arange(len(labels))] = np.inf
        doubtful = np.flatnonzero(exact | (bounds.min(axis=0) <= upper * SLACK))
        doubtful = doubtful[np.argsort(labels[doubtful], kind="stable")]
        own = labels[doubtful]
        upper[doubtful] = self._measure(own, doubtful)
        pairs = np.divmod(np.flatnonzero(bounds <= upper * SLACK), len(labels))
        bounds[pairs] = self._measure(*pairs)
        bounds[own, doubtful] = upper[doubtful]
        labels[doubtful] = nearest = bounds[:, doubtful].argmin(axis=0)
        upper[doubtful] = bounds[nearest, doubtful]
        return int(np.count_nonzero(nearest != own))

    def _measure(self, clusters: Ints, chosen: Ints) -> Floats:
        """The distance of each pair of a centre and a row. The pairs come centre by centre."""
        out, table = np.empty(len(chosen)), (self.forms.kernel, self.forms.rows, self.centers)
        self.context.each(
            lambda block: _measure_pairs(*table, clusters, chosen, out, *block),
            blocks(len(chosen), self.points.metric.pair_seconds),
        )
        return out


@compiled
def _measure_pairs(
    kernel: Kernel,
    rows: Floats,
    centers: Floats,
    clusters: Ints,
    chosen: Ints,
    out: Floats,
    start: int,
    stop: int,
) -> None:
    scratch, distances = scratch_for(kernel), np.empty(WIDTH)
    panel = np.empty((1, rows.shape[1], WIDTH))
    while start < stop:
        end = start + 1
        while end < min(stop, start + WIDTH) and clusters[end] == clusters[start]:
            end += 1
        gather(rows, chosen[start:end], WIDTH, panel)
        measure(kernel, centers, clusters[start], panel, 0, scratch, np.inf, distances)
        for place in range(start, end):
            out[place] = distances[place - start]
        start = end
