"""What `scale=auto` needs to know about each numeric column, read off its sorted values.

Sorting first makes every statistic the same to the last bit in any row order.
"""

import math
from dataclasses import dataclass

import numpy as np

from service.core.arrays import Floats
from service.simd.jit import compiled

_BATCH_CELLS = 1 << 17
# With fewer values than this, none can be called wild and no tail heavy.
_FEWEST_VALUES = 10
# A column's bulk leaves out one value in this many at each end, and at least one.
_TRIMMED = 100
# In widths of the bulk: how far beyond it a value is wild, and where it is then put.
_WILD, _PULLED_IN = 3.0, 0.5
# A heavy tail has this much skew, and reaches this many times the knee of its logarithm.
_HEAVY_SKEW, _HEAVY_REACH = 1.5, 10.0
# In a shorter table, a measurement can take only two values by chance.
_FEWEST_FOR_CODES = 20


@dataclass(frozen=True)
class Survey:
    """An entry per column. All but `floor` and `ceiling` describe it with wild cells pulled in."""

    known: Floats
    """The share of its cells that have a value."""
    low: Floats
    high: Floats
    floor: Floats
    ceiling: Floats
    """With `floor`, the limits to which wild cells are pulled in."""
    wild: Floats
    """How many cells lie beyond those limits."""
    mean: Floats
    deviation: Floats
    step: Floats
    """Where one value fills half the column, the usual distance of the others from it; else 0."""
    distinct: Floats
    knee: Floats
    """The size below which `signed_log` stays nearly straight."""
    heavy: Floats
    """1 where a long tail, and not a few wild cells, makes up most of the spread."""

    @staticmethod
    def of(values: Floats) -> "Survey":
        size, parts = max(1, _BATCH_CELLS // len(values)), []
        for at in range(0, values.shape[1], size):
            columns = np.array(values[:, at : at + size].T, np.float64, order="C")
            columns.sort(axis=1)
            parts.append(_survey(columns))
        # Adding zero turns -0.0, which sorts anywhere among the zeros, into 0.0.
        return Survey(*np.concatenate(parts).T + 0.0)


def signed_log(values: Floats, knee: float) -> Floats:
    """sign(x) ln(1 + |x|/knee): a logarithm that takes zeros and negatives, in any unit."""
    return np.asarray(np.sign(values) * (np.log(np.abs(values) / 2 + knee / 2) - np.log(knee / 2)))


@compiled
def _survey(columns: Floats) -> Floats:
    """A row of `Survey`'s fields for each sorted column, which is overwritten."""
    found = np.zeros((len(columns), 12))
    for at, column in enumerate(columns):
        count = len(column)
        while count and np.isnan(column[count - 1]):
            count -= 1
        values = column[: max(count, 1)]
        if not count:
            values[0] = 0
        # Dividing by a power of two is exact, and keeps the squares and cubes in range.
        unit = math.ldexp(1.0, math.frexp(max(-values[0], values[-1]))[1] - 1)
        values /= unit
        middle = values[len(values) // 2]
        first, last = np.searchsorted(values, middle), np.searchsorted(values, middle, "right")
        others, distinct = len(values) - (last - first), 1
        for row in range(1, len(values)):
            distinct += values[row] != values[row - 1]
        knee, heavy, floor, ceiling = _knee(values), False, values[0], values[-1]
        if others >= _FEWEST_VALUES:
            trimmed = 1 + others // _TRIMMED + (others >= 4 * _FEWEST_VALUES)
            bulk = values[trimmed:-trimmed]
            heavy = distinct >= _FEWEST_VALUES and _is_heavy(bulk, knee)
            floor, ceiling = _limits(values, bulk[0], bulk[-1])
        wild, total, squares, step = 0, 0.0, 0.0, 0.0
        for row in range(len(values)):
            wild += values[row] < floor or values[row] > ceiling
            values[row] = min(max(values[row], floor), ceiling)
            total += values[row] - middle
        mean = middle + total / len(values)
        for value in values:
            squares += (value - mean) ** 2
        if others and (distinct == 2 or 2 * others <= len(values)):
            step = np.median(np.abs(np.concatenate((values[:first], values[last:])) - middle))
            step *= len(values) >= _FEWEST_FOR_CODES or step * unit == 1
        deviation = math.sqrt(squares / len(values))
        found[at, :5] = count / len(column), values[0] * unit, values[-1] * unit, floor, ceiling
        found[at, 3:5] *= unit
        found[at, 5:9] = float(wild), mean * unit, deviation * unit, step * unit
        found[at, 9:] = float(distinct), knee * unit, 1.0 * heavy
    return found


@compiled
def _limits(values: Floats, low: float, high: float) -> tuple[float, float]:
    """A little beyond the last values that are not wild, so a wild cell stays the most extreme."""
    width = high - low
    if not width:
        return values[0], values[-1]
    least = values[np.searchsorted(values, low - _WILD * width)]
    most = values[np.searchsorted(values, high + _WILD * width, "right") - 1]
    return least - _PULLED_IN * width, most + _PULLED_IN * width


@compiled
def _knee(values: Floats) -> float:
    """The lowest decile of the sizes, on the side of zero that has more values.

    Where both signs are common it is the upper quartile, or a gap would open at zero.
    """
    negative = np.searchsorted(values, 0.0)
    positive = len(values) - np.searchsorted(values, 0.0, "right")
    count = max(negative, positive)
    if not count:
        return 1.0
    place = count // 10 if 10 * min(negative, positive) < count else 3 * count // 4
    return float(values[place - positive] if positive >= negative else -values[count - 1 - place])


@compiled
def _is_heavy(bulk: Floats, knee: float) -> bool:
    """The logarithm must cure the skew. It doesn't where the skew is a far group's."""
    if max(-bulk[0], bulk[-1]) < _HEAVY_REACH * knee:
        return False
    even = bulk[:: 1 + len(bulk) // 10_000]
    skew = _skew(even)
    return skew > _HEAVY_SKEW and _skew(np.sign(even) * np.log1p(np.abs(even) / knee)) < skew / 2


@compiled
def _skew(values: Floats) -> float:
    centered = values - values.mean()
    return float(abs((centered**3).mean()) / (centered**2).mean() ** 1.5)
