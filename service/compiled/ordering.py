"""One order of rows that depends on their values alone, so that input order decides nothing."""

import numpy as np

from service.arrays import Flags, Floats, Ints
from service.compiled.jit import compiled, inlined


def canonical_order(rows: Floats) -> tuple[Ints, Flags]:
    """The rows' lexicographic order, and for each place in it whether a new value starts there."""
    order = np.argsort(rows[:, 0])
    return order, _settle_ties(rows, order)


def distinct_rows(rows: Floats) -> tuple[Ints, Ints]:
    """One row of each value, in canonical order, and each row's position among those."""
    order, starts = canonical_order(rows)
    positions = np.empty(len(rows), np.int64)
    positions[order] = np.cumsum(starts) - 1
    return order[starts], positions


def canonical_sample(rows: Floats, size: int) -> Floats:
    """At most `size` rows, spread evenly through the canonical order."""
    order, _ = canonical_order(rows)
    return rows[order[np.linspace(0, len(rows) - 1, min(size, len(rows))).astype(np.int64)]]


@inlined
def _differ(a: float, b: float) -> bool:
    return a != b and (a == a or b == b)


@compiled
def _settle_ties(rows: Floats, order: Ints) -> Flags:
    """Sort each run of rows that agree so far by the next column, until none is left."""
    starts = np.zeros(len(rows), np.bool_)
    starts[0] = True
    runs = [(0, len(rows), 0)]
    while runs:
        begin, end, column = runs.pop()
        keys = np.empty(end - begin)
        for place in range(begin, end):
            keys[place - begin] = rows[order[place], column]
        if column:
            ranking = np.argsort(keys, kind="mergesort")
            keys, order[begin:end] = keys[ranking], order[begin:end][ranking]
        first = begin
        for place in range(begin + 1, end + 1):
            if place < end and not _differ(keys[place - begin], keys[first - begin]):
                continue
            starts[first] = True
            if place - first > 1:
                following = _first_difference(rows, order, first, place, column + 1)
                if following < rows.shape[1]:
                    runs.append((first, place, following))
            first = place
    return starts


@inlined
def _first_difference(rows: Floats, order: Ints, begin: int, end: int, column: int) -> int:
    for candidate in range(column, rows.shape[1]):
        for place in range(begin + 1, end):
            if _differ(rows[order[place], candidate], rows[order[begin], candidate]):
                return candidate
    return int(rows.shape[1])
