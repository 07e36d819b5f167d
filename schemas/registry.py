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
from schemas.options import TABLE_FORMATS, Format, Options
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
        ("json", *TABLE_FORMATS, "npy", "svg", "png"),
    ),
    "neighbors": Operation(
        "Each row's nearest rows",
        NeighborsOptions,
        NeighborsResult,
        ("json", *TABLE_FORMATS, "npy"),
    ),
    "cluster": Operation(
        "Group the rows, and explain the groups",
        ClusterOptions,
        ClusterResult,
        ("json", *TABLE_FORMATS, "npy", "svg", "png", "html"),
    ),
    "classify": Operation(
        "Classify rows by their nearest neighbours",
        ClassifyOptions,
        ClassifyResult,
        ("json", *TABLE_FORMATS, "npy", "svg", "png"),
    ),
    "evaluate": Operation(
        "Score clusters or predictions",
        EvaluateOptions,
        EvaluateResult,
        ("json", *TABLE_FORMATS, "svg", "png"),
    ),
    "compare": Operation(
        "Find the metric and algorithm that fit best",
        CompareOptions,
        CompareResult,
        ("json", *TABLE_FORMATS, "svg", "png", "html"),
    ),
    "significance": Operation(
        "Test whether methods differ across datasets",
        SignificanceOptions,
        SignificanceResult,
        ("json", *TABLE_FORMATS, "svg", "png"),
    ),
    "diagnose": Operation(
        "Show how metrics behave on a table",
        DiagnoseOptions,
        DiagnoseResult,
        ("json", *TABLE_FORMATS, "svg", "png"),
    ),
    "predict": Operation(
        "Label new rows with a saved model",
        PredictOptions,
        PredictResult,
        ("json", *TABLE_FORMATS, "npy"),
    ),
}
