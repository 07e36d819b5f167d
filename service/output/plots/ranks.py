"""The critical-difference diagram of Demšar 2006: mean ranks on a line, with ties joined."""

from collections.abc import Sequence
from math import ceil

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from schemas.operations.compare import CompareResult, Standing
from schemas.operations.significance import Pair, Rank, SignificanceResult
from service.core.errors import UnusableError
from service.output.plots import palette
from service.output.plots.canvas import INK, MUTED, Canvas, label

_MOST_METHODS = 30
# Heights count lines of text, downwards from the axis.
_LINE_INCHES, _BAR_STEP, _ABOVE = 0.24, 0.45, 2.8


def draw(canvas: Canvas, result: SignificanceResult | CompareResult) -> Figure:
    difference, total = result.critical_difference, len(result.ranking)
    if result.friedman is None or difference is None:
        raise UnusableError(
            "plot=critical_difference needs two or more `datasets`, and two or more methods. "
            "Use plot=bars."
        )
    ranking: Sequence[Rank | Standing] = result.ranking[:_MOST_METHODS]
    ranks, names = [each.mean_rank for each in ranking], [each.name for each in ranking]
    # The better half is named on the left, if there is room on both sides.
    ties, left = tied_runs(names, result.pairs), 0 if canvas.narrow else ceil(len(names) / 2)
    lines = max(left, len(names) - left)
    first_line = 1.2 + _BAR_STEP * len(ties)
    figure = canvas.figure(
        "Mean ranks, best on the left",
        f"Friedman's test: p = {result.friedman.p_value:.2g}.",
        f"Methods joined by a bar can't be told apart at α = {result.used['alpha']:g}.",
        f"The best {len(names)} of {total}." if len(names) < total else "",
        height=0.3 + _LINE_INCHES * (_ABOVE + first_line + lines),
    )
    axes, last = figure.add_subplot(), max(total if total == len(names) else ceil(ranks[-1]), 2)
    axes.set(xlim=(1, last), ylim=(first_line + lines - 0.4, -_ABOVE), yticks=[])
    axes.spines[["left", "bottom"]].set_visible(False)
    axes.spines["top"].set(visible=True, position=("data", 0), color=INK)
    axes.xaxis.set_major_locator(MaxNLocator(4 if canvas.narrow else 10, integer=True))
    axes.xaxis.tick_top()
    axes.tick_params(color=INK)
    axes.plot([1, 1 + difference], [-1.8, -1.8], color=INK, lw=1.2, marker="|")
    off_scale = ", off the scale" if 1 + difference > last else ""
    axes.text(1, -2.2, f"Critical difference: {difference:.2f}{off_scale}", color=MUTED)
    margin, size = (last - 1) / 40, 8 if canvas.narrow else 9.5
    for at, (rank, name) in enumerate(zip(ranks, names, strict=True)):
        line = first_line + (at if at < left else len(names) - 1 - at)
        end, side = (1 - margin, "right") if at < left else (last + margin, "left")
        axes.plot([rank, rank, end], [0, line, line], color=MUTED, lw=0.8, clip_on=False)
        text = f"{label(name, 26)} ({rank:.2f})"
        axes.text(
            end + (margin if at >= left else -margin) / 2,
            line,
            text,
            ha=side,
            va="center",
            size=size,
        )
    for at, (start, stop) in enumerate(ties):
        ends, line = [ranks[start], ranks[stop]], 0.6 + _BAR_STEP * at
        axes.plot(ends, [line, line], "o-", color=palette.COLORS[0], lw=3.5, ms=3, clip_on=False)
    return figure


def tied_runs(names: Sequence[str], pairs: list[Pair]) -> list[tuple[int, int]]:
    """The first and last place of each longest run of methods in which no two differ."""
    differing = {frozenset((pair.better, pair.worse)) for pair in pairs if pair.significant}
    runs: list[tuple[int, int]] = []
    for start, name in enumerate(names):
        stop = max(at for at, other in enumerate(names) if {name, other} not in differing)
        if stop > max(start, runs[-1][1] if runs else 0):
            runs.append((start, stop))
    return runs
