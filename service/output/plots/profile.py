"""The `profile` table, shaded by how far each cluster lies from the whole table."""

import textwrap

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from schemas.profiles import Profile, ProfileLine
from service.core.errors import UnusableError
from service.output.numbers import profile_cells
from service.output.plots.canvas import INK, MUTED, Canvas, label, text_width

_MOST_CLUSTERS = 12
_TEXT_SIZE, _LINE_INCHES, _NAME_SHARE = 8, 0.54, 0.42
# The effect that gets the darkest shade, in standard deviations.
_DARKEST_EFFECT = 2.0


def draw(canvas: Canvas, profile: Profile | None) -> Figure:
    if profile is None or not profile.columns:
        raise UnusableError(
            "plot=profile needs at least one cluster, and columns that describe the rows. "
            "Choose another `plot`."
        )
    lines, count = profile.columns, len(profile.labels)
    shown, room = largest(profile, _MOST_CLUSTERS), canvas.width - 0.2
    sizes = [f"({profile.sizes[at]:,})" for at in shown]
    parts = [part for line in lines for text in _texts(line, shown) for part in text.split("\n")]
    widest = text_width(max(map(len, parts + sizes)) + 1, _TEXT_SIZE)
    shown = largest(profile, min(len(shown), max(1, int(room / widest) - 1)))
    figure = canvas.figure(
        "The clusters side by side",
        "Orange is above the whole table and purple below, the darker the farther.",
        "" if all(line.feature for line in lines) else "Columns marked * took no part.",
        f"The {len(shown)} largest of {count:,} clusters." if len(shown) < count else "",
        height=0.8 + _LINE_INCHES * len(lines),
    )
    axes, columns = figure.add_subplot(frame_on=False), np.arange(len(shown) + 1) + 0.5
    for row, line in enumerate(lines):
        top, middle = row + _NAME_SHARE, row + (1 + _NAME_SHARE) / 2
        name = axes.text(0.02, top - 0.07, _name(line, int(room / text_width(1, 8.5))), size=8.5)
        name.set_in_layout(False)
        fills, inks = zip(*map(shade, [*(line.effects[at] for at in shown), 0]), strict=True)
        axes.bar(columns, 1 - _NAME_SHARE, 1, top, color=fills, edgecolor="white", lw=1.5)
        for x, text, ink in zip(columns, _texts(line, shown), inks, strict=True):
            axes.text(
                x, middle, text, ha="center", va="center", size=_TEXT_SIZE, color=ink, linespacing=1
            )
    length = int(room / len(columns) / text_width(1, _TEXT_SIZE))
    heads = [f"{label(profile.labels[at], length)}\n({profile.sizes[at]:,})" for at in shown]
    axes.set_xticks(columns, [*heads, "All\n"], size=_TEXT_SIZE, color=INK)
    axes.set(xlim=(0, len(columns)), ylim=(len(lines), 0), yticks=[])
    axes.set_xlabel("Cluster (rows)", color=MUTED)
    axes.xaxis.set(label_position="top", ticks_position="top")
    axes.tick_params(length=0)
    return figure


def largest(profile: Profile, most: int) -> list[int]:
    """The places of the largest clusters, in the profile's order."""
    return sorted(np.argsort(np.negative(profile.sizes), kind="stable")[:most].tolist())


def shade(effect: float) -> tuple[str, str]:
    """A cell's colour, and that of its text."""
    depth = min(max(effect / _DARKEST_EFFECT, -1), 1)
    return to_hex(colormaps["PuOr_r"](0.5 + 0.33 * depth)), "white" if depth < -0.85 else INK


def _texts(line: ProfileLine, clusters: list[int]) -> list[str]:
    """Dates and words take two lines."""
    texts = profile_cells(line, clusters)
    if line.statistic == "share" or not isinstance(line.overall, str):
        return texts
    return [
        "\n".join(textwrap.wrap(label(text, 14), 7, max_lines=2, placeholder="…")) for text in texts
    ]


def _name(line: ProfileLine, length: int) -> str:
    share = line.statistic == "share"
    measure = f" = {label(line.category, length // 2)}" if share else f", {line.statistic}"
    return f"{label(line.column, length - len(measure) - 2)}{measure}{'' if line.feature else ' *'}"
