"""One self-contained HTML file about a clustering or a comparison. Its words are in templates/."""

import json
from base64 import b64encode
from contextlib import suppress
from math import floor, log10

from jinja2 import Environment, PackageLoader, StrictUndefined

from schemas.base import Cell
from schemas.operations.cluster import ClusterResult
from service.core.context import Context
from service.core.errors import UnusableError
from service.core.phrases import counted
from service.output.plots import palette
from service.output.plots.canvas import label, to_bytes
from service.output.plots.figures import draw
from service.output.plots.series import is_series
from service.tasks.fit import Fitted
from service.tasks.plan import Outcome

_PLOTS = {
    "cluster": ("scatter", "series", "profile", "silhouette", "heatmap", "dendrogram", "confusion"),
    "compare": ("bars", "critical_difference"),
}


def write(outcome: Outcome, title: str | None, context: Context) -> bytes:
    kind = "cluster" if isinstance(outcome.result, ClusterResult) else "compare"
    pictures, fitted = {}, outcome.subject
    for plot in _PLOTS[kind]:
        context.checkpoint()
        if plot == "series" and isinstance(fitted, Fitted) and not is_series(fitted.space):
            continue
        # The report has the pictures that this outcome can give.
        with suppress(UnusableError):
            svg = to_bytes(draw(outcome, plot, context), "svg")
            pictures[plot] = f"data:image/svg+xml;base64,{b64encode(svg).decode()}"
    template = _TEMPLATES.get_template(f"{kind}.html")
    return template.render(result=outcome.result, title=title, pictures=pictures).encode(
        errors="replace"
    )


def _cell(value: Cell) -> str:
    """A number to three figures or its whole part, and text on one line."""
    if value is None:
        return "–"
    if isinstance(value, int) and abs(value) >= 10_000:  # A year takes no comma.
        return f"{value:,}"
    if not isinstance(value, float):
        return label(value, 120)
    if not 1e-4 <= abs(value) < 1e15:
        return f"{value:.3g}"
    return f"{value:,.{max(0, 2 - floor(log10(abs(value))))}f}"


_TEMPLATES = Environment(
    loader=PackageLoader("service.output.plots"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {
    "cell": _cell,
    "color": palette.color,
    "counted": counted,
    "json": lambda value: json.dumps(value, ensure_ascii=False),
    "percent": lambda share: "–" if share is None else f"{share:.{int(0 < share < 0.01)}%}",
    "score": lambda value: "–" if value is None else f"{value:,.3f}",
}
