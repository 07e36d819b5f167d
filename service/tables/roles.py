"""What each column is for: a feature, the target, the id, or nothing."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from schemas.base import Cell
from schemas.options import TableOptions
from schemas.tables import ColumnType, ReadOptions, Role
from service.context import Context
from service.errors import UnusableError
from service.tables.categories import words_of
from service.tables.columns import Typist
from service.tables.sheet import Sheet
from service.tables.spellings import quoted, truths
from service.tables.table import Classes, Column, Table, table_of

_ENOUGH_ROWS = 20
"""In a smaller table, nearly any text is mostly distinct."""

_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uuid|guid)|id[\W_].*|row[\W_]?names?|unnamed: 0|__index_level_0__|#"
    r"|(row|record|sample|case|serial|subject|patient|customer|account|order|invoice|phone)"
    r"[\W_]?(id|number|num|no\.?|nr\.?|#))|.*[a-z](Id|ID)"
)
_COUNTER_NAME = re.compile(r"index|idx|row|no\.?|nr\.?|obs|\.\.\.1", re.IGNORECASE)
_NOTES_NAME = re.compile(r"(.*[\W_])?(comments?|notes?|remarks?)", re.IGNORECASE)

Verdict = tuple[Role, str]


def build_table(
    sheet: Sheet,
    options: TableOptions,
    context: Context,
    *,
    matrix: bool = False,
    exclude: Sequence[str] = (),
) -> Table:
    """`matrix` says that the sheet holds distances; `exclude` names columns used otherwise."""
    typist = Typist.of(sheet, options)
    levels = {sheet.position(n, "levels"): own for n, own in (options.levels or {}).items()}
    types: dict[int, ColumnType] = dict.fromkeys(levels, "ordinal")
    types |= {sheet.position(n, "types"): kind for n, kind in (options.types or {}).items()}
    given = _given_roles(sheet, options, exclude)
    wanted = {*types, *(sheet.position(name, "columns") for name in options.columns or ())}
    wanted |= {sheet.position(name, "weights") for name in options.weights or ()}

    columns = []
    for at, name in enumerate(sheet.names):
        verdict = given.get(at)
        if verdict is None and at not in wanted and (at == 0 or not matrix):
            verdict = _by_name(sheet, at, matrix)
        if verdict is not None:
            column = unused_column(typist, at, verdict, types.get(at), levels.get(at, ()))
        else:
            column = typist.column(at, types.get(at), levels.get(at, ()))
            if column.type != "numeric" or not typist.ready[at]:
                context.checkpoint()
                if verdict := _by_content(column, at in wanted or matrix):
                    column = replace(column, name=name, role=verdict[0], reason=verdict[1])
        columns.append(column)

    target = (
        None if options.target is None else classes_of(sheet, options.target, "target", options)
    )
    return table_of(sheet, columns, target, _keep_one_id(columns, given))


def classes_of(
    sheet: Sheet,
    source: str | Sequence[Cell],
    option: str,
    options: ReadOptions,
    known: Sequence[Cell] = (),
) -> Classes:
    """The classes in the column that `source` names, or in `source` itself."""
    if not isinstance(source, str) and len(source) != len(sheet):
        raise UnusableError(
            f"`{option}` has {len(source):,} values, but the table has {len(sheet):,} rows. "
            "Give one for each row."
        )
    cells = sheet.cells[sheet.position(source, option)] if isinstance(source, str) else list(source)
    column = Typist.of(sheet, options).labels(option, words_of(cells), known)
    return Classes(np.nan_to_num(column.values, nan=-1).astype(np.int64), list(column.levels))


def unused_column(
    typist: Typist,
    at: int,
    verdict: Verdict,
    kind: ColumnType | None = None,
    levels: Sequence[Cell] = (),
) -> Column:
    """A column that is no feature. Its oddities harm nothing, so they make it plain text."""
    name, (role, reason) = typist.sheet.names[at], verdict
    try:
        column = None if role == "target" and not kind else typist.column(at, kind, levels)
    except UnusableError:
        column = None
    column = column or typist.labels(name, words_of(typist.sheet.cells[at]))
    return replace(column, role=role, reason=reason)


def _given_roles(sheet: Sheet, options: TableOptions, exclude: Sequence[str]) -> dict[int, Verdict]:
    given: dict[int, Verdict] = {}
    if options.columns:
        chosen = {sheet.position(name, "columns") for name in options.columns}
        for at in set(range(len(sheet.names))) - chosen:
            given[at] = _by_name(sheet, at, False) or ("ignored", "not in `columns`")
    for name in options.ignore or ():
        given[sheet.position(name, "ignore")] = ("ignored", "named by `ignore`")
    for name in exclude:
        given[sheet.position(name)] = ("ignored", "used by another option")
    if options.id is not None:
        given[sheet.position(options.id, "id")] = ("id", _NAMED_ID)
    if isinstance(options.target, str):
        at = sheet.position(options.target, "target")
        if given.get(at) == ("id", _NAMED_ID):
            raise UnusableError(f"{quoted(options.id)} can't be both `id` and `target`. Drop one.")
        given[at] = ("target", "named by `target`")
    return given


_NAMED_ID = "named by `id`"


def _by_name(sheet: Sheet, at: int, matrix: bool) -> Verdict | None:
    if matrix and (not sheet.plain[0] or len(sheet.names) == len(sheet) + 1) and sheet.headers:
        if not sheet.plain[0] or not sheet.headers[0].strip() or _ID_NAME.fullmatch(sheet.names[0]):
            return "id", "names the rows of the matrix"
    if sheet.headers is None:
        return ("id", "names the rows of the matrix") if matrix and not sheet.plain[0] else None
    name = sheet.headers[at].strip()
    if name and not (_ID_NAME.fullmatch(name) or (at == 0 and _COUNTER_NAME.fullmatch(name))):
        return None
    values = sheet.numbers[:, at]
    # Fractions are measurements, whatever their name: a pipe's ID is its inner diameter.
    if sheet.plain[at] and ((np.floor(values) < values).any() or np.isnan(values).all()):
        return None
    if not name:
        return ("id", "the first column has no name") if at == 0 else None
    if _ID_NAME.fullmatch(name):
        return (
            None
            if matrix and len(sheet.names) == len(sheet)
            else ("id", "its name marks an identifier")
        )
    counts = sheet.plain[at] and not matrix and len(sheet) > 2 and values[0] in (0, 1)
    return ("id", "it numbers the rows") if counts and (np.diff(values) == 1).all() else None


def _by_content(column: Column, wanted: bool) -> Verdict | None:
    present, rows = int((~np.isnan(column.values)).sum()), len(column.values)
    if not present:
        return "ignored", "it has no values"
    if wanted or rows < _ENOUGH_ROWS or not column.levels or truths(column.levels):
        return None
    distinct = len(column.levels)
    if distinct == 1:
        return "ignored", "it has only one value"
    words = sum(len(str(level).split()) for level in column.levels[:100]) / min(distinct, 100)
    if distinct > 2 and (_NOTES_NAME.fullmatch(column.name) or (present < rows / 2 and words >= 4)):
        return "ignored", "it holds free-text notes"
    if distinct == rows and words < 5:
        return "id", "text that differs in every row"
    if distinct > max(present, _ENOUGH_ROWS) / 2:
        return "ignored", f"mostly distinct text: {distinct:,} values in {present:,} rows"
    return None


def _keep_one_id(columns: list[Column], given: dict[int, Verdict]) -> int | None:
    """Of several identifiers, the one asked for or else the first without repeats is the id."""
    candidates = [at for at, column in enumerate(columns) if column.role == "id"]
    if len(candidates) < 2:
        return next(iter(candidates), None)

    def rank(at: int) -> tuple[bool, bool, bool]:
        column = columns[at]
        repeats = len(np.unique(column.values)) < len(column.values)
        return given.get(at) != ("id", _NAMED_ID), repeats, str(column.reason).startswith("text")

    chosen = min(candidates, key=rank)
    for at in candidates:
        if at != chosen:
            columns[at] = replace(columns[at], role="ignored")
    return chosen
