"""A tree of bounding boxes that works under any monotone metric.

Rows are put in k-d order. Each leaf is one panel, and each node has 32 children, whose boxes are
themselves stored as panels. The point of a box that is closest to a row is that row clamped into
the box, so the metric's own kernel gives a lower bound for 32 boxes in one call.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from service.core.arrays import Floats, Ints
from service.core.context import Context
from service.geometry.postings import Postings
from service.geometry.rows import Rows
from service.geometry.search.codes import Codes
from service.metrics.base import Metric
from service.simd.jit import compiled, inlined
from service.simd.lanes import WIDTH, least_of, load, smaller

Structure = TypeVar("Structure")

_SPREAD_SAMPLE = 32


class Boxes(NamedTuple):
    order: Ints
    """The row at each place of the panels."""
    panels: Floats
    low: Floats
    """The boxes' lower corners as panels, level after level from the leaves up."""
    high: Floats
    counts: Ints
    """The number of boxes on each level; the last has at most 32."""
    offsets: Ints
    """Where each level starts in `low` and `high`."""
    bounded: bool
    """Whether the boxes may be trusted. If not, a search visits every leaf."""


class Index:
    """Rows to search. Each search builds only the structures that it needs, on first use."""

    def __init__(
        self, metric: Metric, rows: Rows, *, approximate: bool = False, reused: bool = False
    ) -> None:
        self.metric, self.rows = metric, rows
        self.approximate = approximate
        """Whether a search may miss some neighbours. The rows must then be in canonical order."""
        self.reused = reused
        """Whether it serves many requests, which repays preparing it even for one query."""
        self.recall = 1.0
        """The lowest that a search has measured so far."""
        self._built: dict[str, Any] = {}

    @property
    def order(self) -> Ints:
        return self._once("order", lambda: spatial_order(self.metric, self.rows))

    @property
    def boxes(self) -> Boxes:
        return self._once("boxes", lambda: _build_boxes(self.metric, self.rows, self.order))

    @property
    def postings(self) -> Postings:
        return self._once("postings", lambda: Postings(self.metric, self.rows))

    def codes(self, context: Context) -> Codes | None:
        if not self.metric.laws.euclidean_space or self.metric.laws.encoding != "numeric":
            return None
        return self._once("codes", lambda: Codes.of(self.rows, context))

    def release(self) -> None:
        """Frees the structures. A later search builds them again."""
        self._built.clear()

    def _once(self, name: str, build: Callable[[], Structure]) -> Structure:
        """Unlike `cached_property` in Python 3.11, this lets threads build their own indexes."""
        if name not in self._built:
            self._built[name] = build()
        return cast(Structure, self._built[name])


def _build_boxes(metric: Metric, rows: Rows, order: Ints) -> Boxes:
    panels = metric.pack(rows.whole(), order)
    low, high = _enclose(panels, panels)
    lows, highs, counts = [low], [high], [len(panels)]
    while len(low) > 1:
        counts.append(len(low))
        low, high = _enclose(low, high)
        lows.append(low)
        highs.append(high)
    offsets = np.cumsum([0, *map(len, lows[:-1])])
    corners = np.concatenate(lows), np.concatenate(highs)
    return Boxes(order, panels, *corners, np.array(counts), offsets, metric.monotone)


def spatial_order(metric: Metric, rows: Rows) -> Ints:
    """An order in which each run of 32 rows, and each run of 32 such runs, lies close together."""
    order = np.arange(len(rows))
    if metric.monotone and len(rows) > WIDTH:
        _split(rows.whole(), order)
    return order


@compiled
def _enclose(low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """The box around each panel of boxes, packed as panels."""
    count, m = low.shape[:2]
    shape = ((count + WIDTH - 1) // WIDTH, m, WIDTH)
    lows, highs = np.empty(shape), np.empty(shape)
    for place in range(shape[0] * WIDTH):
        panel = min(place, count - 1)
        for column in range(m):
            # `smaller` turns a gap into its second argument.
            least = least_of(smaller(load(low, panel * m + column), np.inf))
            most = -least_of(smaller(0 - load(high, panel * m + column), np.inf))
            lows[place // WIDTH, column, place % WIDTH] = least
            highs[place // WIDTH, column, place % WIDTH] = most
    return lows, highs


@compiled
def _split(rows: Floats, order: Ints) -> None:
    keys, sums = np.empty(len(rows)), np.empty((2, rows.shape[1]))
    pending = [(0, len(rows))]
    while pending:
        start, stop = pending.pop()
        if stop - start <= WIDTH:
            continue
        column = _widest_column(rows, order, start, stop, sums)
        for place in range(start, stop):
            value = rows[order[place], column]
            keys[place] = value if value == value else np.inf
        # Split between whole nodes of the highest level that this range spans.
        unit = WIDTH
        while unit * WIDTH < stop - start:
            unit *= WIDTH
        middle = start + (stop - start + unit - 1) // unit // 2 * unit
        _select(keys, order, start, stop, middle)
        pending.append((start, middle))
        pending.append((middle, stop))


@inlined
def _widest_column(rows: Floats, order: Ints, start: int, stop: int, sums: Floats) -> int:
    """The column with the largest variance in a sample of the range."""
    origin, m = order[start], rows.shape[1]
    for column in range(m):
        sums[0, column] = sums[1, column] = 0
    for draw in range(_SPREAD_SAMPLE):
        row = order[start + draw * (stop - start) // _SPREAD_SAMPLE]
        for column in range(m):
            difference = rows[row, column] - rows[origin, column]
            sums[0, column] += difference
            sums[1, column] += difference * difference
    widest, most = 0, 0.0
    for column in range(m):
        spread = sums[1, column] - sums[0, column] ** 2 / _SPREAD_SAMPLE
        if spread > most:
            widest, most = column, spread
    return widest


@inlined
def _select(keys: Floats, order: Ints, start: int, stop: int, place: int) -> None:
    """Quickselect: no key before `place` is larger than one from `place` on."""
    state = 1
    while start < place < stop:
        state = (state * 48271) % 2147483647
        pivot = _pivot(keys, start, stop, place, state)
        lower = _partition(keys, order, start, stop, pivot)
        if place <= lower:
            stop = lower
        elif lower > start:
            start = lower
        else:
            start = _partition(keys, order, start, stop, np.nextafter(pivot, np.inf))
            if pivot == np.inf:
                return


@inlined
def _pivot(keys: Floats, start: int, stop: int, place: int, state: int) -> float:
    """Of three keys, the one whose rank is likeliest to be near `place`."""
    third = (stop - start + 2) // 3
    at = start + (state * third >> 31)
    a, b, c = keys[at], keys[min(at + third, stop - 1)], keys[min(at + 2 * third, stop - 1)]
    if 4 * (place - start) < stop - start:
        return float(min(a, b, c))
    if 4 * (stop - place) < stop - start:
        return float(max(a, b, c))
    return float(max(min(a, b), min(max(a, b), c)))


@inlined
def _partition(keys: Floats, order: Ints, start: int, stop: int, pivot: float) -> int:
    """Move the keys below `pivot` to the front, with no branch for the processor to guess."""
    front = np.uint64(start)
    for place in range(np.uint64(start), np.uint64(stop)):
        key, row = keys[place], order[place]
        keys[place], order[place] = keys[front], order[front]
        keys[front], order[front] = key, row
        front += np.uint64(key < pivot)
    return np.int64(front)  # type: ignore[return-value]
