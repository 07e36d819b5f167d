"""Each row's silhouette, cluster by cluster."""

import numpy as np
from matplotlib.figure import Figure

from service.clustering.labellers import NOISE
from service.core.context import Context
from service.core.errors import UnusableError
from service.geometry.points import Points
from service.numerics.sampling import stratified_sample
from service.output.plots import palette
from service.output.plots.canvas import INK, Canvas, label
from service.output.plots.sample import counts_note, method_note, sample_note
from service.scores.internal import silhouettes
from service.tasks.evaluate import Labelled
from service.tasks.fit import Fitted

_MOST_ROWS = 3000
_MOST_CLUSTERS = 30


def of_clusters(canvas: Canvas, fitted: Fitted, context: Context) -> Figure:
    labelled = Labelled(fitted.space.points, fitted.clustering.labels, [*fitted.names])
    note = f"{counts_note(fitted.space.table)} {method_note(fitted)}".strip()
    return draw(canvas, labelled, context, note, fitted.names)


def draw(
    canvas: Canvas,
    labelled: Labelled,
    context: Context,
    note: str = "",
    numbers: list[int] | None = None,
) -> Figure:
    """`numbers` give the clusters the colours that they have in the other pictures."""
    points, labels, names = labelled.points, labelled.labels, labelled.names
    rows = np.repeat(np.arange(len(points)), points.weights.astype(np.int64))
    rows = rows[labels[rows] != NOISE]
    if len(names) < 2:
        raise UnusableError(
            f"plot=silhouette needs two clusters or more, and there are {len(names)}. "
            "Choose another `plot`."
        )
    chosen = rows[stratified_sample(labels[rows], _MOST_ROWS, context.rng(), every_stratum=True)]
    distinct, places, repeats = np.unique(chosen, return_inverse=True, return_counts=True)
    sample = Points(points.metric, points.rows.take(distinct), repeats.astype(np.float64))
    values, owners = silhouettes(sample, labels[distinct], context)[places], labels[chosen]
    sizes = np.bincount(owners)
    shown = np.sort(np.argsort(-sizes, kind="stable")[:_MOST_CLUSTERS])
    figure = canvas.figure(
        f"Silhouettes: {values.mean():.2f} on average",
        "A row near 1 sits well inside its cluster; one below 0 is closer to another.",
        "The dashed line is the average.",
        "Noise is left out." if labels.min() == NOISE else "",
        f"The {len(shown)} largest of {len(names):,} clusters." if len(shown) < len(names) else "",
        sample_note(len(chosen), len(rows)),
        note,
        height=min(4.8, canvas.width + 0.5),
    )
    axes, top, middles = figure.add_subplot(), 0.0, []
    gap = sizes[shown].sum() * min(0.03, 0.5 / len(shown))
    for cluster in shown.tolist():
        own = np.sort(values[owners == cluster])[::-1]
        edges, color = (
            top + np.arange(len(own) + 1),
            palette.color(numbers[cluster] if numbers else cluster),
        )
        axes.stairs(own, edges, orientation="horizontal", fill=True, color=color, lw=0)
        middles.append(top + len(own) / 2)
        top += len(own) + gap
    axes.axvline(values.mean(), color=INK, lw=1, ls="--")
    # A thin cluster's name would run into its neighbour's.
    ticks: dict[float, str] = {}
    for middle, cluster in zip(middles, shown, strict=True):
        if middle - max(ticks, default=-np.inf) >= top / _MOST_CLUSTERS:
            ticks[middle] = label(names[cluster], 12 if canvas.narrow else 22)
    axes.set_yticks(list(ticks), list(ticks.values()), size=9.5 if len(shown) < 10 else 8)
    axes.set(xlim=(min(0, values.min() - 0.02), 1), ylim=(top, -gap), ylabel="Cluster")
    axes.set_xlabel("Silhouette")
    axes.grid(axis="x")
    return figure
