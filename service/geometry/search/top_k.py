"""A query's list of its nearest rows so far: sorted, or a max-heap if long. Ties go to lower rows.

A list is two arrays, its rows and their distances. An empty place is row -1 at infinity.
"""

import numpy as np

from service.core.arrays import Floats, Ints, Unsigned
from service.core.strategy import SORTED_LIST_UP_TO
from service.simd.jit import compiled, inlined
from service.simd.lanes import WIDTH, bits, fill, least_of, load, lowest_bit, store, where


@inlined
def offer(rows: Ints, keys: Floats, offered: Ints, out: Floats, ceiling: float) -> float:
    """Take in the best of 32 rows, up to `ceiling`. Returns the list's worst distance.

    `out` has three lines: the distances of the `offered` rows, and two to work in.
    """
    size = len(keys)
    if size == 1:
        ceiling = min(ceiling, least_of(load(out, 0)))
    elif size < WIDTH and rows[0] < 0:
        _begin(rows, keys, offered, out, ceiling)
        return float(keys[size - 1])
    near = bits(load(out, 0) <= ceiling)
    while near:
        lane = np.uint64(lowest_bit(near))
        near &= near - 1
        push(rows, keys, offered[lane], out[0, lane])
    return float(keys[_worst(size)])


@inlined
def push(rows: Ints, keys: Floats, row: int, distance: float) -> bool:
    """Take in one row if it beats the list's worst. Returns whether it did."""
    size, worst = len(keys), _worst(len(keys))
    if not _before(distance, row, keys[worst], rows[worst]):
        return False
    if size <= SORTED_LIST_UP_TO:
        _insert(rows, keys, np.uint64(0), worst, distance, row)
    else:
        sift_down(rows, keys, size, distance, row)
    return True


@inlined
def _worst(size: int) -> Unsigned:
    return np.uint64(size - 1 if size <= SORTED_LIST_UP_TO else 0)


@inlined
def finish(rows: Ints, keys: Floats) -> None:
    """Leave the list sorted."""
    for size in range(len(keys) - 1 if len(keys) > SORTED_LIST_UP_TO else 0, 0, -1):
        distance, row = keys[size], rows[size]
        keys[size], rows[size] = keys[0], rows[0]
        sift_down(rows, keys, size, distance, row)


@compiled
def sort_lists(rows: Ints, keys: Floats) -> None:
    """Sorts each line by insertion, which is quick for lists that are nearly in order."""
    for line in range(len(rows)):
        own_rows, own_keys = rows[line], keys[line]
        for place in range(1, len(own_rows)):
            _insert(
                own_rows, own_keys, np.uint64(0), np.uint64(place), own_keys[place], own_rows[place]
            )


@inlined
def _begin(rows: Ints, keys: Floats, offered: Ints, out: Floats, ceiling: float) -> None:
    """Fill an empty list by counting ranks, which has no branches for the processor to guess."""
    ranks, last = fill(0), len(keys) - 1
    for other in range(WIDTH):
        ranks += where(load(out, 0) > out[0, other], 1, 0)
    store(out, 1, where(load(out, 0) <= ceiling, ranks, WIDTH))
    store(out, 2, 0)
    near = bits(load(out, 1) <= last)
    while near:
        lane = np.uint64(lowest_bit(near))
        near &= near - 1
        row, distance, rank = offered[lane], out[0, lane], int(out[1, lane])
        # Rows that tie have one rank, and share the places from there on.
        first, place = np.uint64(rank), np.uint64(min(rank + int(out[2, np.uint64(rank)]), last))
        out[2, first] += 1
        if _before(distance, row, keys[place], rows[place]):
            _insert(rows, keys, first, place, distance, row)


@inlined
def _before(distance: float, row: int, other_distance: float, other_row: int) -> bool:
    return distance <= other_distance and (distance < other_distance or row < other_row)


@inlined
def _insert(
    rows: Ints, keys: Floats, first: Unsigned, place: Unsigned, distance: float, row: int
) -> None:
    """Into the sorted run from `first` to `place`, which loses its last entry."""
    one = np.uint64(1)
    while place > first and _before(distance, row, keys[place - one], rows[place - one]):
        keys[place], rows[place] = keys[place - one], rows[place - one]
        place -= one
    keys[place], rows[place] = distance, row


@inlined
def sift_down(rows: Ints, keys: Floats, size: int, distance: float, row: int) -> None:
    """Replace the worst entry of a max-heap."""
    place = 0
    while 2 * place + 1 < size:
        child = 2 * place + 1
        if child + 1 < size:
            child += _before(keys[child], rows[child], keys[child + 1], rows[child + 1])
        if not _before(distance, row, keys[child], rows[child]):
            break
        keys[place], rows[place], place = keys[child], rows[child], child
    keys[place], rows[place] = distance, row
