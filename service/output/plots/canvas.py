"""An empty figure in the house style, users' text made safe to draw, and a figure as bytes."""

import re
import textwrap
import warnings
from io import BytesIO

import matplotlib
from matplotlib.figure import Figure

from schemas.base import Cell

INK, MUTED, RULE = "#1c2530", "#586473", "#d5dae1"
WIDTH = 7.6
DRAWABLE = 1e100
"""Matplotlib's transforms overflow on values far above this, or far below its inverse."""

# Set once, on import: these are global, and several threads draw at a time.
matplotlib.rcdefaults()
matplotlib.rcParams.update(
    {
        "text.parse_math": False,
        "svg.fonttype": "none",
        "svg.hashsalt": "nearkin",
        "savefig.dpi": 150,
        "font.size": 9.5,
        "text.color": INK,
        "axes.labelcolor": MUTED,
        "axes.edgecolor": RULE,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.axisbelow": True,
        "axes.titlesize": 9.5,
        "grid.color": "#eceff3",
        "legend.frameon": False,
        "xtick.color": RULE,
        "ytick.color": RULE,
        "xtick.labelcolor": MUTED,
        "ytick.labelcolor": MUTED,
    }
)
# These warnings would put characters of users' tables in the log.
warnings.filterwarnings("ignore", r"Glyph \d+ .*missing from|Matplotlib currently does not support")

# Control characters, what XML forbids, and marks that reverse the text around them.
_UNPRINTABLE = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_MARGIN, _TITLE, _LINE = 0.16, 0.3, 0.18


def label(value: Cell, length: int = 22) -> str:
    """A cell or a name as one short line. The middle goes, as names often differ at the end."""
    text = _UNPRINTABLE.sub(" ", str(value).lower() if isinstance(value, bool) else str(value))
    tail = length // 3
    return text if len(text) <= length else f"{text[: length - tail - 1]}…{text[-tail:]}"


def new_figure(title: str, *notes: str, height: float = 4.8) -> Figure:
    """A heading and the notes that aren't empty, above `height` inches to draw in."""
    lines = textwrap.wrap(" ".join(filter(None, notes)), 108)
    total = height + _MARGIN + _TITLE + _LINE * len(lines)
    figure = Figure((WIDTH, total))
    figure.set_layout_engine("constrained", w_pad=0.1, h_pad=0.1, rect=(0, 0, 1, height / total))
    left, top = _MARGIN / WIDTH, 1 - _MARGIN / total
    figure.text(left, top, title, size=12.5, weight="bold", va="top")
    for number, line in enumerate(lines):
        below = (_TITLE + _LINE * number) / total
        figure.text(left, top - below, line, size=9, color=MUTED, va="top")
    return figure


def to_bytes(figure: Figure, format: str) -> bytes:
    file = BytesIO()
    # Without the date and the library's version, the same request gives the same bytes.
    unsigned = {"Date": None, "Creator": None} if format == "svg" else {"Software": None}
    figure.savefig(file, format=format, metadata=unsigned)
    return file.getvalue()
