"""The clusters as points: on the table's own columns when it has up to three, else projected."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from service.clustering.labellers import NOISE
from service.core.arrays import Floats, Ints
from service.core.context import Context
from service.geometry.rows import Rows
from service.metrics.base import Metric
from service.metrics.haversine import Haversine
from service.output.plots import palette
from service.output.plots.canvas import Canvas
from service.output.plots.column_axes import is_axis, on_columns, on_map
from service.output.plots.graph_layout import lay_out
from service.output.plots.point_names import name_points
from service.output.plots.projection import project
from service.output.plots.sample import method_note, row_names, sample_note, sample_rows
from service.tasks.fit import Fitted

_MOST_ROWS = 3000
_MOST_NAMED = 60
_NUMBERS_PER_INCH, _NUMBER_INCHES = 5, 0.42
_FAITHFUL_SHARE, _FEWEST_LAID_OUT = 0.5, 30


def draw(canvas: Canvas, fitted: Fitted, sizes: dict[int, int], context: Context) -> Figure:
    space, labels = fitted.space, fitted.labels
    rows, columns = sample_rows(fitted, _MOST_ROWS, context), space.table.features
    own_axes = space.metric.laws.coordinates and len(columns) <= 3 and all(map(is_axis, columns))
    if isinstance(space.metric, Haversine) and len(columns) == 2:
        # A row that lacks a coordinate has no place on a map.
        placed = rows[~np.isnan(columns[0].values + columns[1].values)[rows]]
        own_axes, rows = (True, placed) if len(placed) else (False, rows)
    count, named = len(palette.largest(labels)), len(labels) <= _MOST_NAMED
    figure = canvas.figure(
        "The rows, by cluster" if count else "No clusters: every row is noise",
        "" if own_axes else "Each mark is a row, and rows that are alike lie close together.",
        sample_note(len(rows), space.table.rows_represented),
        "Rows are named where there is room." if named else "",
        method_note(fitted),
        height=min(4.8, 0.92 * canvas.width) + palette.legend_height(canvas, sizes),
    )
    axes: Any = figure.add_subplot(projection="3d" if own_axes and len(columns) == 3 else None)
    axes.grid(visible=own_axes)
    if own_axes and isinstance(space.metric, Haversine):
        latitude, longitude = (columns[at] for at in space.metric.axes)
        points = on_map(canvas, axes, latitude, longitude, rows)
    elif own_axes:
        transformed = space.encoder.transforms
        points = on_columns(canvas, axes, columns, transformed, rows, labels, context)
    else:
        points, names = _flattened(space.metric, space.rows.take(rows), context)
        axes.set(xlabel=names[0], ylabel=names[1], xticks=[], yticks=[])
        axes.set_aspect("equal", adjustable="datalim")
    _mark(canvas, axes, points, labels[rows])
    palette.add_legend(canvas, axes, sizes)
    if named:
        name_points(axes, points, row_names(space.table.ids(), rows, 16))
    elif points.shape[1] == 2 and 1 < count <= len(rows) / 8:
        _number(canvas, axes, points, labels[rows])
    return figure


def _flattened(metric: Metric, rows: Rows, context: Context) -> tuple[Floats, list[str]]:
    """Points and the axes' names: a projection if it keeps most of the spread, else the graph."""
    points, shares = project(metric, rows, context)
    if 0 < shares.sum() < _FAITHFUL_SHARE and len(rows) >= _FEWEST_LAID_OUT:
        name = "A layout of nearest neighbours:\nsizes and gaps mean little"
        return lay_out(metric, rows, points, context), [name, ""]
    return points, [f"Axis {at + 1}: {share:.0%} of the spread" for at, share in enumerate(shares)]


def _mark(canvas: Canvas, axes: Any, points: Floats, labels: Ints) -> None:
    area = float(np.clip(450 / np.sqrt(len(points)), 9, 55)) * (0.6 if canvas.narrow else 1)
    styles = np.where(labels == NOISE, NOISE, labels % palette.STYLES)
    for style in np.unique(styles).tolist():
        axes.scatter(
            *np.unique(points[styles == style], axis=0).T,
            s=area * (1.4 if style == NOISE else 1),
            color=palette.color(style),
            marker=palette.marker(style),
            alpha=0.85,
            edgecolors="white",
            linewidths=0.3,
            **({"depthshade": False} if axes.name == "3d" else {}),
        )


def _number(canvas: Canvas, axes: Axes, points: Floats, labels: Ints) -> None:
    """A large cluster's number goes on one of its points, as a ring's middle is not in it."""
    spans, room = np.ptp(points, axis=0), _NUMBER_INCHES / min(5, canvas.width)
    scaled, covered = points / np.where(spans > 0, spans, 1), np.zeros(len(points), np.bool_)
    for cluster in palette.largest(labels)[: round(_NUMBERS_PER_INCH * canvas.width)]:
        members = np.flatnonzero(labels == cluster)
        offsets = np.linalg.norm(scaled[members] - np.median(scaled[members], axis=0), axis=1)
        place = members[np.lexsort((offsets, covered[members]))[0]]
        covered |= np.linalg.norm(scaled - scaled[place], axis=1) < room
        x, y = points[place]
        badge = {"boxstyle": "circle,pad=0.25", "fc": "#ffffffe0", "ec": palette.color(cluster)}
        axes.text(x, y, str(cluster), ha="center", va="center", weight="bold", size=9, bbox=badge)
