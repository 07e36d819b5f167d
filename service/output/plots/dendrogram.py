"""The top of the hierarchy, for algorithms that build one."""

import numpy as np
from matplotlib.figure import Figure

from service.clustering.labellers import NOISE
from service.core.arrays import Floats, Ints
from service.core.errors import UnusableError
from service.core.phrases import counted
from service.output.plots import palette
from service.output.plots.canvas import Canvas
from service.output.plots.sample import counts_note, method_note, row_names
from service.tasks.fit import Fitted

# A table of up to so many distinct rows is drawn whole, and a larger one as so many branches.
_MOST_NAMED, _BRANCHES = 80, 36


def draw(canvas: Canvas, fitted: Fitted, sizes: dict[int, int]) -> Figure:
    merges, space, labels = fitted.clustering.merges, fitted.space, fitted.labels
    count = len(space.points)
    if merges is None or count < 2:
        raise UnusableError(
            "plot=dendrogram needs at least two distinct rows. Use plot=scatter."
            if count < 2
            else f"algorithm={fitted.clustering.options.algorithm} builds no hierarchy. For "
            "plot=dendrogram use algorithm=agglomerative, genie or hdbscan; or use plot=heatmap."
        )
    hidden = count - _BRANCHES if count > _MOST_NAMED else 0
    branches = _branches(merges, hidden)[space.positions]
    heights, scale = merges[hidden:, 2], "Distance at which they merge"
    # Genie's last merges often share one height, which would draw them all on one line.
    if len(np.unique(heights)) < len(heights) / 3:
        heights, scale = np.arange(1.0, len(heights) + 1), "Order of merging"
    lines = np.column_stack([merges[hidden:, :2], heights]).tolist()
    top = dict(enumerate(lines, count + hidden))
    figure = canvas.figure(
        "How the clusters merge",
        f"The last {len(top)} of {len(merges):,} merges." if hidden else "",
        "+1 after a name is one more row with the same values."
        if count < len(labels) and not hidden
        else "",
        "Grey branches hold several clusters, or noise.",
        counts_note(space.table),
        method_note(fitted),
        height=max(2.8, 0.8 + 0.15 * len(top)) + palette.legend_height(canvas, sizes),
    )
    axes, ids = figure.add_subplot(), space.table.ids()
    names: list[str] = []

    def grow(node: int) -> tuple[float, float, set[int]]:
        """Draw below a node. Gives its height, its place among the leaves and its clusters."""
        if node not in top:
            rows = np.flatnonzero(branches == node)
            clusters = set(np.unique(labels[rows]).tolist())
            first = row_names(ids, rows[:1], 16 if canvas.narrow else 26)[0]
            copies = f" +{len(rows) - 1:,}" if len(rows) > 1 else ""
            names.append(first + copies if node < count else counted(len(rows), "row"))
            style = _sole(clusters)
            shape, color = palette.marker(style), palette.color(style)
            axes.plot(0, len(names) - 1, marker=shape, color=color, ms=5, clip_on=False, zorder=3)
            return 0, len(names) - 1, clusters
        *children, height = top[node]
        below = [grow(int(child)) for child in children]
        middle = (below[0][1] + below[1][1]) / 2
        for start, place, clusters in below:
            color = palette.color(_sole(clusters))
            axes.plot([start, height, height], [place, place, middle], color=color, lw=1.4)
        return height, middle, below[0][2] | below[1][2]

    grow(max(top))
    axes.set_yticks(range(len(names)), names, size=8)
    axes.set(xlabel=scale, ylim=(len(names) - 0.2, -0.8), xlim=(0, None))
    axes.tick_params(axis="y", length=0, pad=7)
    axes.spines["left"].set_visible(False)
    axes.locator_params(axis="x", nbins=round(canvas.width))
    axes.grid(axis="x")
    palette.add_legend(canvas, axes, sizes)
    return figure


def _sole(clusters: set[int]) -> int:
    """The one cluster of a branch, not counting its noise."""
    members = clusters - {NOISE}
    return members.pop() if len(members) == 1 else NOISE


def _branches(merges: Floats, steps: int) -> Ints:
    """The node that holds each distinct row after the first `steps` merges."""
    count = len(merges) + 1
    parents = np.arange(count + steps)
    parents[merges[:steps, :2].astype(np.int64)] = np.arange(count, count + steps)[:, None]
    for _ in range(steps.bit_length()):
        parents = parents[parents]
    return parents[:count]
