"""An empty figure in the house style and a given width, users' text made safe, a figure's bytes."""

import re
import textwrap
import warnings
from dataclasses import dataclass
from io import BytesIO

import matplotlib
from matplotlib.figure import Figure

from schemas.base import Cell

INK, MUTED, RULE = "#1c2530", "#586473", "#d5dae1"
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
# In inches. Text keeps its size in points, so a narrower figure shows it larger.
_NARROWEST, _NARROW, _WIDEST = 3.5, 5.6, 7.6
_MARGIN, _TITLE_LINE, _LINE = 0.14, 0.22, 0.18
_PIXELS_PER_INCH = 92


def label(value: Cell, length: int = 22) -> str:
    """A cell or a name as one short line. The middle goes, as names often differ at the end."""
    text = _UNPRINTABLE.sub(" ", str(value).lower() if isinstance(value, bool) else str(value))
    tail = length // 3
    return text if len(text) <= length else f"{text[: length - tail - 1]}…{text[-tail:]}"


def text_width(characters: float, size: float) -> float:
    """Roughly, in inches, at this size in points."""
    return characters * size * 0.6 / 72


@dataclass(frozen=True)
class Canvas:
    width: float = _WIDEST
    """In inches."""

    @staticmethod
    def shown_at(pixels: int | None) -> "Canvas":
        inches = _WIDEST if pixels is None else pixels / _PIXELS_PER_INCH
        return Canvas(min(max(inches, _NARROWEST), _WIDEST))

    @property
    def narrow(self) -> bool:
        """Too narrow for a legend or a colour bar beside the axes."""
        return self.width < _NARROW

    def figure(self, title: str, *notes: str, height: float) -> Figure:
        """A heading and the notes that aren't empty, above `height` inches to draw in."""
        room, size = self.width - 2 * _MARGIN, 11 if self.narrow else 12.5
        heading = textwrap.wrap(title, int(room / text_width(1, 1.04 * size)))
        lines = textwrap.wrap(" ".join(filter(None, notes)), int(room / text_width(1, 8.1)))
        first_note = _MARGIN + _TITLE_LINE * len(heading) + 0.06
        total = first_note + _LINE * len(lines) + 0.04 + height
        figure, left = Figure((self.width, total)), _MARGIN / self.width
        box = (0, 0, 1, height / total)
        figure.set_layout_engine("constrained", w_pad=0.08, h_pad=0.08, rect=box)
        figure.text(
            left, 1 - _MARGIN / total, "\n".join(heading), size=size, weight="bold", va="top"
        )
        for number, line in enumerate(lines):
            top = 1 - (first_note + _LINE * number) / total
            figure.text(left, top, line, size=9, color=MUTED, va="top")
        return figure


def to_bytes(figure: Figure, format: str) -> bytes:
    file = BytesIO()
    # Without the date and the library's version, the same request gives the same bytes.
    unsigned = {"Date": None, "Creator": None} if format == "svg" else {"Software": None}
    figure.savefig(file, format=format, metadata=unsigned)
    return file.getvalue()
