"""How people spell gaps, yes and no, and one category in several ways."""

import math
import re
import unicodedata
from collections.abc import Sequence

from schemas.base import Cell

GAPS = frozenset(
    {"", ".", "?", "-", "--", "–", "—", "na", "n/a", "n.a.", "<na>", "nan", "-nan", "nat", "null"}
    | {"(null)", "\\n", "missing", "(blank)", "#n/a", "#na", "#div/0!", "#value!", "#ref!"}
    | {"#name?", "#num!", "#null!", "#spill!", "#calc!", "#error!"}
)
"""In lower case."""

NUMERIC_GAPS = GAPS | {"none", "nil", "..", "...", ":"}
"""Among numbers and dates; in a column of words, `none` is an answer."""

_NO_YES: list[tuple[set[object], set[object]]] = [
    # T and N, or F and Y, are more likely two initials than two spellings.
    ({0, "no", "false", "n"}, {1, "yes", "true", "y"}),
    ({0, "no", "false", "f"}, {1, "yes", "true", "t"}),
    ({"off"}, {"on"}),
    ({"absent"}, {"present"}),
    ({"nein", "falsch"}, {"ja", "wahr"}),
    ({"non", "faux"}, {"oui", "vrai"}),
]
_MOST_SPELLINGS = 100
# A leading zero marks a code, and so do more digits than an integer column holds.
_PLAIN_NUMBER = re.compile(r"[+-]?(0|[1-9][0-9]{0,17})(\.[0-9]+)?(e[+-]?[0-9]{1,2})?")

Key = str | int | float


def fold(text: str) -> str:
    """The text without differences of case, spacing or Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).replace("\0", "").casefold().split())


def key_of(cell: Cell) -> Key:
    """Equal for two cells that name the same category."""
    if isinstance(cell, str):
        text = fold(cell)
        if not (number := _PLAIN_NUMBER.fullmatch(text)):
            return text[:-1] if text.endswith(".") and text[-2:-1].isalpha() else text
        cell = float(text) if number[2] or number[3] else int(text)
    if cell is None or isinstance(cell, bool) or not math.isfinite(cell):
        return str(cell).lower()
    return whole(cell)


def label_key(cell: Cell) -> Key:
    """As `key_of`, but 1.10 is not 1.1: a fraction with spare zeros is a code, and stays text."""
    key = key_of(cell)
    is_code = isinstance(cell, str) and isinstance(key, float) and not key.is_integer()
    return text if is_code and (text := fold(str(cell))) != str(key) else key


def whole(number: float) -> int | float:
    """3.0 as 3, so that it is shown as it was meant."""
    return int(number) if abs(number) < 2**53 and number == int(number) else number


def truths(cells: Sequence[Cell]) -> list[bool] | None:
    """What each cell says, if every one is a spelling of yes or no."""
    if len(cells) <= _MOST_SPELLINGS:
        keys = list(map(key_of, cells))
        for no, yes in _NO_YES:
            if all(key in no or key in yes for key in keys):
                return [key in yes for key in keys]
    return None
