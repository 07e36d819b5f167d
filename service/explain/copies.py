"""Whether the clusters merely repeat a few category columns."""

import numpy as np

from service.core.arrays import Ints
from service.explain.columns import Summary
from service.tables.features.discrete import FEW_VALUES, is_discrete

# The clusters may copy up to three of the six discrete columns in which they differ most.
_MOST_COPIED, _TRIED = 3, 6
# Those columns must tell the cluster of this share of the rows outside the largest one.
_PREDICTED = 0.9
# In a table of categories alone, a few of them tell even real groups apart. The clusters are then
# a copy only if, on average, less than this share of the other columns' variance lies between them.
_UNRELATED = 0.2
_ROWS_PER_COMBINATION = 5


def copied_columns(summaries: list[Summary], labels: Ints) -> list[str]:
    """The fewest such features whose values tell nearly every row's cluster, or none."""
    features = sorted(
        (own for own in summaries if own.column.role == "feature"), key=lambda own: -own.explained
    )
    discrete = [own for own in features if is_discrete(own.column, FEW_VALUES)]
    clustered = labels >= 0
    labels = labels[clustered]
    left = {
        own: np.unique(own.column.values[clustered], return_inverse=True)[1]
        for own in discrete[:_TRIED]
        if own.explained > 0.05
    }
    combined = np.zeros(len(labels), np.int64)
    allowed = (1 - _PREDICTED) * _mistakes(combined, labels)
    chosen: list[Summary] = []
    while left and len(chosen) < min(_MOST_COPIED, len(features) - 1):
        joined = {own: combined * (codes.max() + 1) + codes for own, codes in left.items()}
        best = min(joined, key=lambda own: _mistakes(joined[own], labels))
        values, combined = np.unique(joined[best], return_inverse=True)
        if len(values) * _ROWS_PER_COMBINATION > len(labels):
            break
        chosen.append(best)
        del left[best]
        if _mistakes(combined, labels) <= allowed:
            rest = np.mean([own.explained for own in features if own not in chosen])
            real = len(discrete) == len(features) and rest > _UNRELATED
            return [] if real else [own.column.name for own in chosen]
    return []


def _mistakes(codes: Ints, labels: Ints) -> int:
    """How many rows are not in the commonest cluster of their code."""
    span = labels.max() + 1
    pairs, counts = np.unique(codes * span + labels, return_counts=True)
    starts = np.flatnonzero(np.diff(pairs // span, prepend=-1))
    return len(labels) - int(np.maximum.reduceat(counts, starts).sum())
