"""Every row within a distance of each query, as lists of unequal length."""

from typing import NamedTuple

import numpy as np

from service.core.arrays import Floats, Ints
from service.core.context import Context
from service.core.cost import check_result_size
from service.geometry.rows import Rows
from service.geometry.search.exact import Neighbors, without_self
from service.geometry.search.repeats import TableIndex

FIRST_LENGTH = 16
_GROWTH, _BLOCK_PLACES = 8, 4_000_000
_REMEDY = "Lower `radius`, or add `k` to keep only the nearest"


class Pairs(NamedTuple):
    """An entry per query and neighbour, by query and then nearest first."""

    queries: Ints
    indices: Ints
    distances: Floats


def pairs_of(found: Neighbors, queries: Ints | None = None) -> Pairs:
    filled = found.indices >= 0
    lines = filled.nonzero()[0]
    owners = lines if queries is None else queries[lines]
    return Pairs(owners, found.indices[filled], found.distances[filled])


def pairs_within(table: TableIndex, queries: Rows | None, radius: float, context: Context) -> Pairs:
    """A query whose list comes back full is asked again, with a longer one."""
    own, asking = queries is None, table.rows if queries is None else queries
    most, parts, listed = len(table.rows) - own, list[Pairs](), 0

    def unfinished(found: Neighbors, asked: Ints) -> Ints:
        nonlocal listed
        full = (found.indices[:, -1] >= 0) & (length < most)
        parts.append(
            pairs_of(Neighbors(found.indices[~full], found.distances[~full]), asked[~full])
        )
        listed += len(parts[-1].indices)
        check_result_size(2 * (listed + int(full.sum()) * length), context.limits, _REMEDY)
        return asked[full]

    length = min(FIRST_LENGTH, most)
    pending = unfinished(table.nearest(queries, length, context, radius), np.arange(len(asking)))
    while len(pending):
        length, again = min(length * _GROWTH, most), []
        size = max(1, _BLOCK_PLACES // length)
        for block in np.split(pending, range(size, len(pending), size)):
            found = table.nearest(asking.take(block), length + own, context.unmetered(), radius)
            again.append(unfinished(without_self(found, block) if own else found, block))
        pending = np.concatenate(again)
    pairs = [np.concatenate(field) for field in zip(*parts, strict=True)]
    order = np.argsort(pairs[0], stable=True)
    return Pairs(*(field[order] for field in pairs))
