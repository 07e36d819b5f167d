"""Candidates for each query's nearest neighbours, from quantised rows."""

import numpy as np

from service.core.arrays import Floats, Ints
from service.core.context import Context
from service.geometry.quantized.keys import NO_ROW, ROW_BITS
from service.geometry.quantized.leaves import quantize_leaves
from service.geometry.quantized.quantizer import fit_quantizer
from service.geometry.quantized.scan import scan
from service.geometry.rows import Rows
from service.geometry.search.index import Index
from service.geometry.search.rerank import Shortlist
from service.simd.jit import compiled
from service.simd.norms import SLACK


def quantized_shortlist(
    index: Index, queries: Rows, order: Ints, k: int, radius: float, own: bool, context: Context
) -> Shortlist | None:
    """For the queries at `order`. None when the rows are too large or small to quantise."""
    rows, asking = index.rows.whole(), queries.whole()
    if (quantizer := fit_quantizer(rows, asking)) is None:
        return None
    plain, angular = context.unmetered(), index.metric.laws.center == "direction"
    row_leaves = quantize_leaves(rows, index.order, quantizer, plain)
    query_leaves = row_leaves if own else quantize_leaves(asking, order, quantizer, plain)
    _, step, error = quantizer
    # Between unit rows, an angular distance is half the squared Euclidean one.
    steps = ((2 * radius) ** 0.5 if angular else radius) * SLACK / step + error
    keys = scan(query_leaves, row_leaves, shortlist_length(k, error), steps, context)[: len(order)]
    unlisted = np.maximum(to_rows(keys, k, error) - error, 0) * step
    return Shortlist(keys, unlisted**2 / 2 if angular else unlisted)


def shortlist_length(k: int, error: float) -> int:
    """Long enough that the quantisation error seldom leaves the k nearest in doubt."""
    return k + 3 + k // 8 + int(error / 3)


@compiled
def to_rows(keys: Ints, k: int, error: float) -> Floats:
    """Replace each key with its row, or with -1 if it is clearly not among the k nearest.

    Returns the fewest steps that any row not kept is away.
    """
    unlisted = np.empty(len(keys))
    for slot, line in enumerate(keys):
        far, size = (np.sqrt(2.0 * (line[k - 1] >> ROW_BITS) + 2) + 2 * error) ** 2 / 2, 0
        while size < len(line) and line[size] & NO_ROW != NO_ROW and line[size] >> ROW_BITS <= far:
            size += 1
        bound = line[min(size, len(line) - 1)]
        unlisted[slot] = (
            np.inf if bound & NO_ROW == NO_ROW else np.sqrt(2.0 * max(bound >> ROW_BITS, 0))
        )
        for place in range(len(line)):
            line[place] = line[place] & NO_ROW if place < size else -1
    return unlisted
