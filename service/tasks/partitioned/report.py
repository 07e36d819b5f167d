"""What a result about a sample must say instead about the whole dataset."""

from collections import Counter
from collections.abc import Iterable
from typing import TypeVar

from schemas.results import Result
from schemas.tables import ColumnReport
from schemas.warnings import WarningCode

Reported = TypeVar("Reported", bound=Result)

ROW_WARNINGS: set[WarningCode] = {
    "imputed",
    "outlier",
    "empty_rows",
    "zero_rows",
    "unseen_category",
}
"""These count or name rows, so they come from the partitions and not from a sample."""


def in_a_sample(_: str) -> str:
    return "In a sample of the dataset's rows, numbered here from 1: "


def missing_cells(columns: list[ColumnReport]) -> dict[str, int]:
    return {column.name: column.missing for column in columns if column.missing}


def of_all_rows(result: Reported, rows: int, missing: Iterable[dict[str, int]]) -> Reported:
    """`missing` has each partition's `missing_cells`."""
    totals = Counter[str]()
    for own in missing:
        totals.update(own)
    columns = [own.model_copy(update={"missing": totals[own.name]}) for own in result.columns]
    return result.model_copy(update={"rows": rows, "columns": columns})
