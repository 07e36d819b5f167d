"""A scatter's axes when they are the table's own columns. Each function gives the rows' points."""

from collections.abc import Collection
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import MaxNLocator, ScalarFormatter

from service.core.arrays import Floats, Ints
from service.core.context import Context
from service.explain.wording import printed
from service.metrics.haversine import without_jump, wrapped
from service.output.plots import palette
from service.output.plots.canvas import DRAWABLE, Canvas, label
from service.tables.table import Column

_MOST_LEVELS, _MOST_POWERS = 16, 5
_JITTER = 0.22
# A logarithmic axis must span enough powers of ten to have two ticks.
_LOG_SPAN = 100


def is_axis(column: Column) -> bool:
    """False with a gap, as such a row would have no place."""
    if column.type == "vector":
        return False
    size = np.abs(column.values).max()
    return bool(size == 0 or 1 / DRAWABLE < size < DRAWABLE)


def on_map(canvas: Canvas, axes: Axes, latitude: Column, longitude: Column, rows: Ints) -> Floats:
    """North up, to scale at the middle latitude, and unbroken at the date line."""
    given, north = _linear(canvas, axes.xaxis, longitude), _linear(canvas, axes.yaxis, latitude)
    given, north = given[rows], north[rows]
    if (east := without_jump(given)) is not given:
        axes.xaxis.set_major_formatter(lambda value, _: f"{wrapped(value, given.max()):g}")
    middle = np.radians(np.clip((north.min() + north.max()) / 2, -80, 80))
    axes.set_aspect(1 / np.cos(middle), adjustable="datalim")
    return np.column_stack([east, north])


def on_columns(
    canvas: Canvas,
    axes: Any,
    columns: list[Column],
    transformed: Collection[str],
    rows: Ints,
    labels: Ints,
    context: Context,
) -> Floats:
    """A lone column is set against the cluster. Categories get a jitter, or rows would pile up."""
    lines = []
    for letter, column in zip("xyz", columns, strict=False):
        scale = _logarithmic if column.name in transformed and _spans_powers(column) else _linear
        lines.append((scale(canvas, getattr(axes, f"{letter}axis"), column), bool(column.levels)))
    if columns[0].type == "date" or len(columns[0].levels) > 3:
        axes.tick_params(axis="x", labelrotation=30, labelrotation_mode="xtick")
    if len(columns) == 1:
        lines.append((labels.astype(np.float64), True))
        axes.set_ylabel("Cluster")
        axes.yaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.yaxis.set_major_formatter(lambda value, _: palette.name(round(value)))
    if len(columns) == 3:
        _turn(canvas, axes)
    jitter = context.rng().uniform(-_JITTER, _JITTER, (len(rows), len(lines)))
    points = np.column_stack([values[rows] for values, _ in lines])
    return np.where([is_category for _, is_category in lines], points + jitter, points)


def _turn(canvas: Canvas, axes: Any) -> None:
    """Three dimensions, seen from where all three axes can be read."""
    axes.view_init(elev=16, azim=-76)
    axes.computed_zorder = False
    axes.set_box_aspect((5, 4.2, 3.8), zoom=0.94 if canvas.narrow else 1.09)
    axes.set_anchor("W" if canvas.narrow else "C")
    axes.tick_params(labelsize=8 if canvas.narrow else 9.5, pad=1)
    for axis in (axes.xaxis, axes.yaxis, axes.zaxis):
        axis.set_pane_color("#fafbfc")
    if isinstance(depth := axes.yaxis.get_major_locator(), MaxNLocator):
        depth.set_params(nbins=5)  # This axis is foreshortened.
    axes.zaxis.set_tick_params(pad=5)
    axes.zaxis.set_rotate_label(False)
    axes.set_zlabel(axes.get_zlabel(), labelpad=9, rotation=90)


def _linear(canvas: Canvas, axis: Axis, column: Column) -> Floats:
    axis.set_label_text(label(column.name, 26 if canvas.narrow else 40))
    levels, length = len(column.levels), 11 if canvas.narrow else 19
    steps = min(levels + 1, _MOST_LEVELS) if levels else 5 if canvas.narrow else 8
    axis.set_major_locator(MaxNLocator(steps, steps=[1, 2, 5, 10], integer=bool(levels)))

    def tick(value: float, _: float) -> str:
        # Ticks also fall in the margins, where there may be no such level or date.
        known = column.values.min() <= value <= column.values.max()
        is_level = not levels or value == round(value)
        return label(column.display(value), length) if known and is_level else ""

    # With an offset, 139.7 and 139.8 would read as 0.7 and 0.8.
    axis.set_major_formatter(ScalarFormatter(useOffset=False) if column.type == "numeric" else tick)
    return column.values


def _spans_powers(column: Column) -> bool:
    positive = column.values[column.values > 0]
    is_amount = column.type == "numeric" and column.values.min() >= 0 and len(positive) > 0
    return bool(is_amount and positive.max() >= _LOG_SPAN * positive.min())


def _logarithmic(canvas: Canvas, axis: Axis, column: Column) -> Floats:
    """On a linear axis, a heavy tail would squeeze most rows into a line. Zero keeps a place."""
    values = column.values
    least = values[values > 0].min()
    shift = least / 2 if values.min() == 0 else 0
    powers = np.arange(np.ceil(np.log10(least)), np.floor(np.log10(values.max())) + 1)
    ticks = [0.0] * bool(shift) + (10 ** powers[:: 1 + len(powers) // (_MOST_POWERS + 1)]).tolist()
    axis.set_label_text(f"{label(column.name, 20 if canvas.narrow else 34)} (log)")
    axis.set_ticks(np.log10(np.add(ticks, shift)), list(map(printed, ticks)))
    return np.log10(values + shift)
