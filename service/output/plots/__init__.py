"""Pictures of an outcome as SVG or PNG, and the HTML report that gathers them.

Each kind of picture is a file that returns a matplotlib `Figure`; `figures` chooses among them.
Requests are drawn on several threads, so nothing here uses pyplot or changes a global setting
after import. A picture shows a bounded number of rows, clusters and classes, and says so when it
leaves some out. Users' text reaches a figure only through `canvas.label`.
"""

from schemas.options import Format, Options
from service.core.context import Context
from service.output.plots import report
from service.output.plots.canvas import to_bytes
from service.output.plots.figures import draw
from service.tasks.plan import Outcome


def render(outcome: Outcome, options: Options, format: Format, context: Context) -> bytes:
    # The task has reported its progress, and a picture's warnings aren't about the answer.
    context = context.quiet().unmetered()
    if format == "html":
        return report.write(outcome, getattr(options, "title", None), context)
    return to_bytes(draw(outcome, getattr(options, "plot", None), context), format)
