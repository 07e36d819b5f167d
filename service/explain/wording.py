"""A cluster's traits as one plain sentence."""

from collections.abc import Sequence

from schemas.base import Cell
from schemas.profiles import Trait

_FEATURES_TOLD, _OTHERS_TOLD, _KEYWORDS_TOLD = 3, 1, 4
_LONGEST_TEXT = 60


def sentence(
    size: int, share: float, traits: Sequence[Trait], keywords: Sequence[str] | None = None
) -> str:
    """`keywords` are given, even if there are none, when the rows were measured as vectors."""
    features = [trait for trait in traits if trait.feature][:_FEATURES_TOLD]
    others = [trait for trait in traits if not trait.feature][:_OTHERS_TOLD]
    clauses = [_clause(trait) for trait in (*features, *others)]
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


def _clause(trait: Trait) -> str:
    name, value, overall = _name(trait.column), trait.value, trait.overall
    if trait.statistic == "share" and isinstance(value, float) and isinstance(overall, float):
        return f"{name} is {_text(trait.category)} in {percent(value)} against {percent(overall)}"
    if isinstance(value, str) or isinstance(overall, str) or value is None or overall is None:
        return f"{trait.statistic} {name} {_text(value)} against {_text(overall)}"
    level, (own, usual) = "high" if value > overall else "low", figures(value, overall)
    return f"{level} {name}, {trait.statistic} {own} against {usual}"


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


def figures(*cells: Cell) -> list[str]:
    """The numbers among them get as few digits as tell the least from the greatest."""
    numbers = [cell for cell in cells if isinstance(cell, int | float)] or [0]
    low, high, digits = min(numbers), max(numbers), 3
    while low < high and digits < 17 and _number(low, digits) == _number(high, digits):
        digits += 1
    return [
        _number(cell, digits)
        if isinstance(cell, int | float)
        else "–"
        if cell is None
        else _text(cell)
        for cell in cells
    ]
