"""Each metric's lines of equal distance from the median row."""

from math import ceil

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from schemas.operations.diagnose import DiagnoseResult
from service.core.errors import UnusableError
from service.output.plots.canvas import DRAWABLE, INK, MUTED, Canvas, label


def draw(canvas: Canvas, result: DiagnoseResult) -> Figure:
    maps = [(each.metric, each.contour) for each in result.metrics if each.contour]
    if not maps:
        raise UnusableError("A contour map needs two numeric columns as `axes`. Use format=json.")
    first = maps[0][1]
    if not all(1 / DRAWABLE < np.ptp(values) < DRAWABLE for values in (first.x, first.y)):
        raise UnusableError("The `axes` have too extreme a range to draw. Use other units.")
    across = min(len(maps), 2 if canvas.narrow or len(maps) == 4 else 3)
    down = ceil(len(maps) / across)
    figure = canvas.figure(
        "Lines of equal distance",
        "From the median row (the cross), as two columns vary and the others stay put.",
        "Near is dark.",
        height=0.5 + down * min(4.4, 0.92 * canvas.width / across),
    )
    for at, (metric, contour) in enumerate(maps):
        axes, distances = figure.add_subplot(down, across, at + 1), contour.distances
        axes.set_title(metric, weight="bold", loc="left")
        axes.set(xlim=contour.x[[0, -1]], ylim=contour.y[[0, -1]], frame_on=False)
        axes.locator_params(nbins=4)
        axes.tick_params(labelleft=at % across == 0, labelbottom=at + across >= len(maps))
        if (spread := np.ptp(distances)) > 1e-9 * distances.max() and spread > 1 / DRAWABLE:
            levels = MaxNLocator(7).tick_values(distances.min(), distances.max())
            axes.contourf(contour.x, contour.y, distances, levels, cmap="Blues_r", alpha=0.55)
            lines = axes.contour(
                contour.x, contour.y, distances, levels, colors=INK, linewidths=0.4
            )
            # Under a metric that counts mismatches the lines coincide, and so would their labels.
            if len(np.unique(distances)) > len(levels):
                axes.clabel(lines, fmt="%g", fontsize=7)
        else:
            axes.text(0.5, 0.85, "The same everywhere", ha="center", transform=axes.transAxes)
        axes.plot(*contour.center, marker="P", color="white", mec=INK, ms=8, mew=0.6)
    figure.supxlabel(label(first.axes[0], 36), size=9.5, color=MUTED)
    figure.supylabel(label(first.axes[1], 30), size=9.5, color=MUTED)
    return figure
