"""What each column is for: a feature, the target, the id, or nothing."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from schemas.base import Cell
from schemas.options import TableOptions
from schemas.tables import ColumnType, ReadOptions, Role
from service.core.arrays import Ints
from service.core.context import Context
from service.core.errors import UnusableError
from service.core.phrases import quoted
from service.tables.cells.spellings import truths
from service.tables.raw_table import RawTable
from service.tables.table import CATEGORIES, Classes, Column, Table
from service.tables.typing.categories import distinct_cells, match_levels
from service.tables.typing.columns import ColumnTyper

_ENOUGH_ROWS = 20
"""In a smaller table, nearly any text is mostly distinct."""

_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uuid|guid)|id[\W_].*|row[\W_]?names?|unnamed: 0(\.\d)?|__index_level_0__|#"
    r"|(row|record|sample|case|serial|subject|patient|customer|account|order|invoice|phone"
    r"|user|person|member|student|employee|passenger|product|item|client|cust|emp)"
    r"[\W_]?(id|number|num|no\.?|nr\.?|#))|.*[a-z](Id|ID)"
)
_COUNTER_NAME = re.compile(
    r"index|idx|row|obs|level_0|\.\.\.1|(s|sl|sr)?[\W_]*(no|nr)\.?|s/?n", re.IGNORECASE
)
_NOTES_NAME = re.compile(r"(.*[\W_])?(comments?|notes?|remarks?)", re.IGNORECASE)

_NAMED_ID = "named by `id`"
_DISTINCT_TEXT = "text that differs in every row"

Assignment = tuple[Role, str]


def build_table(
    raw: RawTable,
    options: TableOptions,
    context: Context,
    *,
    matrix: bool = False,
    exclude: Sequence[str] = (),
) -> Table:
    """`matrix` says that the raw table holds distances; `exclude` names columns used otherwise."""
    typer = ColumnTyper.of(raw, options)
    levels = {raw.position(n, "levels"): own for n, own in (options.levels or {}).items()}
    types: dict[int, ColumnType] = dict.fromkeys(levels, "ordinal")
    types |= {raw.position(n, "types"): kind for n, kind in (options.types or {}).items()}
    given = _given_roles(raw, options, exclude)
    wanted = {*types, *(raw.position(name, "columns") for name in options.columns or ())}
    wanted |= {raw.position(name, "weights") for name in options.weights or ()}

    columns = []
    for at in range(len(raw.names)):
        assignment = given.get(at)
        if assignment is None and at not in wanted:
            if not matrix:
                assignment = _by_name(raw, at)
            elif at == 0 and _names_matrix_rows(raw):
                assignment = "id", "it names the rows of the matrix"
        if assignment is not None:
            column = unused_column(typer, at, assignment, types.get(at), levels.get(at, ()))
            if column.role == "ignored" and _by_name(raw, at):
                column = replace(column, describes=False)
        else:
            column = typer.column(at, types.get(at), levels.get(at, ()))
            if column.type != "numeric" or not typer.ready[at]:
                context.checkpoint()
                column = column if matrix else _by_content(column, at in wanted)
        columns.append(column)

    target = None if options.target is None else classes_of(raw, options.target, "target", options)
    return typer.table(columns, target, _keep_one_id(columns, given))


def classes_of(
    raw: RawTable, source: str | Sequence[Cell], option: str, options: ReadOptions
) -> Classes:
    """The classes in the column that `source` names, or in `source` itself."""
    if not isinstance(source, str) and len(source) != len(raw):
        raise UnusableError(
            f"`{option}` has {len(source):,} values, but the table has {len(raw):,} rows. "
            "Give one for each row."
        )
    cells = raw.cells[raw.position(source, option)] if isinstance(source, str) else list(source)
    return Classes.of(ColumnTyper.of(raw, options).labels(option, distinct_cells(cells)))


def merge_classes(classes: Classes, known: list[Cell]) -> tuple[Ints, list[Cell]]:
    """The codes on one list: the `known` classes, however spelt, and then any others."""
    places = match_levels(classes.names, known).astype(np.int64)
    others = np.flatnonzero(places < 0)
    places[others] = len(known) + np.arange(len(others))
    return np.append(places, -1)[classes.codes], [*known, *(classes.names[at] for at in others)]


def unused_column(
    typer: ColumnTyper,
    at: int,
    assignment: Assignment,
    kind: ColumnType | None = None,
    levels: Sequence[Cell] = (),
) -> Column:
    """A column that is no feature. Its oddities harm nothing, so they make it plain text."""
    name, (role, reason) = typer.raw.names[at], assignment
    try:
        column = None if role == "target" and not kind else typer.column(at, kind, levels)
    except UnusableError:
        column = None
    column = column or typer.labels(name, distinct_cells(typer.raw.cells[at]))
    repeats = column.type not in CATEGORIES or len(column.levels) <= len(column.values) / 2
    describes = role != "id" and repeats and not _holds_notes(column)
    return replace(column, role=role, reason=reason, describes=describes)


def _given_roles(
    raw: RawTable, options: TableOptions, exclude: Sequence[str]
) -> dict[int, Assignment]:
    given: dict[int, Assignment] = {}
    if options.columns:
        chosen = {raw.position(name, "columns") for name in options.columns}
        for at in set(range(len(raw.names))) - chosen:
            given[at] = _by_name(raw, at) or ("ignored", "not in `columns`")
    for name in options.ignore or ():
        given[raw.position(name, "ignore")] = ("ignored", "named by `ignore`")
    for name in exclude:
        given[raw.position(name)] = ("ignored", "used by another option")
    if options.id is not None:
        given[raw.position(options.id, "id")] = ("id", _NAMED_ID)
    if isinstance(options.target, str):
        at = raw.position(options.target, "target")
        if given.get(at) == ("id", _NAMED_ID):
            raise UnusableError(f"{quoted(options.id)} can't be both `id` and `target`. Drop one.")
        given[at] = ("target", "named by `target`")
    return given


def _by_name(raw: RawTable, at: int) -> Assignment | None:
    if raw.headers is None:
        return None
    name, values = raw.headers[at].strip(), raw.numbers[:, at]
    # R calls an unnamed first column X, which beside a Y is more likely a coordinate.
    if _COUNTER_NAME.fullmatch(name) or (at == 0 and name == "X" and raw.find("Y") is None):
        counts = raw.plain[at] and len(raw) > 2 and values[0] in (0, 1)
        counts = counts and (values == values[0] + np.arange(len(values))).all()
        # The numbers of a filtered table have holes.
        if not counts and at == 0 and raw.plain[0] and name != "X" and len(raw) >= _ENOUGH_ROWS:
            counts = (values[1:] > values[:-1]).all() and (np.floor(values) == values).all()
        return ("id", "it numbers the rows") if counts else None
    if not (_ID_NAME.fullmatch(name) if name else at == 0):
        return None
    # Fractions are measurements, whatever their name: a pipe's ID is its inner diameter.
    if raw.plain[at] and ((np.floor(values) < values).any() or np.isnan(values).all()):
        return None
    return "id", "its name marks an identifier" if name else "the first column has no name"


def _names_matrix_rows(raw: RawTable) -> bool:
    return not raw.plain[0] or (len(raw.names) != len(raw) and bool(_by_name(raw, 0)))


def _by_content(column: Column, wanted: bool) -> Column:
    def unused(role: Role, reason: str) -> Column:
        return replace(column, role=role, reason=reason, describes=False)

    present, rows = int((~np.isnan(column.values)).sum()), len(column.values)
    if not present:
        return unused("ignored", "it has no values")
    if wanted or rows < _ENOUGH_ROWS or not column.levels or truths(column.levels):
        return column
    distinct = len(column.levels)
    if distinct == 1:
        return unused("ignored", "it has only one value")
    if _holds_notes(column):
        return unused("ignored", "it holds free-text notes")
    if distinct == rows and _words_in(column) < 5:
        return unused("id", _DISTINCT_TEXT)
    if distinct > max(present, _ENOUGH_ROWS) / 2:
        return unused("ignored", f"mostly distinct text: {distinct:,} values in {present:,} rows")
    return column


def _holds_notes(column: Column) -> bool:
    if len(column.levels) <= 2:
        return False
    sparse = np.isnan(column.values).mean() > 0.5
    return bool(_NOTES_NAME.fullmatch(column.name) or (sparse and _words_in(column) >= 4))


def _words_in(column: Column) -> float:
    return float(np.mean([len(str(level).split()) for level in column.levels[:100]]))


def _keep_one_id(columns: list[Column], given: dict[int, Assignment]) -> int | None:
    """Of several identifiers, the one asked for or else the first without repeats is the id."""
    candidates = [at for at, column in enumerate(columns) if column.role == "id"]
    if len(candidates) < 2:
        return next(iter(candidates), None)

    def rank(at: int) -> tuple[bool, bool, bool]:
        column = columns[at]
        repeats = len(np.unique(column.values)) < len(column.values)
        return given.get(at) != ("id", _NAMED_ID), repeats, column.reason == _DISTINCT_TEXT

    chosen = min(candidates, key=rank)
    for at in candidates:
        if at != chosen:
            columns[at] = replace(columns[at], role="ignored")
    return chosen
