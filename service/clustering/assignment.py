"""The two steps of k-means: rows go to their nearest centre, and means follow the rows.

Rows that Hamerly's bounds show cannot move are skipped, and only rows that moved are summed.
"""

import numpy as np

from service.arrays import Flags, Floats, Ints
from service.compiled.jit import compiled
from service.compiled.kernel import Kernel, gather, measure, pack, scratch_for
from service.compiled.lanes import WIDTH, fill, larger, load, smaller, store, where
from service.compiled.norms import SLACK
from service.context import Context
from service.pairwise.blocks import blocks
from service.pairwise.points import Points

# This many calls of a kernel take less time than keeping bounds.
_MEASURED_OUTRIGHT = 24


class Assignment:
    def __init__(self, points: Points, k: int, context: Context) -> None:
        self.points, self.kernel, self.context = points, points.metric.kernel(), context
        self.labels = np.full(len(points), -1)
        self.upper = np.empty(len(points))
        """At least the distance to the row's own centre; exactly that after an exact update."""
        self.lower: Floats = np.empty(len(points))
        """At most the distance to any other centre."""
        self.centers = points.rows[:0]
        self.blocks = blocks(len(points), k * points.metric.pair_seconds / 4)

    def update(self, centers: Floats, exact: bool) -> int:
        """Assign the rows to these centres, and count those that moved."""
        points, panels = self.points, self.points.panels
        before = self.centers if points.metric.laws.triangle and not exact else centers[:0]
        shifts, self.centers = center_shifts(self.kernel, before, centers), centers
        state = (
            self.kernel,
            points.rows,
            panels,
            centers,
            shifts,
            self.labels,
            self.upper,
            self.lower,
        )
        if len(self.blocks) == 1:
            self.context.checkpoint()
            return _assign(*state, 0, len(points))
        return sum(self.context.each(lambda block: _assign(*state, *block), self.blocks))


@compiled
def center_shifts(kernel: Kernel, before: Floats, after: Floats) -> Floats:
    """Per centre: how far it moved, and the farthest that any other did."""
    shifts, panels = np.zeros((len(before), 2)), pack(before, before.shape[1])
    scratch, out = scratch_for(kernel), np.empty(WIDTH)
    most, second = 0.0, 0.0
    for center in range(len(before)):
        measure(kernel, after, center, panels, center // WIDTH, scratch, np.inf, out)
        shift = shifts[center, 0] = out[center % WIDTH]
        most, second = max(most, shift), max(second, min(most, shift))
    for center in range(len(before)):
        shifts[center, 1] = second if shifts[center, 0] == most else most
    return shifts


@compiled
def _assign(
    kernel: Kernel,
    rows: Floats,
    panels: Floats,
    centers: Floats,
    shifts: Floats,
    labels: Ints,
    upper: Floats,
    lower: Floats,
    start: int,
    stop: int,
) -> int:
    """With no `shifts` every row is measured; otherwise the doubtful ones, gathered into panels."""
    doubtful, count = np.arange(start, stop), stop - start
    if len(shifts):
        count = 0
        for row in range(start, stop):
            at, label = np.uint64(row), np.uint64(labels[np.uint64(row)])
            near, far = upper[at] + shifts[label, 0], lower[at] - shifts[label, 1]
            upper[at], lower[at], doubtful[np.uint64(count)] = near, far, row
            count += near * SLACK >= far
    scratch, out, moved = scratch_for(kernel), np.empty((3, WIDTH)), 0
    source = np.empty((1, panels.shape[1], WIDTH)) if len(shifts) else panels
    for first in range(0, count, WIDTH):
        panel = 0 if len(shifts) else (start + first) // WIDTH
        if len(shifts):
            gather(rows, doubtful[first:count], WIDTH, source)
        best, second, winner = fill(np.inf), fill(np.inf), fill(0)
        for center in range(len(centers)):
            measure(kernel, centers, center, source, panel, scratch, np.inf, out)
            distance = load(out, 0)
            second = smaller(second, larger(best, distance))
            winner = where(distance < best, center, winner)
            best = smaller(distance, best)
        store(out, 0, winner)
        store(out, 1, best)
        store(out, 2, second)
        for lane in range(min(WIDTH, count - first)):
            at, chosen = np.uint64(doubtful[first + lane]), int(out[0, lane])
            moved += labels[at] != chosen
            labels[at], upper[at], lower[at] = chosen, out[1, lane], out[2, lane]
    return moved


@compiled
def move_means(
    rows: Floats, weights: Floats, before: Ints, after: Ints, sums: Floats, sizes: Floats
) -> Floats:
    """Update running sums for the rows whose label changed, and `before` too. Returns the means.

    Sums are taken relative to a middle row, so that a large offset costs no digits.
    """
    origin = rows[len(rows) // 2]
    for row in range(len(rows)):
        old, new, weight = before[row], after[row], weights[row]
        if old == new:
            continue
        before[row] = new
        for cluster, signed in ((old, -weight), (new, weight)):
            if cluster >= 0:
                sizes[cluster] += signed
                for column in range(len(origin)):
                    sums[np.uint64(cluster), column] += signed * (
                        rows[row, column] - origin[column]
                    )
    means = np.empty_like(sums)
    for cluster in range(len(sizes)):
        for column in range(len(origin)):
            means[cluster, column] = origin[column] + sums[cluster, column] / max(sizes[cluster], 1)
    return means


@compiled
def descend_means(
    kernel: Kernel, rows: Floats, panels: Floats, weights: Floats, seeds: Ints, steps: int, few: int
) -> tuple[Floats, Ints, Floats, Ints, Flags]:
    """Both steps in turn until `few` rows move, for tables so small that Python would dominate.

    For each line of seeds, returns Σ d² (infinite if a cluster ran empty), the steps taken, the
    centres, the labels, and whether the last step moved no row.
    """
    starts, k = seeds.shape
    objectives, taken = np.empty(starts), np.empty(starts, np.int64)
    centers, labels = np.empty((starts, k, rows.shape[1])), np.full((starts, len(rows)), -1)
    converged = np.empty(starts, np.bool_)
    for at in range(starts):
        run = _descend(kernel, rows, panels, weights, seeds[at], steps, few, labels[at])
        objectives[at], taken[at], centers[at], converged[at] = run
    return objectives, taken, centers, labels, converged


@compiled
def _descend(
    kernel: Kernel,
    rows: Floats,
    panels: Floats,
    weights: Floats,
    seeds: Ints,
    steps: int,
    few: int,
    labels: Ints,
) -> tuple[float, int, Floats, bool]:
    # A plain 0 would be a literal to Numba, which would then compile `_assign` once more.
    start, count, centers = len(rows) * 0, len(rows), rows[seeds]
    counted = np.full(count, -1)
    upper, lower, unknown = np.empty(count), np.empty(count), np.empty((0, 2))
    sums, sizes, taken = np.zeros_like(centers), np.zeros(len(seeds)), 0
    moved = _assign(kernel, rows, panels, centers, unknown, labels, upper, lower, start, count)
    while moved > few and taken < steps:
        before, centers = centers, move_means(rows, weights, counted, labels, sums, sizes)
        if sizes.min() == 0:
            return np.inf, taken, centers, False
        bounded = len(panels) * len(seeds) > _MEASURED_OUTRIGHT
        shifts, taken = center_shifts(kernel, before, centers) if bounded else unknown, taken + 1
        moved = _assign(kernel, rows, panels, centers, shifts, labels, upper, lower, start, count)
    converged = moved == 0
    if converged:
        # Sum afresh, to drop the rounding of the running sums.
        counted[:], sums[:], sizes[:] = -1, 0, 0
        centers = move_means(rows, weights, counted, labels, sums, sizes)
    moved = _assign(kernel, rows, panels, centers, unknown, labels, upper, lower, start, count)
    objective = 0.0
    for row in range(count):
        objective += weights[row] * upper[row] * upper[row]
    return objective, taken, centers, converged and moved == 0
