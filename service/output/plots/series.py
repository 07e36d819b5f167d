"""Rows that are series, as lines: a panel for each cluster."""

import numpy as np
from matplotlib.figure import Figure

from schemas.metrics import DTW
from service.core.context import Context
from service.core.errors import UnusableError
from service.core.phrases import counted
from service.geometry.matrix import square_matrix
from service.output.plots import palette
from service.output.plots.canvas import DRAWABLE, INK, Canvas, label
from service.output.plots.sample import method_note
from service.tasks.fit import Fitted
from service.tasks.pictures import has_steps
from service.tasks.space import FeatureSpace

_MOST_PANELS, _LINES, _MOST_STEPS = 12, 30, 500
# Numbered columns pass for a series if neighbours are this strongly correlated.
_SMOOTH, _JUDGED_ROWS = 0.7, 1000


def is_series(space: FeatureSpace) -> bool:
    if not has_steps(space):
        return False
    if isinstance(space.metric.options, DTW):
        return True
    features = space.table.features
    rows = np.argsort(space.positions, kind="stable")[:: 1 + len(space.table) // _JUDGED_ROWS]
    values = np.array([column.values[rows] for column in features[:_MOST_STEPS]])
    values = values[:, ~np.isnan(values).any(axis=0)]
    with np.errstate(all="ignore"):
        return values.shape[1] > 2 and bool(np.median(np.corrcoef(values).diagonal(1)) >= _SMOOTH)


def draw(canvas: Canvas, fitted: Fitted, sizes: dict[int, int], context: Context) -> Figure:
    space, labels, features = fitted.space, fitted.labels, fitted.space.table.features
    numeric = all(column.type == "numeric" for column in features)
    if not numeric or len(features) < 2 or not space.metric.laws.coordinates:
        raise UnusableError("plot=series needs two features or more, all of them numeric.")
    steps = features[:: -(-len(features) // _MOST_STEPS)]
    clusters, counts = np.unique(labels, return_counts=True)
    shown = np.sort(np.argsort(-counts, kind="stable")[:_MOST_PANELS])
    across = 1 if len(shown) == 1 else 2 if canvas.narrow or len(shown) in (2, 4) else 3
    steps_named = max(2, int(canvas.width / across / 0.7))
    down = -(-len(shown) // across)
    figure = canvas.figure(
        "The rows as series",
        f"Up to {_LINES} rows of each cluster, with the most central of them in black.",
        f"The {len(shown)} largest of {len(clusters):,}." if len(shown) < len(clusters) else "",
        f"{len(steps)} of the {len(features):,} steps." if len(steps) < len(features) else "",
        method_note(fitted),
        height=max(0.42 * canvas.width, 0.4 + min(1.8, 0.36 * canvas.width) * down),
    )
    panels = figure.subplots(down, across, sharey=True, squeeze=False).ravel()
    # In canonical order, so that shuffling the table changes no picture.
    order = np.argsort(space.positions, kind="stable")
    for axes, at in zip(panels, shown, strict=False):
        cluster = int(clusters[at])
        rows = context.rng().permutation(order[labels[order] == cluster])[:_LINES]
        lines = np.array([column.values[rows] for column in steps]).clip(-DRAWABLE, DRAWABLE)
        sums = square_matrix(space.metric, space.rows.take(rows), context).sum(axis=1)
        axes.plot(lines, color=palette.color(cluster), lw=0.7, alpha=0.4)
        axes.plot(lines[:, sums.argmin()], color=INK, lw=1.5)
        axes.set_title(
            f"{palette.name(cluster)}  ({counted(sizes.get(cluster, 0), 'row')})", loc="left"
        )
        ticks = np.unique(np.linspace(0, len(steps) - 1, steps_named).round().astype(int))
        axes.set_xticks(ticks, [label(steps[tick].name, 10) for tick in ticks], size=8)
        axes.grid(axis="y")
    for axes in panels[len(shown) :]:
        axes.set_visible(False)
    return figure
