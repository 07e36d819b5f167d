"""Which picture an outcome gets."""

from matplotlib.figure import Figure

from schemas.operations.classify import ClassifyResult
from schemas.operations.cluster import ClusterResult
from schemas.operations.compare import CompareResult
from schemas.operations.diagnose import DiagnoseResult
from schemas.operations.distances import DistancesResult
from schemas.operations.evaluate import EvaluateResult
from schemas.operations.significance import SignificanceResult
from service.core.context import Context
from service.core.errors import UnusableError
from service.output.plots import (
    bars,
    confusion,
    contours,
    dendrogram,
    heatmap,
    profile,
    ranks,
    scatter,
    series,
    silhouette,
)
from service.output.plots.canvas import Canvas
from service.output.plots.sample import cluster_sizes
from service.tasks.evaluate import Labelled
from service.tasks.fit import Fitted
from service.tasks.plan import Outcome
from service.tasks.space import FeatureSpace


def draw(canvas: Canvas, outcome: Outcome, plot: str | None, context: Context) -> Figure:
    """Raises UnusableError, with the fix, when this outcome can't give that picture."""
    result, subject = outcome.result, outcome.subject
    if plot == "profile" and isinstance(result, ClusterResult | EvaluateResult):
        return profile.draw(canvas, result.profile)
    if isinstance(subject, Fitted) and isinstance(result, ClusterResult):
        return _of_clusters(canvas, subject, cluster_sizes(result), plot, context)
    match result:
        case DistancesResult() if isinstance(subject, FeatureSpace):
            return heatmap.of_matrix(canvas, result, subject, context)
        case ClassifyResult():
            if result.confusion is None:
                raise UnusableError(
                    "The picture is a confusion matrix, which needs known classes. Add the "
                    "`target` column to `query`, or leave `query` out to cross-validate."
                )
            return confusion.draw(canvas, result.confusion, clusters=False)
        case EvaluateResult():
            return _of_evaluation(canvas, result, subject, plot, context)
        case CompareResult():
            return (
                ranks.draw(canvas, result)
                if plot == "critical_difference"
                else bars.draw(canvas, result)
            )
        case SignificanceResult():
            return ranks.draw(canvas, result)
        case DiagnoseResult():
            return contours.draw(canvas, result)
    raise TypeError(f"No picture shows a {type(result).__name__}")


def _of_clusters(
    canvas: Canvas, fitted: Fitted, sizes: dict[int, int], plot: str | None, context: Context
) -> Figure:
    match plot or ("series" if series.is_series(fitted.space) else "scatter"):
        case "series":
            return series.draw(canvas, fitted, sizes, context)
        case "dendrogram":
            return dendrogram.draw(canvas, fitted, sizes)
        case "silhouette":
            return silhouette.of_clusters(canvas, fitted, context)
        case "heatmap":
            return heatmap.of_clusters(canvas, fitted, context)
        case "confusion":
            return confusion.of_clusters(canvas, fitted, context)
    return scatter.draw(canvas, fitted, sizes, context)


def _of_evaluation(
    canvas: Canvas, result: EvaluateResult, subject: object, plot: str | None, context: Context
) -> Figure:
    if result.confusion is not None and plot != "silhouette":
        return confusion.draw(
            canvas, result.confusion, clusters=result.used["kind"] == "clustering"
        )
    if plot == "confusion":
        raise UnusableError(confusion.NO_TARGET)
    if not isinstance(subject, Labelled):
        raise UnusableError("plot=silhouette needs kind=clustering, and features in `data`.")
    return silhouette.draw(canvas, subject, context)
