"""Typing one column: numbers, dates or categories, whether detected or declared."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from schemas.base import Cell
from schemas.tables import ColumnType, ReadOptions
from service.arrays import Flags, Floats
from service.errors import UnusableError
from service.tables import dates, numbers
from service.tables.categories import (
    Words,
    categories_of,
    category_gaps,
    match_levels,
    recode,
    words_of,
)
from service.tables.dates import Order
from service.tables.numbers import Mark
from service.tables.sheet import Sheet, mark_of
from service.tables.spellings import NUMERIC_GAPS, key_of, listed, quoted, truths
from service.tables.table import Column

LARGEST = 1e300
"""Beyond this, differences and sums of values overflow."""

_INFINITY = re.compile(r"[-+]?(inf|infinity|∞)", re.IGNORECASE)
_PROBES = 100


@dataclass(frozen=True, eq=False)
class Typist:
    """Types the columns of one sheet."""

    sheet: Sheet
    decimal: Mark | None
    date_order: Order | None
    missing_values: frozenset[str]

    @staticmethod
    def of(sheet: Sheet, options: ReadOptions) -> "Typist":
        """What the request leaves open is taken from how the sheet was read, perhaps long ago."""
        read = sheet.reading or options
        spellings = options.missing_values or read.missing_values or ()
        return Typist(
            sheet,
            options.decimal or read.decimal,
            options.date_order or read.date_order,
            frozenset(spelling.strip().lower() for spelling in spellings),
        )

    @cached_property
    def ready(self) -> list[bool]:
        """The columns whose values are the sheet's numbers as they stand."""
        sheet = self.sheet
        is_text = sheet.reading is not None and sheet.reading.format in ("csv", "parquet", "arrow")
        if is_text and (self.decimal or ".") != mark_of(sheet.reading):
            return [False] * len(sheet.plain)
        with np.errstate(invalid="ignore"):
            low, high = np.fmin.reduce(sheet.numbers, axis=0), np.fmax.reduce(sheet.numbers, axis=0)
            ready = sheet.plain & (low >= -LARGEST) & (high <= LARGEST)
        if codes := [k for k in map(key_of, self.missing_values) if not isinstance(k, str)]:
            ready &= ~np.isin(sheet.numbers, codes).any(axis=0)
        return list(ready.tolist())

    def column(
        self, at: int, kind: ColumnType | None = None, levels: Sequence[Cell] = ()
    ) -> Column:
        """The column as `kind`, or as what its cells show. Raises if they are ambiguous."""
        name = self.sheet.names[at]
        if kind in (None, "numeric") and self.ready[at]:
            return Column(name, "numeric", self.sheet.numbers[:, at])
        words = words_of(self.sheet.cells[at])
        if kind in (None, "numeric", "date"):
            column = self._quantity(name, words, kind)
            return column or self._categories(name, words, None, ())
        return self._categories(name, words, kind, levels)

    def labels(self, name: str, words: Words, known: Sequence[Cell] = ()) -> Column:
        """The cells as plain categories, which never fails."""
        gaps = category_gaps(words, self.missing_values, known)
        values, levels = categories_of(words, gaps)
        return Column(name, "binary" if len(levels) == 2 else "nominal", values, levels)

    def _categories(
        self, name: str, words: Words, kind: ColumnType | None, levels: Sequence[Cell]
    ) -> Column:
        column = self.labels(name, words, levels)
        found, said = column.levels, truths(column.levels)
        if levels:
            if len(set(map(key_of, levels))) < len(levels):
                raise UnusableError(
                    f"The `levels` of {quoted(name)} repeat a value. List each once."
                )
            values = recode(column.values, match_levels(found, levels))
            if (values < 0).any():
                row = int((values < 0).argmax())
                raise UnusableError(
                    f"Row {row + 1:,}, column {quoted(name)}: {quoted(words.texts[words.codes[row]])} "
                    f"is not among its `levels` ({listed(levels)}). Add it, or mend the cell."
                )
            column = replace(column, values=values, levels=tuple(levels))
        elif said and len(said) == 1 and kind != "nominal" and (kind or len(str(found[0])) > 1):
            # Yes is code 1 even where no row says no.
            other: Cell = ("no" if said[0] else "yes") if isinstance(found[0], str) else not said[0]
            pair = (other, found[0]) if said[0] else (found[0], other)
            column = Column(name, "binary", column.values + said[0], pair)
        elif kind == "asymmetric" and found and not said:
            raise UnusableError(
                f"Column {quoted(name)} holds {listed(found)}, but an asymmetric column is yes/no "
                "or 0/1. Give its `levels` as [absent, present], or another type in `types`."
            )
        elif kind == "ordinal" and not said and any(isinstance(level, str) for level in found):
            raise UnusableError(
                f"Ordinal column {quoted(name)} needs `levels`: its values ({listed(found)}) from "
                "lowest to highest."
            )
        if kind in ("binary", "asymmetric") and len(column.levels) > 2:
            raise UnusableError(
                f"Column {quoted(name)} has {len(column.levels):,} values ({listed(column.levels)}), "
                f"but a column of type {kind} has two. Make it nominal in `types`."
            )
        return replace(column, type=kind) if kind else column

    def _quantity(self, name: str, words: Words, kind: ColumnType | None) -> Column | None:
        """Numbers or dates, unless the column is made of words."""
        gaps = words.among(NUMERIC_GAPS | self.missing_values)
        if gaps.all():
            is_words = kind is None and not category_gaps(words, self.missing_values).all()
            return (
                None
                if is_words
                else Column(name, kind or "numeric", np.full(len(words.codes), np.nan))
            )
        probes = _probes(words, gaps)
        if kind == "numeric" or (kind is None and any(map(numbers.WRITTEN.match, probes))):
            options = self._numbers(words, gaps)
            if kind or _mostly(words, gaps, np.fmax(*options.values())):
                values = self._settle_numbers(name, words, gaps, options)
                return Column(name, "numeric", values[words.codes])
        if kind == "date" or any(map(dates.WRITTEN.match, probes)):
            days = dates.written_dates(words.texts, points_mean_dmy=self.date_order is None)
            if kind or _mostly(words, gaps, np.fmax(*days.values())):
                return self._settle_dates(name, words, gaps, days)
        return None

    def _numbers(self, words: Words, gaps: Flags) -> dict[Mark, Floats]:
        options = numbers.written_numbers(words.texts, words.counts * ~gaps)
        codes = [k for k in map(key_of, self.missing_values) if not isinstance(k, str)]
        # A number that came as a number has no marks to interpret.
        native = [at for at, cell in enumerate(words.cells) if type(cell) in (int, float)]
        infinite = [at for at, text in enumerate(words.texts) if _INFINITY.fullmatch(text)]
        for values in options.values():
            values[native] = [words.cells[at] for at in native]
            values[infinite] = np.inf
            gaps |= np.isin(values, codes)
        return options

    def _settle_numbers(
        self, name: str, words: Words, gaps: Flags, options: dict[Mark, Floats]
    ) -> Floats:
        point, comma = (np.where(gaps, np.nan, values) for values in options.values())
        _refuse_strays(name, words, ~gaps & np.isnan(point) & np.isnan(comma), "number")
        fits: dict[Mark, Floats] = {".": point, ",": comma}
        proves_comma, proves_point = ~gaps & np.isnan(point), ~gaps & np.isnan(comma)
        mark = self.decimal or ("," if proves_comma.any() else ".")
        if (wrong := proves_point if mark == "," else proves_comma).any():
            raise _at_cell(
                name, words, wrong,
                f"is not a number with the decimal mark `{mark}`. Set `decimal` to the mark that "
                "the file uses, mend the cell, or make the column nominal in `types`.",
            )  # fmt: skip
        if not (self.decimal or proves_comma.any() or proves_point.any()):
            unclear = ~gaps & (point != comma) & np.array(["," in text for text in words.texts])
            if unclear.any():
                raise _at_cell(
                    name, words, unclear,
                    "has either a thousands mark (send decimal=.) or a decimal comma (decimal=,).",
                )  # fmt: skip
        if (huge := np.abs(fits[mark]) > LARGEST).any():
            raise _at_cell(
                name, words, huge,
                "is infinite or too large to measure. Mend the cell, list it in `missing_values`, "
                "or leave the column out with `ignore`.",
            )  # fmt: skip
        return fits[mark]

    def _settle_dates(
        self, name: str, words: Words, gaps: Flags, days: dict[Order, Floats]
    ) -> Column:
        dmy, mdy = days["dmy"], days["mdy"]
        _refuse_strays(name, words, ~gaps & np.isnan(dmy) & np.isnan(mdy), "date")
        proves_dmy, proves_mdy = ~gaps & np.isnan(mdy), ~gaps & np.isnan(dmy)
        order = self.date_order or (
            "dmy" if proves_dmy.any() else "mdy" if proves_mdy.any() else None
        )
        if order is None and (unclear := ~gaps & (dmy != mdy)).any():
            raise _at_cell(
                name, words, unclear,
                "has either the day first (send date_order=dmy) or the month (date_order=mdy).",
            )  # fmt: skip
        if (wrong := proves_mdy if order == "dmy" else proves_dmy).any():
            raise _at_cell(
                name, words, wrong,
                f"is not a date in the order {order}. Mend the cell, or set `date_order`.",
            )  # fmt: skip
        values = np.where(gaps, np.nan, days[order or "dmy"])
        return Column(name, "date", values[words.codes], date_order=order)


def _probes(words: Words, gaps: Flags) -> list[str]:
    """The commonest cells. If none looks like a number or a date, the column is words."""
    common = np.argsort(-words.counts * ~gaps, kind="stable")
    spread = common[:: max(1, len(common) // _PROBES)]
    return [words.texts[at] for at in {*common[:_PROBES].tolist(), *spread.tolist()}]


def _mostly(words: Words, gaps: Flags, values: Floats) -> bool:
    """Whether the cells that failed to parse are strays, and not a sign of codes or names."""
    parsed, failed = ~gaps & ~np.isnan(values), ~gaps & np.isnan(values)
    share = words.counts[parsed].sum() / max(words.counts[~gaps].sum(), 1)
    if truths([words.cells[at] for at in np.flatnonzero(~gaps)[:30]]) and failed.any():
        return False
    return bool(share >= 0.9 or (failed.sum() <= 3 and (share > 0.5 or parsed.sum() >= 10)))


def _refuse_strays(name: str, words: Words, strays: Flags, kind: str) -> None:
    if strays.any():
        row, _ = words.first(strays)
        edge = {
            1: " If this row holds units or names, remove it or set `skip`.",
            len(words.codes): " If this row is a note or a total, send footer=1.",
        }
        raise _at_cell(
            name, words, strays,
            f"is not a {kind} like the rest of the column. Mend the cell, list it in "
            "`missing_values`, make the column nominal in `types`, or leave it out with `ignore`."
            + edge.get(row, ""),
        )  # fmt: skip


def _at_cell(name: str, words: Words, chosen: Flags, problem: str) -> UnusableError:
    row, text = words.first(chosen)
    return UnusableError(f"Row {row:,}, column {quoted(name)}: {quoted(text)} {problem}")
