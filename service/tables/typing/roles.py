"""What each column is for: a feature, the target, the id, or nothing."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from schemas.base import Cell
from schemas.options import TableOptions
from schemas.tables import ColumnType, ReadOptions
from service.core.arrays import Ints
from service.core.context import Context
from service.core.errors import UnusableError
from service.core.phrases import listed, quoted
from service.tables.cells.spellings import label_key
from service.tables.cells.vectors import LONG_VECTOR, gaps_in
from service.tables.raw_table import RawTable
from service.tables.table import CATEGORIES, Classes, Column, Table
from service.tables.typing.categories import distinct_cells, match_levels
from service.tables.typing.columns import ColumnTyper
from service.tables.typing.role_detection import (
    DISTINCT_TEXT,
    Assignment,
    holds_notes,
    is_postcode_or_phone,
    looks_like_numbers,
    names_matrix_rows,
    role_by_content,
    role_by_name,
    vector_columns,
    why_unmeasurable,
)
from service.tables.typing.triangle import mirrored

_NAMED_ID: Assignment = ("id", "named by `id`")
_BESIDE_VECTOR: Assignment = ("ignored", "a vector column is the only feature")
_VECTOR: ColumnType = "vector"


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
    lengths = {} if matrix else vector_columns(raw)
    types = dict.fromkeys(lengths, _VECTOR) | types
    vectors = [at for at, kind in types.items() if kind == "vector" and at not in given]
    # Unless `columns` says otherwise, the longest vector is the only feature.
    only = max(vectors, key=lambda at: lengths.get(at, 0)) if vectors else None
    only = None if options.columns else only

    columns = []
    for at in range(len(raw.names)):
        kind, own_levels, assignment = types.get(at), levels.get(at, ()), given.get(at)
        if assignment is None and at not in wanted and kind != "vector":
            assignment = _role_before_typing(raw, at, matrix)
        if not matrix and kind is None and is_postcode_or_phone(raw, at):
            kind = "nominal"
        if assignment is not None:
            column = unused_column(typer, at, assignment, kind, own_levels)
            if column.role == "ignored" and role_by_name(raw, at):
                column = replace(column, describes=False)
        elif only not in (None, at):
            context.checkpoint()
            column = _beside_vector(typer, at, kind, own_levels)
        else:
            column = typer.column(at, kind, own_levels)
            if not matrix and (column.type != "numeric" or not typer.ready[at]):
                context.checkpoint()
                column = role_by_content(column, at in wanted)
        columns.append(column)

    if only is None:
        _warn_of_unused(raw, columns, given, context)
    else:
        _warn_of_passed_over(columns, columns[only], context)
    target = None if options.target is None else classes_of(raw, options.target, "target", options)
    table = typer.table(columns, target, _keep_one_id(columns, given))
    return mirrored(table) if matrix else table


def _role_before_typing(raw: RawTable, at: int, matrix: bool) -> Assignment | None:
    if matrix:
        names_rows = at == 0 and names_matrix_rows(raw)
        return ("id", "it names the rows of the matrix") if names_rows else None
    if at not in raw.unreadable and (assignment := role_by_name(raw, at)):
        return assignment
    return ("ignored", reason) if (reason := why_unmeasurable(raw, at)) else None


def _beside_vector(
    typer: ColumnTyper, at: int, kind: ColumnType | None, levels: Sequence[Cell]
) -> Column:
    """It is only profiled, unless its text names the rows."""
    column = unused_column(typer, at, _BESIDE_VECTOR, kind, levels)
    by_content = role_by_content(column, wanted=False) if kind is None else column
    return by_content if by_content.role == "id" else column


def _warn_of_passed_over(columns: list[Column], vector: Column, context: Context) -> None:
    """Another vector may be the one that was meant, and a short one may be no embedding."""
    is_short = isinstance(vector.vectors, np.ndarray) and vector.width < LONG_VECTOR
    passed = [column for column in columns if column.reason == _BESIDE_VECTOR[1]]
    if others := [c.name for c in passed if c.type == "vector" or (is_short and c.describes)]:
        context.warn(
            "unused_column",
            f"Only the vectors in {quoted(vector.name)} are measured, and not {listed(others)}. "
            "Name the features in `columns` to choose otherwise.",
        )


def _warn_of_unused(
    raw: RawTable, columns: list[Column], given: dict[int, Assignment], context: Context
) -> None:
    """Of the columns that a rule left out, name those that look like data."""
    notes = []
    for at, column in enumerate(columns):
        if column.role == "feature" or at in given:
            continue
        if column.reason == why_unmeasurable(raw, at):
            notes.append(f"{quoted(column.name)} ({column.reason})")
        elif len(column.levels) == 1 and np.isnan(column.values).mean() > 0.1:
            notes.append(f"{quoted(column.name)} (one value or blank: write tick boxes as 1/0)")
        elif looks_like_numbers(column) and not role_by_name(raw, at):
            cells = listed(column.levels[:: -(-len(column.levels) // 3)])
            notes.append(f"{quoted(column.name)} (cells such as {cells} aren't one kind of number)")
    if notes:
        more = f"; and {len(notes) - 5:,} more" if len(notes) > 5 else ""
        context.warn("unused_column", f"Left out: {'; '.join(notes[:5])}{more}.")


def classes_of(
    raw: RawTable, source: str | Sequence[Cell], option: str, options: ReadOptions
) -> Classes:
    """The classes in the column that `source` names, or in `source` itself."""
    if not isinstance(source, str) and len(source) != len(raw):
        raise UnusableError(
            f"`{option}` has {len(source):,} values, but the table has {len(raw):,} rows. "
            "Give one for each row."
        )
    typer = ColumnTyper.of(raw, options)
    if isinstance(source, str):
        return Classes.of(typer.labels(option, typer.distinct(raw.position(source, option))))
    return Classes.of(typer.labels(option, distinct_cells(list(source))))


def merge_classes(classes: Classes, known: list[Cell]) -> tuple[Ints, list[Cell]]:
    """The codes on one list: the `known` classes, however spelt, and then any others."""
    places = match_levels(classes.names, known).astype(np.int64)
    # Classes such as 1.1 and 1.10 may both match one known class, but only one of them is it.
    for at in np.flatnonzero((places >= 0) & (np.bincount(places + 1)[places + 1] > 1)):
        if label_key(classes.names[at]) != label_key(known[places[at]]):
            places[at] = -1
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
    """A column that is no feature. It can't stop a request: if typing fails, it is plain text."""
    name, (role, reason) = typer.raw.names[at], assignment
    if kind == "vector" or typer.raw.is_nested(at):
        gaps = np.where(gaps_in(typer.raw.cells[at]), np.nan, 0)
        kind = kind if kind == "vector" else "nominal"
        return Column(name, kind, gaps, (), role, reason, describes=False)
    try:
        column = None if role == "target" and not kind else typer.column(at, kind, levels)
    except UnusableError:
        column = None
    column = column or typer.labels(name, distinct_cells(typer.raw.cells[at]))
    repeats = column.type not in CATEGORIES or len(column.levels) <= len(column.values) / 2
    describes = role != "id" and repeats and not holds_notes(column)
    return replace(column, role=role, reason=reason, describes=describes)


def _given_roles(
    raw: RawTable, options: TableOptions, exclude: Sequence[str]
) -> dict[int, Assignment]:
    given: dict[int, Assignment] = {}
    if options.columns:
        chosen = {raw.position(name, "columns") for name in options.columns}
        for at in set(range(len(raw.names))) - chosen:
            given[at] = role_by_name(raw, at) or ("ignored", "not in `columns`")
    for name in options.ignore or ():
        given[raw.position(name, "ignore")] = ("ignored", "named by `ignore`")
    for name in exclude:
        given[raw.position(name)] = ("ignored", "used by another option")
    if options.id is not None:
        at = raw.position(options.id, "id")
        if at in raw.unreadable:
            raise UnusableError(f"{quoted(options.id)} can't be the `id`: {raw.unreadable[at]}.")
        given[at] = _NAMED_ID
    if isinstance(options.target, str):
        at = raw.position(options.target, "target")
        if given.get(at) == _NAMED_ID:
            raise UnusableError(f"{quoted(options.id)} can't be both `id` and `target`. Drop one.")
        given[at] = ("target", "named by `target`")
    return given


def _keep_one_id(columns: list[Column], given: dict[int, Assignment]) -> int | None:
    """Of several identifiers, the one asked for or else the first without repeats is the id."""
    candidates = [at for at, column in enumerate(columns) if column.role == "id"]
    if len(candidates) < 2:
        return next(iter(candidates), None)

    def rank(at: int) -> tuple[bool, bool, bool]:
        column = columns[at]
        repeats = len(np.unique(column.values)) < len(column.values)
        return given.get(at) != _NAMED_ID, repeats, column.reason == DISTINCT_TEXT

    chosen = min(candidates, key=rank)
    for at in candidates:
        if at != chosen:
            columns[at] = replace(columns[at], role="ignored")
    return chosen
