"""A comparison's ranking as bars."""

import numpy as np
from matplotlib.figure import Figure

from schemas.operations.compare import CompareResult
from service.core.phrases import counted
from service.output.numbers import decimals
from service.output.plots import palette
from service.output.plots.canvas import INK, Canvas

_MOST_BARS = 36


def draw(canvas: Canvas, result: CompareResult) -> Figure:
    ranking, score = result.ranking[:_MOST_BARS], result.used["score"]
    several = len(result.datasets) > 1
    figure = canvas.figure(
        f"Methods by {'mean rank' if several else score}, best first",
        "Blue bars can't be told from the first; hatched ones are worse beyond chance.",
        "Whiskers are one standard deviation over the",
        f"{counted(len(result.datasets), 'dataset')}." if several else "folds.",
        f"The best {len(ranking)} of {len(result.ranking)}." * (len(ranking) < len(result.ranking)),
        height=0.9 + 0.26 * len(ranking),
    )
    axes, places = figure.add_subplot(), np.arange(len(ranking))
    size = 8 if canvas.narrow else 9.5
    scores, spreads = np.array([(each.score, each.spread) for each in ranking]).T
    axes.barh(
        places,
        scores,
        height=0.7,
        xerr=spreads,
        color=[palette.COLORS[4] if each.within_noise else "#dfe3e8" for each in ranking],
        hatch=["" if each.within_noise else "////" for each in ranking],
        hatchcolor=palette.GREY,
        error_kw={"ecolor": INK, "elinewidth": 0.9, "capsize": 2, "capthick": 0.9},
    )
    axes.set_yticks(places, [each.name for each in ranking], color=INK, size=size)
    axes.set(xlabel=score, ylim=(len(ranking) - 0.4, -0.6))
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x")
    for place, text in enumerate(decimals(scores.tolist())):
        axes.text(1.01, place, text, va="center", size=size, transform=axes.get_yaxis_transform())
    return figure
