"""A cluster's traits as one plain sentence."""

from collections.abc import Mapping, Sequence

from schemas.base import Cell
from schemas.profiles import ProfileLine, Trait
from service.explain.columns import SMALLEST_EFFECT

_FEATURES_TOLD, _OTHERS_TOLD, _KEYWORDS_TOLD = 3, 1, 4
_LONGEST_TEXT = 60
_FEWEST_DIGITS, _MOST_DIGITS = 3, 17


def sentence(
    size: int,
    share: float,
    traits: Sequence[Trait],
    digits: Mapping[str, int],
    keywords: Sequence[str] | None = None,
) -> str:
    """`digits` are by column; see `line_digits`.

    `keywords` are given, even if there are none, when the rows were measured as vectors.
    """
    features = [trait for trait in traits if trait.feature][:_FEATURES_TOLD]
    others = [trait for trait in traits if not trait.feature][:_OTHERS_TOLD]
    clauses = [_clause(trait, digits[trait.column]) for trait in (*features, *others)]
    if others:
        clauses[len(features)] = f"not used in clustering, {clauses[len(features)]}"
    if clauses:
        clauses[0] += " overall"
    if keywords:
        clauses.insert(0, f"about {', '.join(map(_text, keywords[:_KEYWORDS_TOLD]))}")
    plain = "no column sets it apart" if keywords is None else "alike in their vectors"
    told = "; ".join(clauses) or plain
    return f"{size:,} row{'' if size == 1 else 's'} ({percent(share)}): {told}."


def percent(share: float) -> str:
    """Never rounds to none or to all."""
    if 0 < share < 0.005 or 0.995 <= share < 1:
        return "under 1%" if share < 0.5 else "over 99%"
    return f"{share:.0%}"


def joined(columns: Sequence[str]) -> str:
    *rest, last = map(_name, columns)
    return f"{', '.join(rest)} and {last}" if rest else last


def _name(column: str) -> str:
    return f"column {column}" if column.isdigit() else _text(column)


def _clause(trait: Trait, digits: int) -> str:
    name, value, overall = _name(trait.column), trait.value, trait.overall
    if trait.statistic == "share" and isinstance(value, float) and isinstance(overall, float):
        return f"{name} is {_text(trait.category)} in {percent(value)} against {percent(overall)}"
    told = f"{printed(value, digits)} against {printed(overall, digits)}"
    if isinstance(value, int | float) and isinstance(overall, int | float):
        level = "high" if value > overall else "low"
        # Across the date line, the place farther east has the lower longitude, and is neither.
        if (value > overall) == (trait.effect > 0):
            return f"{level} {name}, {trait.statistic} {told}"
    return f"{trait.statistic} {name} {told}"


def _number(value: float, digits: int) -> str:
    if not 10 ** (digits - 1) <= abs(value) < 1e15:
        return f"{value:.{digits}g}"
    # Four digits may be a year, which takes no comma.
    return f"{value:,.0f}" if abs(value) >= 10_000 else f"{value:.0f}"


def _text(cell: Cell) -> str:
    text = ("yes" if cell else "no") if isinstance(cell, bool) else str(cell)
    return shortened(text, _LONGEST_TEXT)


def shortened(text: str, longest: int) -> str:
    return text if len(text) <= longest else text[: longest - 1] + "…"


def printed(cell: Cell, digits: int = _FEWEST_DIGITS) -> str:
    if isinstance(cell, int | float):
        return _number(cell, digits)
    return "–" if cell is None else _text(cell)


def digits_apart(one: Cell, other: Cell) -> int:
    """The fewest significant digits with which the two read differently, if they differ."""
    every = range(_FEWEST_DIGITS, _MOST_DIGITS + 1)
    return next((n for n in every if printed(one, n) != printed(other, n)), _FEWEST_DIGITS)


def line_digits(line: ProfileLine) -> int:
    """One rounding for a column throughout a result, which shows every cluster that stands out."""
    pairs = zip(line.values, line.effects, strict=True)
    standing_out = (value for value, effect in pairs if abs(effect) >= SMALLEST_EFFECT)
    return max((digits_apart(own, line.overall) for own in standing_out), default=_FEWEST_DIGITS)
