"""Distances between rows as a heat map, ordered so that groups show as blocks."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.spatial.distance import squareform

from schemas.operations.distances import DistancesResult
from service.clustering.labellers import NOISE
from service.core.arrays import Floats, Ints
from service.core.context import Context
from service.geometry.matrix import square_matrix
from service.output.plots import palette
from service.output.plots.canvas import Canvas
from service.output.plots.sample import method_note, row_names, sample_note, sample_rows
from service.tasks.fit import Fitted
from service.tasks.space import FeatureSpace

_MOST_ROWS = 300
_NAMES_PER_INCH = 4


def of_clusters(canvas: Canvas, fitted: Fitted, context: Context) -> Figure:
    space, rows = fitted.space, sample_rows(fitted, _MOST_ROWS, context)
    matrix, labels = (
        square_matrix(space.metric, space.rows.take(rows), context),
        fitted.labels[rows],
    )
    order = _alike_together(matrix)
    order = order[np.lexsort((labels[order], labels[order] == NOISE))]
    figure = canvas.figure(
        "Distances, ordered by cluster",
        "Dark means alike, so good clusters are dark blocks on the diagonal.",
        sample_note(len(rows), space.table.rows_represented),
        method_note(fitted),
        height=_height(canvas),
    )
    axes = _shade(canvas, figure, matrix[np.ix_(order, order)], "distance")
    clusters, starts, sizes = np.unique(labels[order], return_index=True, return_counts=True)
    band = len(rows) / 45
    for cluster, start, size in zip(clusters.tolist(), starts, sizes, strict=True):
        span, color = [start - 0.5, start + size - 0.5], palette.color(cluster)
        axes.fill_betweenx(span, -0.5 - 1.4 * band, -0.5 - 0.4 * band, color=color, lw=0)
        axes.fill_between(span, -0.5 - 1.4 * band, -0.5 - 0.4 * band, color=color, lw=0)
    roomy = sizes >= len(rows) / (_NAMES_PER_INCH * canvas.width)
    ticks = (starts + sizes / 2 - 0.5)[roomy], [palette.name(each) for each in clusters[roomy]]
    axes.set_xticks(*ticks)
    axes.set_yticks(*ticks)
    ends = -0.5 - 1.4 * band, len(rows) - 0.5
    axes.set(xlim=ends, ylim=ends[::-1], ylabel="Cluster")
    return figure


def of_matrix(
    canvas: Canvas, result: DistancesResult, space: FeatureSpace, context: Context
) -> Figure:
    """The answer of /v1/distances itself, whatever its `query`, `form` and `output`."""
    matrix, kind = result.matrix, result.used["output"]
    total = len(matrix) if matrix.ndim == 2 else result.rows
    # With one seed, a table against itself has the same sample on both sides.
    rows, columns = (
        np.sort(context.rng().permutation(count)[:_MOST_ROWS]) for count in (total, result.rows)
    )
    columns = columns[
        _alike_together(square_matrix(space.metric, space.rows.take(columns), context))
    ]
    if matrix.ndim == 2:
        cells = matrix[np.ix_(rows, columns)]
    else:
        cells = np.full((len(rows), len(columns)), float(kind == "similarity"))
        low, high = np.minimum.outer(rows, columns), np.maximum.outer(rows, columns)
        cells[low < high] = matrix[(total * low - low * (low + 3) // 2 + high - 1)[low < high]]
    order = np.argsort((cells if kind == "distance" else -cells).argmin(axis=1), kind="stable")
    sampled = cells.size < total * result.rows
    figure = canvas.figure(
        f"{kind.capitalize()} under the {space.metric.options.metric} metric",
        f"{total:,} by {result.rows:,}, with rows that are alike side by side.",
        f"Drawn from a sample of {len(rows):,} by {len(columns):,}." if sampled else "",
        height=_height(canvas),
    )
    axes = _shade(canvas, figure, cells[order], kind)
    most, length = _NAMES_PER_INCH * canvas.width, 12 if canvas.narrow else 22
    if len(rows) <= most:
        axes.set_yticks(range(len(rows)), row_names(result.ids, rows[order], length), size=8)
    if len(columns) <= most:
        names = row_names(space.table.ids(), columns, length)
        axes.set_xticks(range(len(columns)), names, size=8, rotation=90)
    return figure


def _alike_together(distances: Floats) -> Ints:
    if len(distances) < 3:
        return np.arange(len(distances))
    pairs = squareform(distances / (distances.max() or 1), checks=False)
    return leaves_list(linkage(pairs, "average", optimal_ordering=True)).astype(np.int64)


def _height(canvas: Canvas) -> float:
    return min(5.6, canvas.width + 0.5)


def _shade(canvas: Canvas, figure: Figure, cells: Floats, kind: str) -> Axes:
    """Near is dark. A few outliers must not wash out the rest, so the scale stops short of them."""
    axes, largest = figure.add_subplot(), cells.max()
    usual, high = np.quantile(cells, [0.75, 0.99], method="higher").tolist()
    top = (min(high, 3 * usual) if kind == "distance" else 0) or high or largest or 1.0
    colors = "YlGnBu_r" if kind == "distance" else "YlGnBu"
    image = axes.imshow(cells, colors, vmin=0, vmax=top, interpolation="none", aspect="auto")
    extend = "max" if top < largest else "neither"
    side = "bottom" if canvas.narrow else "right"
    bar = figure.colorbar(image, label=kind.capitalize(), shrink=0.7, extend=extend, location=side)
    bar.ax.spines[:].set_linewidth(0.5)
    axes.set(xticks=[], yticks=[], box_aspect=1, frame_on=False)
    axes.xaxis.tick_top()
    axes.tick_params(length=0)
    return axes
