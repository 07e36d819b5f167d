"""Gives each row its nearest centre, skipping rows that Hamerly's bounds show cannot move."""

import numpy as np

from service.arrays import Floats, Ints
from service.compiled.jit import compiled
from service.compiled.kernel import Kernel, measure, pack, scratch_for
from service.compiled.lanes import WIDTH, fill, larger, load, smaller, store, where
from service.compiled.norms import SLACK
from service.context import Context
from service.pairwise.blocks import blocks
from service.pairwise.points import Points


class Assignment:
    def __init__(self, points: Points, kernel: Kernel, k: int, context: Context) -> None:
        self.points, self.kernel, self.context = points, kernel, context
        self.labels = np.full(len(points), -1)
        self.upper = np.empty(len(points))
        """At least the distance to the row's own centre; exactly that after an exact update."""
        self.lower = np.empty(len(points))
        """At most the distance to any other centre."""
        self.centers = points.rows[:0]
        self.blocks = blocks(len(points), k * points.metric.pair_seconds / 4)

    def update(self, centers: Floats, exact: bool) -> int:
        """Assign the rows to these centres, and count those that moved."""
        points, panels = self.points, self.points.panels
        before = self.centers if points.metric.laws.triangle and not exact else centers[:0]
        shifts, self.centers = _shifts(self.kernel, before, centers), centers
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
def _shifts(kernel: Kernel, before: Floats, after: Floats) -> Floats:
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
            upper[row] += shifts[labels[row], 0]
            lower[row] -= shifts[labels[row], 1]
            doubtful[count] = row
            count += upper[row] * SLACK >= lower[row]
    scratch, out, moved = scratch_for(kernel), np.empty((3, WIDTH)), 0
    source = np.empty((1, panels.shape[1], WIDTH)) if len(shifts) else panels
    for first in range(0, count, WIDTH):
        panel = 0 if len(shifts) else (start + first) // WIDTH
        if len(shifts):
            for lane in range(WIDTH):
                row = np.uint64(doubtful[min(first + lane, count - 1)])
                for column in range(source.shape[1]):
                    source[0, column, lane] = rows[row, column]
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
            row, label = doubtful[first + lane], int(out[0, lane])
            moved += labels[row] != label
            labels[row], upper[row], lower[row] = label, out[1, lane], out[2, lane]
    return moved
