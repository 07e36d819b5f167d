"""The clusters as points: on the table's own columns when it has up to three, else projected."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from service.clustering.labellers import NOISE
from service.core.arrays import Floats, Ints
from service.core.context import Context
from service.core.phrases import counted
from service.geometry.rows import Rows
from service.metrics.base import Metric
from service.metrics.haversine import Haversine, without_jump, wrapped
from service.output.plots import palette
from service.output.plots.canvas import DRAWABLE, label, new_figure
from service.output.plots.graph_layout import lay_out
from service.output.plots.projection import project
from service.output.plots.sample import method_note, sample_note, sample_rows
from service.tables.table import Column
from service.tasks.fit import Fitted

_MOST_ROWS = 3000
_MOST_NUMBERS = 40
_NUMBER_ROOM = 0.08
_MOST_LEVELS = 16
_JITTER = 0.22
_FAITHFUL_SHARE, _FEWEST_LAID_OUT = 0.5, 30


def draw(fitted: Fitted, context: Context) -> Figure:
    space, labels = fitted.space, fitted.labels
    rows, columns = sample_rows(fitted, _MOST_ROWS, context), space.table.features
    own_axes = space.metric.laws.coordinates and len(columns) <= 3 and all(map(_is_axis, columns))
    if isinstance(space.metric, Haversine) and len(columns) == 2:
        # A row that lacks a coordinate has no place on a map.
        placed = rows[~np.isnan(columns[0].values + columns[1].values)[rows]]
        own_axes, rows = (True, placed) if len(placed) else (False, rows)
    count = len(palette.largest(labels))
    figure = new_figure(
        counted(count, "cluster") if count else "No clusters: every row is noise",
        method_note(fitted),
        "" if own_axes else "Rows that are close under the metric are drawn close together.",
        sample_note(len(rows), len(labels)),
    )
    axes: Any = figure.add_subplot(projection="3d" if own_axes and len(columns) == 3 else None)
    if own_axes and isinstance(space.metric, Haversine):
        latitude, longitude = (columns[at] for at in space.metric.axes)
        points = _map(axes, latitude, longitude, rows)
    elif own_axes:
        _name_axes(axes, columns)
        points = _own_points(columns, rows, labels, context)
    else:
        points, names = _flattened(space.metric, space.rows.take(rows), context)
        axes.set(xlabel=names[0], ylabel=names[1], xticks=[], yticks=[])
        axes.set_aspect("equal", adjustable="datalim")
    _mark(axes, points, labels[rows])
    # On a handful of points the numbers would hide what they name.
    if points.shape[1] == 2 and 1 < count <= min(_MOST_NUMBERS, len(rows) / 8):
        _number(axes, points, labels[rows])
    palette.add_legend(axes, labels)
    return figure


def _flattened(metric: Metric, rows: Rows, context: Context) -> tuple[Floats, list[str]]:
    """Points and the axes' names: a projection if it keeps most of the spread, else the graph."""
    points, shares = project(metric, rows, context)
    if 0 < shares.sum() < _FAITHFUL_SHARE and len(rows) >= _FEWEST_LAID_OUT:
        name = "Layout of the neighbour graph: the sizes of groups and gaps mean little"
        return lay_out(metric, rows, points, context), [name, ""]
    return points, [f"Axis {at + 1}: {share:.0%} of the spread" for at, share in enumerate(shares)]


def _is_axis(column: Column) -> bool:
    """False with a gap, as such a row would have no place."""
    if column.type == "vector":
        return False
    size = np.abs(column.values).max()
    return bool(size == 0 or 1 / DRAWABLE < size < DRAWABLE)


def _map(axes: Axes, latitude: Column, longitude: Column, rows: Ints) -> Floats:
    """North up, to scale at the middle latitude, and unbroken at the date line."""
    _name_axes(axes, [longitude, latitude])
    given, north = longitude.values[rows], latitude.values[rows]
    if (east := without_jump(given)) is not given:
        axes.xaxis.set_major_formatter(lambda value, _: f"{wrapped(value, given.max()):g}")
    middle = np.radians(np.clip((north.min() + north.max()) / 2, -80, 80))
    axes.set_aspect(1 / np.cos(middle), adjustable="datalim")
    return np.column_stack([east, north])


def _own_points(columns: list[Column], rows: Ints, labels: Ints, context: Context) -> Floats:
    """A lone column is set against the cluster. Categories get a jitter, or rows would pile up."""
    lines = [(column.values, bool(column.levels)) for column in columns]
    if len(lines) == 1:
        lines.append((labels.astype(np.float64), True))
    jitter = context.rng().uniform(-_JITTER, _JITTER, (len(rows), len(lines)))
    points = np.column_stack([values[rows] for values, _ in lines])
    return np.where([is_category for _, is_category in lines], points + jitter, points)


def _name_axes(axes: Any, columns: list[Column]) -> None:
    for letter, column in zip("xyz", columns, strict=False):
        _name_axis(getattr(axes, f"{letter}axis"), column)
    axes.grid(visible=True)
    if columns[0].type == "date" or len(columns[0].levels) > 3:
        axes.tick_params(axis="x", labelrotation=30, labelrotation_mode="xtick")
    if len(columns) == 3:
        axes.view_init(elev=16, azim=-76)
        axes.computed_zorder = False
        axes.set_box_aspect((5, 4.2, 3.8), zoom=1.09)
        axes.set_anchor("C")
        for axis in (axes.xaxis, axes.yaxis, axes.zaxis):
            axis.set_pane_color("#fafbfc")
    if len(columns) == 1:
        axes.set_ylabel("Cluster")
        axes.yaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.yaxis.set_major_formatter(lambda value, _: palette.name(round(value)))


def _name_axis(axis: Axis, column: Column) -> None:
    axis.set_label_text(label(column.name, 40))
    steps = min(len(column.levels) + 1, _MOST_LEVELS) if column.levels else 6
    axis.set_major_locator(MaxNLocator(steps, steps=[1, 2, 5, 10], integer=bool(column.levels)))
    if column.type == "numeric":
        return

    def tick(value: float, _: float) -> str:
        # Ticks also fall in the margins, where there may be no such level or date.
        known = column.values.min() <= value <= column.values.max()
        is_level = not column.levels or value == round(value)
        return label(column.display(value), 19) if known and is_level else ""

    axis.set_major_formatter(tick)


def _mark(axes: Any, points: Floats, labels: Ints) -> None:
    area = float(np.clip(450 / np.sqrt(len(points)), 9, 55))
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


def _number(axes: Axes, points: Floats, labels: Ints) -> None:
    """Write each cluster's number on one of its own points, as a ring's middle is not in it."""
    spans = np.ptp(points, axis=0)
    scaled, covered = points / np.where(spans > 0, spans, 1), np.zeros(len(points), np.bool_)
    for cluster in palette.largest(labels):
        members = np.flatnonzero(labels == cluster)
        offsets = np.linalg.norm(scaled[members] - np.median(scaled[members], axis=0), axis=1)
        place = members[np.lexsort((offsets, covered[members]))[0]]
        covered |= np.linalg.norm(scaled - scaled[place], axis=1) < _NUMBER_ROOM
        x, y = points[place]
        badge = {"boxstyle": "circle,pad=0.25", "fc": "#ffffffe0", "ec": palette.color(cluster)}
        axes.text(x, y, str(cluster), ha="center", va="center", weight="bold", size=9, bbox=badge)
