"""Numbers that are read side by side, with enough digits that those which differ read so."""

from collections.abc import Sequence
from itertools import pairwise

from schemas.base import Cell
from schemas.profiles import ProfileLine, Trait
from service.explain.wording import digits_apart, line_digits, percent, printed

_FEWEST_DECIMALS, _MOST_DECIMALS = 3, 6
# Digits beyond these are left by rounding, as in 0.30000000000000004.
_TRUE_DIGITS = 14


def figures(values: Sequence[Cell], digits: int = 3) -> list[str]:
    """With one number of significant digits, and at least `digits`."""
    numbers = {float(f"{v:.{_TRUE_DIGITS}g}") for v in values if isinstance(v, int | float)}
    digits = max([digits, *(digits_apart(*pair) for pair in pairwise(sorted(numbers)))])
    return [printed(value, digits) for value in values]


def as_typed(cell: Cell) -> str:
    """A cell of the user's own, which isn't rounded."""
    return printed(cell, _TRUE_DIGITS)


def decimals(values: Sequence[float]) -> list[str]:
    """Scores, with one number of decimals."""

    def written(places: int) -> list[str]:
        return [f"{value:,.{places}f}" for value in values]

    choices = map(written, range(_FEWEST_DECIMALS, _MOST_DECIMALS + 1))
    return max(choices, key=lambda texts: len(set(texts)))


def profile_cells(line: ProfileLine, clusters: Sequence[int]) -> list[str]:
    """The figures of these clusters, and last that of the whole table."""
    values = [*(line.values[at] for at in clusters), line.overall]
    return _shares(values) if line.statistic == "share" else figures(values, line_digits(line))


def trait_cells(trait: Trait) -> list[str]:
    return (_shares if trait.statistic == "share" else figures)([trait.value, trait.overall])


def _shares(values: Sequence[Cell]) -> list[str]:
    texts = (percent(value) if isinstance(value, float) else "–" for value in values)
    return [text.replace("under ", "<").replace("over ", ">") for text in texts]
