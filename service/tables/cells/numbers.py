"""Numbers in text: plain ones in bulk, and those with marks, signs and units."""

import re
from collections.abc import Sequence
from typing import Literal

import numpy as np
import polars as pl

from service.core.arrays import Flags, Floats
from service.tables.cells.spellings import NUMERIC_GAPS

Mark = Literal[".", ","]

_CURRENCY = r"(?:[A-Z]{0,2}\$|[€£¥₹₩₽₺₪¢]|USD|EUR|GBP|CHF|JPY)"
# Both Python and polars run this pattern.
_WRITTEN = (
    rf"^(?P<open>\()?(?P<sign>[-+−–])? ?(?P<before>{_CURRENCY})? *(?P<inner>[-−(])?"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,'’]|\s[0-9]{3})*)(?P<exponent>[eE][-+]?[0-9]+)?"
    rf"(?:\s?(?P<after>%|{_CURRENCY})|(?P<unit>\s[^\s0-9()+-]{{1,12}}|[kcm]?[gm]|°[CF]?))?"
    r"(?P<close>[-)])?$"
)
WRITTEN = re.compile(_WRITTEN)
# A spreadsheet's accounting format writes zero as a dash beside the currency.
_NIL = rf"^(?:({_CURRENCY})\s*-|-\s*({_CURRENCY}))$"
_INFINITY = re.compile(r"[-+]?(inf|infinity|∞)", re.IGNORECASE)
_LONGEST = 400
_DIGITS = {
    mark: rf"^(?:[0-9]*|[1-9][0-9]{{0,2}}(?:[{group}'’\s][0-9]{{2,3}})*[{group}'’\s][0-9]{{3}})"
    rf"(?:[{mark}][0-9]*)?$"
    for mark, group in (".,", ",.")
}
_POINT, _COMMA = re.compile(_DIGITS["."]), re.compile(_DIGITS[","])


def match_number(text: str) -> re.Match[str] | None:
    """Whether trimmed text has the look of a number."""
    return WRITTEN.match(text) if len(text) <= _LONGEST else None


def is_infinity(text: str) -> bool:
    return bool(_INFINITY.fullmatch(text))


def plain_numbers(cells: pl.Series, mark: Mark) -> tuple[Floats, Flags]:
    """The value of each cell, and which cells are neither a plain number nor a gap."""
    if mark == ",":
        cells = cells.str.replace_many([".", ","], ["_", "."])
    values = cells.cast(pl.Float64, strict=False).to_numpy(writable=True)
    other = ~np.isfinite(values)
    if other.any():
        rest = cells.filter(other).str.strip_chars()
        gap = pl.first().str.to_lowercase().is_in(NUMERIC_GAPS).fill_null(True)
        again = rest.to_frame().select(gap=gap, value=pl.first().cast(pl.Float64, strict=False))
        values[other] = retried = again["value"].to_numpy()
        other[other] = np.isnan(retried) & ~again["gap"].to_numpy()
    return values, other


def marks_shown(texts: Sequence[str]) -> set[Mark]:
    """The decimal marks that some cell proves: 1,5 and 1.234,5 do, but 1,234 proves nothing."""

    def proves(mark: Mark, own: re.Pattern[str], other: re.Pattern[str]) -> bool:
        matches = (match_number(text.strip()) for text in texts if mark in text)
        return any(m and own.match(m["digits"]) and not other.match(m["digits"]) for m in matches)

    marks: set[Mark] = {"."} if proves(".", _POINT, _COMMA) else set()
    return marks | {","} if proves(",", _COMMA, _POINT) else marks


def written_numbers(texts: list[str], counts: Floats) -> dict[Mark, Floats]:
    """The value of each text under either decimal mark, or NaN where it is not a number.

    `counts` says how often each text occurs. Only the column's commonest unit or currency is
    accepted, as 5 kg and 500 g can't be compared by their digits.
    """
    cells = pl.Series("text", texts, pl.String).str.normalize("NFKC").str.strip_chars()
    parts = cells.str.replace(_NIL, "${1}0${2}").str.extract_groups(_WRITTEN).struct.unnest()
    bracket = pl.col("open").is_not_null() | pl.col("inner").eq_missing("(")
    minus = pl.any_horizontal(pl.col("sign", "inner", "close").is_in(["-", "−", "–"]))
    percent = pl.col("after").eq_missing("%")
    factor = pl.when(bracket | minus.fill_null(False)).then(-1.0).otherwise(1.0)

    def value(mark: Mark) -> pl.Expr:
        digits = pl.col("digits").str.replace_all(f"[^0-9{mark}]", "").str.replace(",", ".")
        exponent = pl.col("exponent").fill_null(pl.when(percent).then(pl.lit("e-2")))
        number = (digits + exponent.fill_null("")).cast(pl.Float64, strict=False)
        valid = pl.col("digits").str.contains(_DIGITS[mark])
        valid &= bracket == pl.col("close").eq_missing(")")
        valid &= ~(percent & pl.col("exponent").is_not_null())
        return pl.when(valid).then(number * factor).alias(mark)

    word = pl.col("unit").str.strip_chars().str.replace("(...)s$", "${1}")
    parsed = parts.select(
        value("."),
        value(","),
        unit=pl.coalesce("before", "after", word, pl.lit("")),
        count=pl.when(pl.col("digits").is_not_null()).then(pl.Series(counts)).otherwise(0),
        money=pl.coalesce("before", "after").is_not_null() & ~percent,
    )
    foreign = _foreign_units(parsed)
    marks: tuple[Mark, Mark] = (".", ",")
    return {mark: np.where(foreign, np.nan, parsed[mark].to_numpy()) for mark in marks}


def _foreign_units(parsed: pl.DataFrame) -> Flags:
    totals = parsed.group_by("unit").agg(pl.sum("count"), pl.first("money"))
    units = totals.sort("count", "unit", descending=[True, False]).rows()
    accepted = {units[0][0]}
    # Amounts are often typed both with and without their currency.
    if currencies := [unit for unit, _, money in units if money]:
        accepted = {"", currencies[0]} if accepted <= {"", currencies[0]} else accepted
    usual = pl.col("unit").is_in(accepted) | ((pl.col("unit") == "") & pl.col(".").eq_missing(0))
    return parsed.select(~usual).to_series().to_numpy()
