"""One self-contained HTML file about a clustering or a comparison. Its words are in templates/."""

import json
from base64 import b64encode
from contextlib import suppress
from functools import partial

from jinja2 import Environment, PackageLoader, StrictUndefined

from schemas.algorithms import ALGORITHMS
from schemas.metrics import METRICS
from schemas.operations.cluster import ClusterResult
from schemas.score_words import SCORE_WORDS
from service.core.context import Context
from service.core.errors import UnusableError
from service.core.phrases import counted
from service.explain.wording import percent
from service.output import numbers, plots
from service.output.plots import palette, profile
from service.output.plots.canvas import label
from service.output.plots.series import is_series
from service.output.report.unusual import unusual_rows
from service.tasks.fit import Fitted
from service.tasks.plan import Outcome


def render(outcome: Outcome, title: str | None, context: Context) -> bytes:
    result, fitted = outcome.result, outcome.subject
    values: dict[str, object] = {"result": result, "title": title}
    values["draw"] = partial(_picture, outcome, context)
    if isinstance(result, ClusterResult) and isinstance(fitted, Fitted):
        values["unusual"] = unusual_rows(fitted, result)
        values["sampled"] = fitted.space.table.population is not None
        values["series"] = is_series(fitted.space)
    kind = "cluster" if isinstance(result, ClusterResult) else "compare"
    return _TEMPLATES.get_template(f"{kind}.html").render(values).encode(errors="replace")


def _picture(outcome: Outcome, context: Context, plot: str, width: int | None = None) -> str | None:
    """As a data URL, or None if this outcome can't give that picture."""
    context.checkpoint()
    with suppress(UnusableError):
        svg = plots.render(outcome, plot, width, "svg", context)
        return f"data:image/svg+xml;base64,{b64encode(svg).decode()}"
    return None


_TEMPLATES = Environment(
    loader=PackageLoader("service.output.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals |= {"algorithms": ALGORITHMS, "metrics": METRICS, "score_words": SCORE_WORDS}
_TEMPLATES.filters |= {
    "as_typed": numbers.as_typed,
    "color": palette.color,
    "thousands": "{:,}".format,
    "counted": counted,
    "decimals": lambda values: numbers.decimals(list(values)),
    "json": lambda value: json.dumps(value, ensure_ascii=False),
    "largest": profile.largest,
    "percent": lambda share: "–" if share is None else percent(share),
    "profile_cells": numbers.profile_cells,
    "score": lambda value: "–" if value is None else f"{value:,.{3 * (abs(value) < 100)}f}",
    "shade": profile.shade,
    "text": partial(label, length=120),
    "trait_cells": numbers.trait_cells,
}
