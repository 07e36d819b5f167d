"""The `profile` table, shaded by how far each cluster lies from the whole table."""

import numpy as np
from matplotlib.figure import Figure

from schemas.profiles import Profile, ProfileLine
from service.core.errors import UnusableError
from service.explain.wording import line_digits, percent, printed
from service.output.plots.canvas import INK, RULE, label, new_figure

_MOST_CLUSTERS = 12
_DARKEST_EFFECT = 2.0


def draw(profile: Profile | None) -> Figure:
    if profile is None or not profile.columns:
        raise UnusableError(
            "plot=profile needs at least one cluster, and columns that describe the rows. "
            "Choose another `plot`."
        )
    lines, count = profile.columns, len(profile.labels)
    shown = np.sort(np.argsort(np.negative(profile.sizes), kind="stable")[:_MOST_CLUSTERS])
    names = [label(profile.labels[at]) for at in shown]
    slanted = (max(map(len, names)) + 2) * (len(names) + 1) > 70
    figure = new_figure(
        "The clusters side by side",
        "Orange is above the whole table and purple below, the darker the farther.",
        "" if all(line.feature for line in lines) else "Columns marked * are not features.",
        f"The {len(shown)} largest of {count:,} clusters." if len(shown) < count else "",
        height=1 + 0.34 * len(lines) + slanted,
    )
    axes = figure.add_subplot(frame_on=False)
    effects = np.array([[*np.take(line.effects, shown), 0] for line in lines]) / _DARKEST_EFFECT
    axes.pcolormesh(effects, cmap="PuOr_r", vmin=-1.35, vmax=1.35, edgecolors="white", lw=1.5)
    axes.axvline(len(shown), color=RULE, lw=1.5)
    texts = [[label(text, 11) for text in cells(line, shown.tolist())] for line in lines]
    widest = max(len(text) for own in texts for text in own)
    size = min(9.5, 520 / (len(shown) + 1) / (max(widest, 6) + 1))
    for (row, column), effect in np.ndenumerate(effects):
        ink, text = "white" if abs(effect) > 0.8 else INK, texts[row][column]
        axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", size=size, color=ink)
    gap = " " if slanted else "\n"
    heads = [f"{name}{gap}({profile.sizes[at]:,})" for name, at in zip(names, shown, strict=True)]
    axes.set_xticks(np.arange(len(shown) + 1) + 0.5, [*heads, "All"], size=size)
    if slanted:
        axes.tick_params(axis="x", labelrotation=50, labelrotation_mode="xtick")
    axes.set_yticks(np.arange(len(lines)) + 0.5, list(map(_name, lines)))
    axes.set_xlabel("Cluster (rows)")
    axes.xaxis.set(label_position="top", ticks_position="top")
    axes.tick_params(length=0)
    axes.invert_yaxis()
    return figure


def cells(line: ProfileLine, clusters: list[int]) -> list[str]:
    """The figures of these clusters, and last that of the whole table."""
    values = [*(line.values[at] for at in clusters), line.overall]
    if line.statistic == "share":
        return [percent(value) if isinstance(value, float) else "–" for value in values]
    digits = line_digits(line)
    return [printed(value, digits) for value in values]


def _name(line: ProfileLine) -> str:
    measure = (
        f" = {label(line.category, 14)}" if line.statistic == "share" else f", {line.statistic}"
    )
    return f"{label(line.column, 20)}{measure}{'' if line.feature else ' *'}"
