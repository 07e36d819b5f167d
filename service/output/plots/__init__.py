"""Pictures of an outcome as SVG or PNG.

Each kind of picture is a file that returns a matplotlib `Figure`; `figures` chooses among them.
Requests are drawn on several threads, so nothing here uses pyplot or changes a global setting
after import. A picture shows as many rows, clusters and classes as its `Canvas` has room for, and
says so when it leaves some out. Users' text reaches a figure only through `canvas.label`.
"""

from service.core.context import Context
from service.output.plots.canvas import Canvas, to_bytes
from service.output.plots.figures import draw
from service.tasks.plan import Outcome


def render(
    outcome: Outcome, plot: str | None, width: int | None, format: str, context: Context
) -> bytes:
    # The task has reported its progress, and a picture's warnings aren't about the answer.
    context = context.quiet().unmetered()
    return to_bytes(draw(Canvas.shown_at(width), outcome, plot, context), format)
