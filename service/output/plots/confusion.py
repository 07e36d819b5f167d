"""Known classes against predicted classes or clusters."""

import numpy as np
from matplotlib.figure import Figure

from schemas.scores import Confusion
from service.core.arrays import Ints
from service.core.context import Context
from service.core.errors import UnusableError
from service.output.plots.canvas import INK, Canvas, label, text_width
from service.output.plots.sample import counts_note
from service.scores import external
from service.tasks.fit import Fitted

NO_TARGET = "plot=confusion needs a `target`: the column of known classes."

_MOST_SIDES, _SMALLEST_TEXT = 20, 7.5


def of_clusters(canvas: Canvas, fitted: Fitted, context: Context) -> Figure:
    if (target := fitted.space.table.target) is None:
        raise UnusableError(NO_TARGET)
    labels, names = fitted.space.by_row(fitted.clustering.labels), fitted.names
    counts = external.confusion(target.codes, target.names, labels, names, context)
    return draw(canvas, counts, counts_note(fitted.space.table), clusters=True)


def draw(canvas: Canvas, confusion: Confusion, note: str = "", *, clusters: bool) -> Figure:
    counts = np.asarray(confusion.matrix)
    if not counts.any():
        raise UnusableError("No row has a class in `target`, so there is no confusion matrix.")
    totals = counts.sum(axis=1)
    length = 12 if canvas.narrow else 22
    longest = max(len(label(name, length)) for name in confusion.classes)
    room, digits = canvas.width - 0.45 - text_width(longest, 8.5), len(f"{counts.max():,}") + 0.8
    most = min(_MOST_SIDES, int(room / text_width(max(digits, 2.8), _SMALLEST_TEXT)))
    rows, columns = (
        _largest(totals, most if not clusters else _MOST_SIDES),
        _largest(counts.sum(axis=0), most),
    )
    classes = [label(confusion.classes[row], length) for row in rows]
    answers = [confusion.labels[column] for column in columns]
    if not clusters and list(confusion.classes) == list(confusion.labels):
        # The same classes on both sides keep right answers on the diagonal.
        columns, answers = rows, list(classes)
    names = ["noise" if clusters and answer == -1 else label(answer, length) for answer in answers]
    cells = counts[np.ix_(rows, columns)]
    shares = cells / np.maximum(totals[rows, None], 1)
    slanted = text_width(max(map(len, names)) + 0.5, 8.5) * len(names) > room
    figure = canvas.figure(
        f"Known classes against {'clusters' if clusters else 'predictions'}",
        "Each cell counts rows, and is shaded by its share of the known class.",
        f"Only the largest {len(rows)} by {len(columns)}." if cells.size < counts.size else "",
        note,
        height=float(np.clip(1 + 0.06 * canvas.width * len(rows), 2.2, 5.6)) + slanted,
    )
    axes = figure.add_subplot(frame_on=False)
    axes.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1.1, edgecolors="white", lw=1.5)
    size = min(11, room / len(columns) / text_width(digits, 1), 170 / len(rows))
    for row, column in np.argwhere(cells).tolist():
        text, ink = f"{cells[row, column]:,}", "white" if shares[row, column] > 0.6 else INK
        axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", size=size, color=ink)
    slant = {"rotation": 50, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
    axes.set_xticks(np.arange(len(columns)) + 0.5, names, minor=False, size=8.5, **slant)
    axes.set_yticks(np.arange(len(rows)) + 0.5, classes, size=8.5)
    axes.set(xlabel="Cluster" if clusters else "Predicted class", ylabel="Known class")
    axes.tick_params(length=0)
    axes.invert_yaxis()
    return figure


def _largest(totals: Ints, most: int) -> Ints:
    return np.sort(np.argsort(-totals, kind="stable")[:most])
