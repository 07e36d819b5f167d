"""Tests whether methods differ, from their scores on several datasets."""

from dataclasses import replace

import numpy as np

from schemas.operations.significance import SignificanceOptions, SignificanceResult
from schemas.options import TableOptions
from service.context import Context
from service.cost import Cost
from service.errors import TooLargeError, UnusableError
from service.scores.significance import analyse
from service.tables.roles import build_table
from service.tables.spellings import quoted
from service.tables.table import Table
from service.tables.write import csv_of
from service.tasks.plan import Inputs, Outcome, Plan, common_fields

# The result lists every pair.
_MOST_METHODS = 200


def plan(inputs: Inputs, options: SignificanceOptions, context: Context) -> Plan:
    table = _score_table(inputs, options, context)
    names = [column.name for column in table.features]
    sign = 1 if options.higher_is_better else -1

    def run() -> Outcome:
        scores = np.column_stack([column.values for column in table.features])
        analysis = analyse(sign * scores, names, options.alpha)
        ranking = [
            r.model_copy(update={"mean_score": sign * r.mean_score}) for r in analysis.ranking
        ]
        fields = vars(analysis) | {"ranking": ranking} | common_fields(table, options, context)
        columns = {name: [getattr(r, name) for r in ranking] for name in vars(ranking[0])}
        return Outcome(SignificanceResult(**fields), csv=lambda: csv_of(columns))

    cells = len(table) * len(names)
    return Plan(Cost(0.01 + 3e-7 * cells + 3e-4 * len(names) ** 2, 100 * cells), run)


def _score_table(inputs: Inputs, options: SignificanceOptions, context: Context) -> Table:
    """A table whose features are the methods."""
    shared = options.model_dump(include=set(TableOptions.model_fields))
    table = build_table(inputs.data, TableOptions(**shared), context)
    columns = [
        replace(column, role="ignored", reason="it holds no scores")
        if column.role == "feature" and column.type != "numeric"
        else column
        for column in table.columns
    ]
    table = replace(table, columns=columns)
    if (methods := len(table.features)) < 2 or len(table) < 2:
        raise UnusableError(
            "`data` needs a row for each of 2 or more datasets, and a numeric column for each of "
            f"2 or more methods. Its rows: {len(table):,}. Its numeric columns: {methods}."
        )
    if methods > _MOST_METHODS:
        raise TooLargeError(
            f"`data` has {methods:,} methods, and the limit is {_MOST_METHODS}. Methods are the "
            "columns and datasets the rows; pick some with `columns`."
        )
    for column in table.features:
        if (gaps := np.isnan(column.values)).any():
            raise UnusableError(
                f"Row {gaps.argmax()} (counted from 0) has no score in column "
                f"{quoted(column.name)}. Drop that row, or `ignore` the column."
            )
    return table
