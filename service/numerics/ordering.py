"""One order of rows that depends on their values alone, so that input order decides nothing."""

import numpy as np

from service.core.arrays import Flags, Floats, Ints
from service.simd.jit import compiled, inlined

_SHORT_RUN = 32


def canonical_order(rows: Floats) -> tuple[Ints, Flags]:
    """The rows' lexicographic order, and for each place in it whether a new value starts there."""
    order = first_order(rows)
    return order, settle_ties(rows, order)


def first_order(rows: Floats) -> Ints:
    """By the first column alone, with NumPy's vectorised sort, which compiled code lacks."""
    return rows[:, 0].argsort()


def distinct_rows(rows: Floats) -> tuple[Ints, Ints, Floats]:
    """One row of each value in canonical order, each row's position among those, and counts."""
    return _number(rows, first_order(rows))


def canonical_sample(rows: Floats, size: int) -> Floats:
    """At most `size` rows, spread evenly through the canonical order."""
    order, _ = canonical_order(rows)
    return rows[order[np.linspace(0, len(rows) - 1, min(size, len(rows))).astype(np.int64)]]


@compiled
def _number(rows: Floats, order: Ints) -> tuple[Ints, Ints, Floats]:
    starts, counts = settle_ties(rows, order), np.zeros(len(rows))
    representatives, positions, last = np.empty_like(order), np.empty_like(order), -1
    for place, row in enumerate(order):
        if starts[place]:
            last += 1
            representatives[last] = row
        positions[row] = last
        counts[last] += 1
    return representatives[: last + 1], positions, counts[: last + 1]


@inlined
def _differ(a: float, b: float) -> bool:
    return a != b and (a == a or b == b)


@compiled
def settle_ties(rows: Floats, order: Ints) -> Flags:
    """Sort each run of rows that agree so far by the next column, until none is left."""
    starts = np.zeros(len(rows), np.bool_)
    runs, keys = [(0, len(rows), 0)], np.empty(len(rows))
    while runs:
        begin, end, column = runs.pop()
        for place in range(begin, end):
            keys[place] = rows[order[place], column]
        if column and end - begin <= _SHORT_RUN:
            _sort_by_insertion(keys[begin:end], order[begin:end])
        elif column:
            ranking = begin + np.argsort(keys[begin:end], kind="mergesort")
            keys[begin:end], order[begin:end] = keys[ranking], order[ranking]
        first = begin
        for place in range(begin + 1, end + 1):
            if place < end and not _differ(keys[place], keys[first]):
                continue
            starts[first] = True
            if place - first > 1:
                following = _first_difference(rows, order, first, place, column + 1)
                if following < rows.shape[1]:
                    runs.append((first, place, following))
            first = place
    return starts


@inlined
def _sort_by_insertion(keys: Floats, order: Ints) -> None:
    """Most runs are a few rows, for which a library sort would mainly allocate. Gaps go last."""
    for last in range(1, len(keys)):
        place, key, row = last, keys[last], order[last]
        while place and key == key and not keys[place - 1] <= key:
            keys[place], order[place] = keys[place - 1], order[place - 1]
            place -= 1
        keys[place], order[place] = key, row


@inlined
def _first_difference(rows: Floats, order: Ints, begin: int, end: int, column: int) -> int:
    for candidate in range(column, rows.shape[1]):
        for place in range(begin + 1, end):
            if _differ(rows[order[place], candidate], rows[order[begin], candidate]):
                return candidate
    return int(rows.shape[1])
