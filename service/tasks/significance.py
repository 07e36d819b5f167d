"""Tests whether methods differ, from their scores on several datasets."""

import re
from dataclasses import replace

import numpy as np

from schemas.operations.significance import SignificanceOptions, SignificanceResult
from schemas.options import TableOptions
from service.core.context import Context
from service.core.cost import Cost
from service.core.errors import TooLargeError, UnusableError
from service.core.phrases import quoted
from service.scores.significance import analyse
from service.tables.cells.numbers import match_number
from service.tables.table import Table
from service.tables.typing.roles import build_table
from service.tasks.plan import Inputs, Outcome, Plan, common_fields

# The result lists every pair.
_MOST_METHODS = 200
_DATASET_NAME = re.compile(r"data ?set|fold|run|seed|split|trial|task|problem", re.IGNORECASE)
_SCORE = re.compile(r"[-+]?[0-9]*[.,][0-9]|[0-9]+$")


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
        return Outcome(SignificanceResult(**fields), answer=columns)

    cells = len(table) * len(names)
    return Plan(Cost(0.01 + 3e-7 * cells + 3e-4 * len(names) ** 2, 100 * cells), run)


def _score_table(inputs: Inputs, options: SignificanceOptions, context: Context) -> Table:
    """A table whose features are the methods."""
    shared = options.model_dump(include=set(TableOptions.model_fields))
    table = build_table(inputs.data, TableOptions(**shared), context)
    _refuse_spoilt_scores(table, options)
    columns = [
        replace(column, role="ignored", reason="it holds no scores")
        if column.role == "feature"
        and (
            column.type != "numeric"
            or (not options.columns and _DATASET_NAME.fullmatch(column.name))
        )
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
                f"Row {gaps.argmax() + 1:,} has no score in column "
                f"{quoted(column.name)}. Drop that row, or `ignore` the column."
            )
    return table


def _refuse_spoilt_scores(table: Table, options: SignificanceOptions) -> None:
    """A method with `timeout` or `0.9 ± 0.1` among its scores must not drop out unnoticed."""
    columns = [table.column(name) for name in options.columns or ()] or table.columns[1:]
    spared = [table.column(name) for name in (*(options.ignore or ()), options.id) if name]
    for column in columns:
        texts = [str(column.display(value)) for value in column.values] if column.levels else []
        words = [text for text in texts if not match_number(text)]
        if words and column not in spared and any(map(_SCORE.match, texts)):
            raise UnusableError(
                f"Row {texts.index(words[0]) + 1:,}, column {quoted(column.name)}: "
                f"{quoted(words[0])} is not a score. Make it a number, or `ignore` the column."
            )
