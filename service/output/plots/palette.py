"""How clusters are told apart: by colour, by marker and by number."""

from math import ceil
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from service.clustering.labellers import NOISE
from service.core.arrays import Ints
from service.output.plots.canvas import MUTED, Canvas

# Okabe and Ito's colours for colour-blind readers, with two of Paul Tol's in place of black and
# yellow. The page's results.css repeats them.
COLORS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#332288", "#882255")
MARKERS = ("o", "s", "^", "D", "v", "P", "X")
STYLES = len(COLORS) * len(MARKERS)
"""The two lengths share no factor, so this many clusters each get a pair of their own."""
GREY = "#a9b0b9"

_LEGEND_ENTRIES, _LEGEND_COLUMNS, _LEGEND_LINE = 14, 3, 0.2


def color(cluster: int) -> str:
    return GREY if cluster == NOISE else COLORS[cluster % len(COLORS)]


def marker(cluster: int) -> str:
    return "." if cluster == NOISE else MARKERS[cluster % len(MARKERS)]


def name(cluster: int) -> str:
    return "noise" if cluster == NOISE else str(cluster)


def largest(labels: Ints) -> list[int]:
    """The clusters by falling size. Under `align_to` their numbers have gaps and no such order."""
    sizes = np.bincount(labels[labels != NOISE])
    return [*np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)].tolist()]


def legend_height(canvas: Canvas, sizes: dict[int, int]) -> float:
    """The inches that the legend takes below the axes, where it has no room beside them."""
    lines = 1.6 + ceil(len(_entries(sizes)) / _LEGEND_COLUMNS)
    return _LEGEND_LINE * lines if canvas.narrow else 0


def add_legend(canvas: Canvas, axes: Axes, sizes: dict[int, int]) -> None:
    style: dict[str, Any] = {
        "handles": _entries(sizes),
        "title": "Cluster (rows)",
        "alignment": "left",
        "handletextpad": 0.2,
    }
    if canvas.narrow:
        tight: dict[str, Any] = {"columnspacing": 0.8, "handlelength": 1.2, "fontsize": 8.5}
        legend = axes.figure.legend(
            loc="outside lower center", ncols=_LEGEND_COLUMNS, **style, **tight
        )
    else:
        beside = (1.1 if axes.name == "3d" else 1.01, 1)
        legend = axes.legend(loc="upper left", bbox_to_anchor=beside, **style)
    legend.get_title().set_color(MUTED)


def _entries(sizes: dict[int, int]) -> list[Line2D]:
    """The largest clusters and the noise, each with its size."""

    def entry(cluster: int) -> Line2D:
        text = f"{name(cluster)}  ({sizes[cluster]:,})"
        return Line2D([], [], ls="", marker=marker(cluster), color=color(cluster), label=text)

    clusters = sorted((own for own in sizes if own != NOISE), key=lambda own: -sizes[own])
    entries = [entry(cluster) for cluster in sorted(clusters[:_LEGEND_ENTRIES])]
    if (more := len(clusters) - _LEGEND_ENTRIES) > 0:
        entries.append(Line2D([], [], ls="", label=f"{more:,} more"))
    if NOISE in sizes:
        entries.append(entry(NOISE))
    return entries
