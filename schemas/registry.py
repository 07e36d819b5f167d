"""The operations by name, with what each takes, returns and can be rendered as."""

from dataclasses import dataclass

from schemas.operations.classify import ClassifyOptions, ClassifyResult
from schemas.operations.cluster import ClusterOptions, ClusterResult
from schemas.operations.compare import CompareOptions, CompareResult
from schemas.operations.diagnose import DiagnoseOptions, DiagnoseResult
from schemas.operations.distances import DistancesOptions, DistancesResult
from schemas.operations.evaluate import EvaluateOptions, EvaluateResult
from schemas.operations.neighbors import NeighborsOptions, NeighborsResult
from schemas.operations.predict import PredictOptions, PredictResult
from schemas.operations.significance import SignificanceOptions, SignificanceResult
from schemas.options import Format, Options
from schemas.results import Result


@dataclass(frozen=True)
class Operation:
    summary: str
    options: type[Options]
    result: type[Result]
    formats: tuple[Format, ...]


OPERATIONS = {
    "distances": Operation(
        "The distance between every two rows",
        DistancesOptions,
        DistancesResult,
        ("json", "csv", "npy", "svg", "png"),
    ),
    "neighbors": Operation(
        "Each row's nearest rows", NeighborsOptions, NeighborsResult, ("json", "csv", "npy")
    ),
    "cluster": Operation(
        "Group the rows, and explain the groups",
        ClusterOptions,
        ClusterResult,
        ("json", "csv", "npy", "svg", "png", "html"),
    ),
    "classify": Operation(
        "Classify rows by their nearest neighbours",
        ClassifyOptions,
        ClassifyResult,
        ("json", "csv", "npy", "svg", "png"),
    ),
    "evaluate": Operation(
        "Score clusters or predictions",
        EvaluateOptions,
        EvaluateResult,
        ("json", "csv", "svg", "png"),
    ),
    "compare": Operation(
        "Find the metric and algorithm that fit best",
        CompareOptions,
        CompareResult,
        ("json", "csv", "svg", "png", "html"),
    ),
    "significance": Operation(
        "Test whether methods differ across datasets",
        SignificanceOptions,
        SignificanceResult,
        ("json", "csv", "svg", "png"),
    ),
    "diagnose": Operation(
        "Show how metrics behave on a table",
        DiagnoseOptions,
        DiagnoseResult,
        ("json", "csv", "svg", "png"),
    ),
    "predict": Operation(
        "Label new rows with a saved model", PredictOptions, PredictResult, ("json", "csv", "npy")
    ),
}
