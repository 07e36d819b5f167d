"""Whether a column of text holds numbers or dates, and the one way to read them."""

from dataclasses import dataclass

import numpy as np

from schemas.tables import Reading
from service.core.arrays import Flags, Floats
from service.tables.cells import dates, numbers
from service.tables.cells.dates import Order
from service.tables.cells.numbers import Mark
from service.tables.cells.spellings import truths
from service.tables.table import Column
from service.tables.typing.categories import DistinctCells

LARGEST = 1e300
"""Beyond this, differences and sums of values overflow."""

_PROBES = 100
_ORDER_NOTES = {"dmy": "dates are read day first", "mdy": "dates are read month first"}


@dataclass(frozen=True, eq=False)
class Quantities:
    """`as_numbers` and `as_dates` return None for a column of words, unless `declared`."""

    name: str
    distinct: DistinctCells
    gaps: Flags
    """Which of the distinct cells are gaps."""
    declared: bool
    reading: Reading | None

    def as_numbers(self, decimal: Mark | None, gap_codes: list[float]) -> Column | None:
        distinct = self.distinct
        if not (self.declared or any(map(numbers.match_number, self._probes()))):
            return None
        read = numbers.written_numbers(distinct.texts, distinct.counts * ~self.gaps)
        # A number that came as a number has no marks to interpret.
        native = [at for at, cell in enumerate(distinct.cells) if type(cell) in (int, float)]
        for values in read.values():
            values[native] = [distinct.cells[at] for at in native]
        point, comma = read["."], read[","]
        for at in np.flatnonzero(np.isnan(point) & np.isnan(comma)):
            if numbers.is_infinity(distinct.texts[at]):
                point[at] = comma[at] = np.inf
        if not self._holds("number", np.fmax(point, comma)):
            return None
        only_comma, only_point = np.isnan(point), np.isnan(comma)
        mark = decimal or ("," if (only_comma & ~self.gaps).any() else ".")
        self._refuse(
            only_point if mark == "," else only_comma,
            f"is not a number with the decimal mark `{mark}`. Set `decimal` to the mark that the "
            "file uses, mend the cell, or make the column nominal in `types`.",
        )
        if not (decimal or ((only_comma | only_point) & ~self.gaps).any()):
            self._refuse(
                (point != comma) & np.array(["," in text for text in distinct.texts]),
                "has either a thousands mark (send decimal=.) or a decimal comma (decimal=,).",
            )
        values = np.where(self.gaps | np.isin(read[mark], gap_codes), np.nan, read[mark])
        self._refuse(
            np.abs(values) > LARGEST,
            "is infinite or too large to measure. Mend the cell, list it in `missing_values`, or "
            "leave the column out with `ignore`.",
        )
        return Column(self.name, "numeric", values[distinct.codes])

    def as_dates(self, order: Order | None) -> Column | None:
        texts = self.distinct.texts
        # Only a whole column of months, as 2011-12 beside 2012-13 is a season.
        if all(gap or dates.first_day(text) for text, gap in zip(texts, self.gaps, strict=True)):
            texts = [dates.first_day(text) or "" for text in texts]
        elif not (self.declared or any(map(dates.WRITTEN.match, self._probes()))):
            return None
        read = dates.written_dates(texts, points_mean_dmy=order is None)
        dmy, mdy = read["dmy"], read["mdy"]
        if not self._holds("date", np.fmax(dmy, mdy)):
            return None
        only_dmy, only_mdy = np.isnan(mdy) & ~self.gaps, np.isnan(dmy) & ~self.gaps
        order = order or ("dmy" if only_dmy.any() else "mdy" if only_mdy.any() else None)
        if order is None:
            self._refuse(
                dmy != mdy,
                "has either the day first (send date_order=dmy) or the month (date_order=mdy).",
            )
        self._refuse(
            only_mdy if order == "dmy" else only_dmy,
            f"is not a date in the order {order}. Mend the cell, or set `date_order`.",
        )
        days = np.where(self.gaps, np.nan, read[order or "dmy"])[self.distinct.codes]
        note = _ORDER_NOTES[order] if order and (dmy != mdy)[~self.gaps].any() else None
        return Column(self.name, "date", days, reason=note, date_order=order)

    def _probes(self) -> list[str]:
        """A sample of the cells, so that a column of words is not parsed in full."""
        common = np.argsort(-self.distinct.counts * ~self.gaps, kind="stable")
        spread = common[:: max(1, len(common) // _PROBES)]
        return [self.distinct.texts[at] for at in {*common[:_PROBES].tolist(), *spread.tolist()}]

    def _holds(self, kind: str, values: Floats) -> bool:
        """Whether the column is of this kind. With many misfits it is not; a few are refused."""
        distinct = self.distinct
        fits, strays = ~self.gaps & ~np.isnan(values), ~self.gaps & np.isnan(values)
        if not strays.any():
            return True
        share = distinct.counts[fits].sum() / distinct.counts[~self.gaps].sum()
        mostly = share >= 0.9 or (strays.sum() <= 3 and (share > 0.5 or fits.sum() >= 10))
        if not self.declared and (
            not mostly or truths([distinct.cells[at] for at in np.flatnonzero(~self.gaps)])
        ):
            return False
        rows = strays[distinct.codes]
        raise distinct.error(
            self.name,
            rows,
            f"is not a {kind} like the rest of the column. Mend the cell, list it in "
            "`missing_values`, make the column nominal in `types`, or leave it out with `ignore`."
            + self._layout_hint(rows),
        )

    def _layout_hint(self, strays: Flags) -> str:
        """Stray cells at the very top or bottom of a text file or worksheet may be no data."""
        if self.reading is None or self.reading.header is None:
            return ""
        if self.reading.header and 0 < (leading := int(strays.argmin())) == strays.sum():
            rows = (self.reading.header_rows or 1) + leading
            return f" If it is a unit or a question below the names, send header_rows={rows}."
        if not strays[:-1].any():
            footer = (self.reading.footer or 0) + 1
            return f" If that row is a note below the table, send footer={footer}."
        return ""

    def _refuse(self, cells: Flags, problem: str) -> None:
        if (cells := cells & ~self.gaps).any():
            raise self.distinct.error(self.name, cells[self.distinct.codes], problem)
