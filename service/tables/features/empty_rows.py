"""Rows without a value in any feature, which belong to no cluster."""

from dataclasses import replace

import numpy as np

from service.core.arrays import Flags
from service.core.context import Context
from service.core.phrases import counted
from service.tables.table import Table

_NAMED_ROWS = 10


def skip_empty_rows(table: Table, context: Context) -> tuple[Table, Flags | None]:
    """The table, marked as skipping such rows, and which they are if any. Also warns of them."""
    empty = np.ones(len(table), np.bool_)
    for column in table.features:
        empty &= np.isnan(column.values)
        if not empty.any():
            return table, None
    rows = np.flatnonzero(empty)
    named = ", ".join(str(row + 1) for row in rows[:_NAMED_ROWS])
    more = f" and {len(rows) - _NAMED_ROWS:,} more" if len(rows) > _NAMED_ROWS else ""
    context.warn(
        "empty_rows",
        f"{counted(len(rows), 'row')} without a value in any feature got the label -1: "
        f"row{'s' * (len(rows) > 1)} {named}{more}.",
    )
    return replace(table, skips_empty_rows=True), empty
