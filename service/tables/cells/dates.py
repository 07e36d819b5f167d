"""Dates in text, as days since 1970."""

import re
from datetime import datetime, timedelta
from typing import Literal

import numpy as np
import polars as pl

from service.core.arrays import Floats

Order = Literal["dmy", "mdy"]

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_PART = rf"[0-9]{{1,4}}|(?:{'|'.join(_MONTHS)})[a-z]{{0,6}}"
# Both Python and polars run this pattern.
_WRITTEN = (
    r"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6},? )?"
    rf"(?P<a>{_PART})(?:st|nd|rd|th)?(?P<mark>[-/.]|\.? )(?P<b>{_PART})(?:st|nd|rd|th)?"
    r"(?:[-/.]|[.,]? )(?P<c>[0-9]{1,4})"
    r"(?:(?:T|,? +)(?P<hour>[0-9]{1,2}):(?P<minute>[0-5][0-9])"
    r"(?::(?P<second>[0-6][0-9](?:\.[0-9]+)?))?\s?(?P<half>[ap]m)? ?"
    r"(?:z|utc|gmt|(?P<east>[-+])(?P<zone_hour>[0-9]{2}):?(?P<zone_minute>[0-9]{2})?)?)?$"
)
WRITTEN = re.compile(_WRITTEN)
_MONTH = re.compile(
    r"(?P<year>(?:19|20)[0-9]{2})[-/](?:0[1-9]|1[0-2])"
    rf"|(?:{'|'.join(_MONTHS)})[a-z]{{0,6}}[- ][0-9]{{4}}",
    re.IGNORECASE,
)
_EPOCH = datetime(1970, 1, 1)


def first_day(text: str) -> str | None:
    """Of a month such as 2024-01 or Jan 2024."""
    month = _MONTH.fullmatch(text)
    return month and (f"{text}-01" if month["year"] else f"1 {text}")


def written_dates(texts: list[str], points_mean_dmy: bool) -> dict[Order, Floats]:
    """The day of each text under either order, or NaN where it is not a date."""
    cells = pl.Series("text", texts, pl.String).str.strip_chars().str.to_lowercase()
    parts = cells.str.extract_groups(_WRITTEN).struct.unnest()

    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Float64, strict=False)

    def month(name: str) -> pl.Expr:
        return pl.col(name).str.head(3).replace_strict(_MONTHS, range(1, 13), default=None)

    hour = pl.coalesce(number("hour") % 12 + 12 * (pl.col("half") == "pm"), number("hour"))
    zone = number("zone_hour") * 60 + number("zone_minute").fill_null(0)
    zone = pl.when(pl.col("east") == "-").then(-zone).otherwise(zone).fill_null(0)
    seconds = (hour * 60 + number("minute") - zone) * 60 + number("second").fill_null(0)
    fields = parts.select(
        *map(number, "abc"),
        *(pl.col(name).str.len_bytes().name.suffix("_size") for name in "abc"),
        *(month(name).name.suffix("_month") for name in "ab"),
        point=pl.col("mark").str.starts_with("."),
        slash=pl.col("mark") == "/",
        time=seconds.fill_null(0) / 86400,
    )
    a, b, c, a_size, b_size, c_size, a_month, b_month, point, slash, time = (
        fields.cast(pl.Float64).to_numpy().T
    )
    year_first = (a_size == 4) & np.isnan(a_month)
    named = ~np.isnan(a_month) | ~np.isnan(b_month)
    # 1.2.10 and 3-4-12 are more likely a version and a code than dates.
    short = (c_size == 2) & (named | (slash == 1) | ((a_size == 2) & (b_size == 2)))
    year = np.where(c_size == 4, c, np.where(short, c + np.where(c < 69, 2000, 1900), np.nan))
    second = np.fmax(b, b_month)
    fixed = np.where(year_first, _days(a, second, c), _days(year, a_month, b))
    day_first = _days(year, second, a)
    month_first = np.where(named | (points_mean_dmy & (point == 1)), day_first, _days(year, a, b))
    return {"dmy": np.fmax(fixed, day_first) + time, "mdy": np.fmax(fixed, month_first) + time}


def _days(year: Floats, month: Floats, day: Floats) -> Floats:
    valid = (year >= 1000) & (month >= 1) & (month <= 12) & (day >= 1)
    months = np.where(valid, (year - 1970) * 12 + month - 1, 0).astype(np.int64)
    start, end = (np.stack([months, months + 1]).astype("M8[M]").astype("M8[D]")).astype(np.int64)
    return np.where(valid & (day <= end - start), start + day - 1, np.nan)


def date_text(days: float) -> str | float:
    """ISO 8601, with the time only when there is one."""
    try:
        moment = _EPOCH + timedelta(seconds=round(days * 86400))
    except OverflowError:
        return days
    return moment.isoformat().removesuffix("T00:00:00")
