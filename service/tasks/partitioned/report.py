"""What a result about a sample or a partition must say instead about the whole dataset."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from schemas.results import Result
from schemas.tables import ColumnReport
from schemas.warnings import WarningCode
from service.core.arrays import Ints
from service.core.errors import NearkinError

Reported = TypeVar("Reported", bound=Result)

ROW_WARNINGS: set[WarningCode] = {
    "imputed",
    "outlier",
    "empty_rows",
    "zero_rows",
    "unseen_category",
}
"""These count or name rows, so they come from the partitions and not from a sample."""

_NUMBER = r"\d+(?:,\d{3})*"
# The first choice passes over a user's own text, which messages quote.
_NAMED_ROWS = re.compile(rf"`[^`]*`|\b([Rr]ows? )({_NUMBER}(?:, {_NUMBER})*)")


def renumbered(message: str, places: range | Ints) -> str:
    """A message about the rows at these places in the dataset, with their numbers there."""

    def in_dataset(found: re.Match[str]) -> str:
        rows = [int(own.replace(",", "")) for own in found[2].split(", ")] if found[2] else []
        if not rows or max(rows) > len(places):
            return found[0]
        numbers = [places[row - 1] + 1 for row in rows]
        return found[1] + (", ".join(map(str, numbers)) if rows[1:] else f"{numbers[0]:,}")

    return _NAMED_ROWS.sub(in_dataset, message)


@contextmanager
def naming_rows(places: range | Ints) -> Iterator[None]:
    """An error that names one of these rows gives its number in the dataset."""
    try:
        yield
    except NearkinError as error:
        if (message := renumbered(str(error), places)) == str(error):
            raise
        raise type(error)(message) from None


def missing_cells(columns: list[ColumnReport]) -> dict[str, int]:
    return {column.name: column.missing for column in columns if column.missing}


def of_all_rows(result: Reported, rows: int, missing: Iterable[dict[str, int]]) -> Reported:
    """`missing` has each partition's `missing_cells`."""
    totals = Counter[str]()
    for own in missing:
        totals.update(own)
    columns = [own.model_copy(update={"missing": totals[own.name]}) for own in result.columns]
    return result.model_copy(update={"rows": rows, "columns": columns})
