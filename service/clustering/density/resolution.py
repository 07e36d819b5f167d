"""The distance below which a table shows nothing about density.

Copies of a row look infinitely dense, and whole numbers leave empty lanes between their values.
Both would pass for clusters at a small enough radius.
"""

import numpy as np

from service.core.context import Context
from service.geometry.matrix import cross_matrix
from service.geometry.points import Points
from service.geometry.rows import Rows

_SAMPLE_ROWS = 2000
# A column is on a grid when it has this many values or more, each in this many rows on average.
_FEWEST_LEVELS, _ROWS_PER_LEVEL = 5, 4
# Fewer distinct rows than this say nothing about spacing: each repeated one is a group.
_FEWEST_ROWS = 12
_ROUNDING = 1 + 1e-6
# Off a grid, this share of the rows has so many different ones within the resolution.
_COVERED, _NEIGHBORS = 0.97, 6


def resolution(points: Points, crowd: int, context: Context) -> float:
    """0 unless rows lie on a grid, or the copies of one make up half a `crowd`."""
    if len(points) < _FEWEST_ROWS:
        return 0.0
    spacing = 0.0
    if points.weights.max() > max(crowd / 2, 1):
        spacing = _spacing(points, context)
    return _ROUNDING * max(spacing, _grid_step(points, context))


def _spacing(points: Points, context: Context) -> float:
    """How far apart different rows lie, however often each occurs."""
    distances = points.neighbors(_NEIGHBORS, context).distances
    nearest = np.sort(distances[:, 0])
    step = float(nearest[len(nearest) // 20])
    # On a grid, as of yes/no answers, a row's nearest is one step away and two steps are far.
    if nearest[len(nearest) // 4] <= _ROUNDING * step:
        return step
    return float(np.quantile(distances[:, -1], _COVERED, method="lower"))


def _grid_step(points: Points, context: Context) -> float:
    """The longest distance that one step along one column covers."""
    metric, width = points.metric, points.rows.width
    if metric.laws.encoding not in ("numeric", "mixed") or width != len(metric.layout.names):
        return 0.0
    rows = points.rows.read(points.sample(_SAMPLE_ROWS, context.rng()))
    gaps = np.diff(np.sort(rows, axis=0), axis=0)
    levels = 1 + (gaps > 0).sum(axis=0)
    gridded = (levels >= _FEWEST_LEVELS) & (levels * _ROWS_PER_LEVEL <= len(rows))
    columns = np.flatnonzero(gridded & ~metric.categorical(width))
    if not len(columns):
        return 0.0
    steps = np.nanmedian(np.where(gaps[:, columns] > 0, gaps[:, columns], np.nan), axis=0)
    start = np.nan_to_num(rows[len(rows) // 2])
    moved = start + steps.max() * (np.arange(width) == columns[steps.argmax()])
    return float(cross_matrix(metric, Rows(start[None]), Rows(moved[None]), context.single())[0, 0])
