"""What every JSON result carries."""

from typing import Any

from schemas.base import CellArray, Schema
from schemas.tables import ColumnReport, Reading
from schemas.warnings import ResultWarning

PER_ROW = frozenset(
    (
        "ids",
        "labels",
        "details",
        "predictions",
        "probabilities",
        "indices",
        "distances",
        "neighbor_ids",
    )
)
"""The fields with a value for each row, which store=true leaves out."""


class Result(Schema):
    operation: str
    """Which operation answered. It tells the results of jobs apart."""
    used: dict[str, Any]
    """Every option as resolved. Sent back, they give the same result."""
    rows: int
    """The number of rows in `data`."""
    columns: list[ColumnReport]
    """How each column of `data` was typed and used."""
    ids: CellArray | None = None
    """The id column exactly as typed, for the rows that the answer is about."""
    reading: Reading | None = None
    """How `data` was read, when it came as a file."""
    warnings: list[ResultWarning]


class DatasetLink(Schema):
    id: str
    """Download it from `/v1/datasets/{id}/data`, or send it as `dataset`."""


class ModelLink(Schema):
    id: str
    """Use it in `/v1/models/{id}/predict`."""
