"""`GET /v1/catalog`: what the service offers, in enough detail to build a form from."""

from typing import Any

from schemas.base import Schema
from schemas.limits import Limits
from schemas.metrics import Laws
from schemas.options import Format
from schemas.score_words import ScoreWords

FILE_TYPES = {
    "csv": "text/csv",
    "tsv": "text/tab-separated-values",
    "jsonl": "application/x-ndjson",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "xls": "application/vnd.ms-excel",
    "xlsb": "application/vnd.ms-excel.sheet.binary.macroenabled.12",
    "ods": "application/vnd.oasis.opendocument.spreadsheet",
    "arff": "text/x-arff",
    "zip": "application/zip",
    "parquet": "application/vnd.apache.parquet",
    "arrow": "application/vnd.apache.arrow.file",
    "npy": "application/x-npy",
    "npz": "application/x-npz",
    "mtx": "text/x-matrix-market",
    "svm": "text/x-svmlight",
}

MEDIA_TYPES: dict[Format, str] = {
    "json": "application/json",
    "csv": FILE_TYPES["csv"],
    "parquet": FILE_TYPES["parquet"],
    "xlsx": FILE_TYPES["xlsx"],
    "npy": FILE_TYPES["npy"],
    "svg": "image/svg+xml",
    "png": "image/png",
    "html": "text/html",
}


class Entry(Schema):
    name: str
    """The name to send."""
    description: str
    """What it does."""
    options: dict[str, dict[str, Any]]
    """The JSON schema of each option that it takes."""


class MetricEntry(Entry):
    formula: str
    """The distance between rows x and y, where δ = x − y."""
    laws: Laws
    """What algorithms may assume about it."""
    algorithms: list[str]
    """The algorithms that take it."""
    citation: str | None
    """Where it was published."""


class Refusal(Schema):
    metrics: list[str]
    """The metrics that are ruled out."""
    when: dict[str, str]
    """The option that rules them out; empty when the algorithm itself does."""
    reason: str
    """What the algorithm needs and these metrics lack."""


class AlgorithmEntry(Entry):
    metrics: list[str]
    """The metrics that it takes with its default options."""
    refusals: list[Refusal]
    """The pairs that the mathematics rules out."""
    citation: str | None
    """Where it was published."""


class OperationEntry(Entry):
    path: str
    """Where to POST."""
    tables: list[str]
    """The tables that it takes."""
    formats: list[Format]
    """The formats that it can answer in."""


class Catalog(Schema):
    version: str
    """The release of Nearkin."""
    metrics: list[MetricEntry]
    """Every value of `metric` but `auto`."""
    algorithms: list[AlgorithmEntry]
    """Every value of `algorithm` but `auto`."""
    operations: list[OperationEntry]
    """Each with its own options, without those of a single metric or algorithm."""
    scores: dict[str, ScoreWords]
    """Each score that rates a clustering or ranks a comparison, in words."""
    formats: dict[Format, str]
    """The media type of each response format."""
    files: dict[str, str]
    """The media type of each kind of table file that can be sent."""
    limits: Limits
    """How large a request to this server may be."""
