"""The two steps of k-means: rows go to their nearest centre, and means follow the rows.

Rows that Hamerly's bounds show cannot move are skipped. Under Euclidean distance the others
are tried as quantised rows, which decides all but near ties. Only rows that moved are summed.
"""

from typing import NamedTuple

import numpy as np

from service.core.arrays import Floats, Ints, Unsigned, Words
from service.core.context import Context
from service.core.strategy import GATHERING_IN_CENTERS
from service.geometry.blocks import blocks
from service.geometry.points import Points
from service.geometry.quantized.centers import QuantizedRows, assign_clear, quantize_centers
from service.geometry.quantized.leaves import quantize_leaves
from service.geometry.quantized.quantizer import Quantizer, fit_quantizer
from service.geometry.search.few import two_nearest
from service.simd.jit import compiled, inlined
from service.simd.kernel import Kernel, gather, measure, pack, scratch_for
from service.simd.lanes import WIDTH, lowest_bit
from service.simd.norms import SLACK, squared_distance

_NO_SHIFTS = np.empty((0, 2))
_NOT_QUANTIZED = QuantizedRows(
    Quantizer(np.empty(0), 0.0, 0.0), np.empty((0, 1), np.int32), np.empty((0, 1, 1), np.int32)
)


class RowForms(NamedTuple):
    """The rows in each form that an assignment reads."""

    kernel: Kernel
    rows: Floats
    panels: Floats
    quantized: QuantizedRows


def forms_of(points: Points, quantize: bool, context: Context) -> RowForms:
    rows = points.rows.whole()

    def build() -> QuantizedRows:
        if (quantizer := fit_quantizer(rows, rows)) is None:
            return _NOT_QUANTIZED
        leaves = quantize_leaves(rows, np.arange(len(rows)), quantizer, context.unmetered())
        return QuantizedRows(quantizer, leaves.rows, leaves.panels)

    quantized = points.shared("quantized", build) if quantize else _NOT_QUANTIZED
    return RowForms(points.metric.kernel(), rows, points.panels, quantized)


class Assignment:
    """Each row's centre, with Hamerly's two bounds."""

    def __init__(self, points: Points, forms: RowForms, k: int, context: Context) -> None:
        self.points, self.forms, self.context = points, forms, context
        self.labels = np.full(len(points), -1)
        self.upper = np.empty(len(points))
        """At least the distance to the row's own centre; exactly that after an exact update."""
        self.lower: Floats = np.empty(len(points))
        """At most the distance to any other centre."""
        self.centers = np.empty((0, points.rows.width))
        speed_up = 16 if len(self.forms.quantized.rows) else 4
        self.blocks = blocks(len(points), k * points.metric.pair_seconds / speed_up)

    def update(self, centers: Floats, exact: bool) -> int:
        """Assign the rows to these centres, and count those that moved."""
        shifts, quantized_centers = _NO_SHIFTS, _NOT_QUANTIZED.rows
        if self.points.metric.laws.triangle and not exact:
            shifts = center_shifts(self.forms.kernel, self.centers, centers)
        if len(self.forms.quantized.rows):
            quantized_centers = quantize_centers(self.forms.quantized, centers)
        self.centers = centers
        state = self.forms, centers, quantized_centers, shifts, self.labels, self.upper, self.lower
        if len(self.blocks) == 1:
            return _assign(*state, *self.blocks[0])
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
    forms: RowForms,
    centers: Floats,
    quantized_centers: Words,
    shifts: Floats,
    labels: Ints,
    upper: Floats,
    lower: Floats,
    start: int,
    stop: int,
) -> int:
    """With no `shifts` every row is measured, and `upper` is exact; otherwise the doubtful ones."""
    count, moved = stop - start, 0
    doubtful = np.empty(count, np.int64)
    if len(shifts):
        count = _loosen(shifts, labels, upper, lower, start, stop, doubtful)
    # With this many in doubt, measuring all the quantised rows beats gathering some.
    k = len(quantized_centers)
    in_place = k > 0 and count * (k + GATHERING_IN_CENTERS) > len(doubtful) * k
    if in_place or not len(shifts):
        count = len(doubtful)
        for place in range(count):
            doubtful[place] = start + place
    if len(quantized_centers):
        count, moved = assign_clear(
            forms.quantized, quantized_centers, doubtful[:count], labels, upper, lower
        )
    if count:
        scattered = count < stop - start
        moved += _measure(forms, centers, doubtful[:count], scattered, labels, upper, lower)
    if len(quantized_centers) and not len(shifts):
        _tighten(forms.rows[start:stop], centers, labels[start:stop], upper[start:stop])
    return moved


@inlined
def _loosen(
    shifts: Floats, labels: Ints, upper: Floats, lower: Floats, start: int, stop: int, out: Ints
) -> int:
    """Widen the bounds by the centres' moves. Lists the rows where they cross, and counts them."""
    count = 0
    for first in range(start, stop, WIDTH):
        crossed = 0
        for lane in range(min(WIDTH, stop - first)):
            at = np.uint64(first + lane)
            label = np.uint64(labels[at])
            near, far = upper[at] + shifts[label, 0], lower[at] - shifts[label, 1]
            upper[at], lower[at] = near, far
            crossed |= (near * SLACK >= far) << lane
        while crossed:
            out[np.uint64(count)] = first + lowest_bit(crossed)
            crossed &= crossed - 1
            count += 1
    return count


@inlined
def _tighten(rows: Floats, centers: Floats, labels: Ints, upper: Floats) -> None:
    for row in range(len(rows)):
        upper[row] = np.sqrt(squared_distance(rows[row], centers[labels[row]]))


@compiled
def _measure(
    forms: RowForms,
    centers: Floats,
    doubtful: Ints,
    scattered: bool,
    labels: Ints,
    upper: Floats,
    lower: Floats,
) -> int:
    kernel, rows, panels, _ = forms
    scratch, out, count, moved = scratch_for(kernel), np.empty((3, WIDTH)), len(doubtful), 0
    source = np.empty((1, panels.shape[1], WIDTH)) if scattered else panels
    for first in range(0, count, WIDTH):
        panel = 0 if scattered else doubtful[first] // WIDTH
        if scattered:
            gather(rows, doubtful[first:], WIDTH, source)
        two_nearest(kernel, centers, source, panel, scratch, out)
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
    for first in range(0, len(rows), WIDTH):
        changed = 0
        for lane in range(min(WIDTH, len(rows) - first)):
            changed |= (before[np.uint64(first + lane)] != after[np.uint64(first + lane)]) << lane
        while changed:
            row = np.uint64(first + lowest_bit(changed))
            changed &= changed - 1
            if before[row] >= 0:
                _add(rows[row], origin, -weights[row], np.uint64(before[row]), sums, sizes)
            _add(rows[row], origin, weights[row], np.uint64(after[row]), sums, sizes)
            before[row] = after[row]
    means = np.empty_like(sums)
    for cluster in range(len(sizes)):
        for column in range(len(origin)):
            means[cluster, column] = origin[column] + sums[cluster, column] / max(sizes[cluster], 1)
    return means


@inlined
def _add(
    row: Floats, origin: Floats, weight: float, cluster: Unsigned, sums: Floats, sizes: Floats
) -> None:
    sizes[cluster] += weight
    for column in range(len(origin)):
        sums[cluster, column] += weight * (row[column] - origin[column])
