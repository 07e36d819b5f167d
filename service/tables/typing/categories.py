"""A column by its distinct cells, and those cells as categories."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from schemas.base import Cell
from service.core.arrays import Flags, Floats, Ints
from service.core.errors import UnusableError
from service.core.phrases import quoted
from service.tables.cells.spellings import GAPS, Key, key_of, label_key, truths
from service.tables.raw_table import Cells

_FEW_ROWS = 2000
_MANY_VALUES = 10_000


@dataclass(frozen=True, eq=False)
class DistinctCells:
    cells: list[Cell]
    """The distinct cells."""
    codes: Ints
    """For each row, its position in `cells`."""
    counts: Floats
    texts: list[str]
    """Each distinct cell as trimmed text."""

    def among(self, spellings: frozenset[str]) -> Flags:
        return np.array([text.lower() in spellings for text in self.texts], dtype=bool)

    def error(self, column: str, rows: Flags, problem: str) -> UnusableError:
        """An error about the first of these rows."""
        row = int(rows.argmax())
        cell = quoted(self.texts[self.codes[row]])
        return UnusableError(f"Row {row + 1:,}, column {quoted(column)}: {cell} {problem}")


def distinct_cells(cells: Cells) -> DistinctCells:
    if isinstance(cells, pl.Series) and len(cells) > _FEW_ROWS:
        ranks = cells.rank("dense").fill_null(0).to_numpy().astype(np.int64)
        codes = ranks - ranks.min()
        rows = np.empty(codes.max() + 1, dtype=np.int64)
        rows[codes] = np.arange(len(codes))
        distinct = cells[rows].to_list()
    else:
        values = cells if isinstance(cells, list) else cells.to_list()
        # True and 1 are equal in Python, so the type keeps them apart.
        seen: dict[tuple[bool, Cell], int] = {}
        codes = np.array([seen.setdefault((type(v) is bool, v), len(seen)) for v in values])
        distinct = [cell for _, cell in seen]
    texts = ["" if cell is None else str(cell).strip() for cell in distinct]
    return DistinctCells(distinct, codes, np.bincount(codes).astype(np.float64), texts)


def category_gaps(
    distinct: DistinctCells, more: frozenset[str], known: Sequence[Cell] = ()
) -> Flags:
    """Which distinct cells are gaps. `known` are categories already, whatever they look like."""
    gaps = distinct.among(GAPS)
    if gaps.any():
        others = [text for text, gap in zip(distinct.texts, gaps.tolist(), strict=True) if not gap]
        kept = {str(level).lower() for level in known} - {""}
        if "+" in others:
            kept.add("-")
        # Namibia, or North America.
        two_letters = all(len(text) == 2 and text.isalpha() for text in others)
        if two_letters and not known and any(text.isupper() for text in others):
            kept.add("na")
        gaps &= ~distinct.among(frozenset(kept))
    return gaps | distinct.among(more) if more else gaps


def categories_of(
    distinct: DistinctCells, gaps: Flags, by_value: bool = False
) -> tuple[Floats, tuple[Cell, ...]]:
    """Each row's code, and the sorted levels, each in its commonest spelling.

    With `by_value`, 1.1 and 1.10 are one level, as they are one rank.
    """
    present = np.flatnonzero(~gaps).tolist()
    # So many values are names or free text, where merging spellings is slow and gains nothing.
    exact = len(present) > max(_MANY_VALUES, len(distinct.codes) // 2)
    code_of = np.full(len(gaps), np.nan)
    if exact and all(isinstance(distinct.cells[at], str) for at in present):
        present.sort(key=distinct.texts.__getitem__)
        code_of[present] = np.arange(len(present))
        return code_of[distinct.codes], tuple(distinct.texts[at] for at in present)
    keys = [(key_of if by_value else label_key)(distinct.cells[at]) for at in present]
    numeric = not any(isinstance(key, str) for key in keys)
    said = None if numeric else truths(keys)
    groups: Sequence[Key] = said or keys
    shown: dict[Key, Cell] = {}
    counts = distinct.counts.tolist()
    for at, key, group in sorted(
        zip(present, keys, groups, strict=True),
        key=lambda spelling: (-counts[spelling[0]], distinct.texts[spelling[0]]),
    ):
        cell = distinct.cells[at]
        is_text = isinstance(cell, str) or (isinstance(key, str) and not isinstance(cell, bool))
        shown.setdefault(group, key if numeric else distinct.texts[at] if is_text else cell)
    order = sorted(shown, key=_sort_key)
    positions = {group: position for position, group in enumerate(order)}
    code_of[present] = [positions[group] for group in groups]
    return code_of[distinct.codes], tuple(shown[group] for group in order)


def _sort_key(key: Key) -> tuple[bool, Key, str]:
    """Numbers by value, however they are written, and then words."""
    value = key_of(key) if isinstance(key, str) and key[-1:].isdigit() else key
    return isinstance(value, str), value, str(key)


def match_levels(levels: Sequence[Cell], known: Sequence[Cell]) -> Floats:
    """The position of each level among the known ones, or -1. 1.50 is 1.5 unless both are known."""
    positions = {key_of(level): position for position, level in enumerate(known)}
    positions |= {label_key(level): position for position, level in enumerate(known)}
    said = truths(known) or []
    by_truth = {truth: at for at, truth in enumerate(said)} if len(set(said)) == len(said) else {}

    def position(level: Cell) -> int:
        for key in (label_key(level), key_of(level)):
            if key in positions:
                return positions[key]
        truth = truths([level])
        return by_truth.get(truth[0], -1) if truth else -1

    return np.array([position(level) for level in levels], dtype=np.float64)


def recode(codes: Floats, new_codes: Floats) -> Floats:
    """`new_codes[code]` for each code, with gaps kept."""
    return np.append(new_codes, np.nan)[np.nan_to_num(codes, nan=-1).astype(np.int64)]
