"""The scores built on mutual information, normalised by the arithmetic mean of the entropies."""

import numpy as np

from schemas.scores import Scores
from service.core.arrays import Floats
from service.scores.contingency import Contingency
from service.simd.jit import compiled

# Overlaps this much less likely than the likeliest can't change a float's worth of the sum.
_NEGLIGIBLE = 1e-18


def information_scores(table: Contingency) -> Scores:
    if len(table.counts) == len(table.classes) == len(table.labels):
        return {"ami": 1.0, "nmi": 1.0, "homogeneity": 1.0, "completeness": 1.0, "v_measure": 1.0}
    total = table.total
    of_classes, of_labels = _entropy(table.class_sizes / total), _entropy(table.label_sizes / total)
    chance = table.class_sizes[table.rows] * table.label_sizes[table.columns] / total
    mutual = float(table.counts @ np.log(table.counts / chance)) / total
    mutual, mean = min(max(mutual, 0.0), of_classes, of_labels), (of_classes + of_labels) / 2
    expected = _expected_information(_tally(table.class_sizes), _tally(table.label_sizes), total)
    return {
        "ami": (mutual - expected) / (mean - expected),
        "nmi": mutual / mean,
        "homogeneity": mutual / of_classes if of_classes else 1.0,
        "completeness": mutual / of_labels if of_labels else 1.0,
        "v_measure": mutual / mean,
    }


def _entropy(shares: Floats) -> float:
    return abs(float(shares @ np.log(shares)))


def _tally(sizes: Floats) -> Floats:
    """Each distinct size beside how often it occurs. n rows have at most √2n distinct sizes."""
    often = np.bincount(sizes.astype(np.int64))
    distinct = np.flatnonzero(often)
    return np.array([distinct, often[distinct]], dtype=np.float64)


@compiled
def _expected_information(classes: Floats, labels: Floats, n: float) -> float:
    """The mean mutual information of random partitions with these sizes.

    The overlap of two groups is hypergeometric. Its probabilities follow from their ratios,
    walking out from the mode, so there are no factorials and only the likely overlaps are visited.
    """
    expected = 0.0
    for i in range(classes.shape[1]):
        for j in range(labels.shape[1]):
            a, b = classes[0, i], labels[0, j]
            mode, rest, chance = np.floor((a + 1) * (b + 1) / (n + 2)), n - a - b, a * b / n
            mass, gain = 1.0, mode * np.log(max(mode, 1.0) / chance)
            for step in (1.0, -1.0):
                x, odds = mode, 1.0
                while odds > _NEGLIGIBLE:
                    if step > 0:
                        odds *= (a - x) * (b - x) / ((x + 1) * (rest + x + 1))
                    else:
                        odds *= x * (rest + x) / ((a - x + 1) * (b - x + 1))
                    x += step
                    mass += odds
                    gain += odds * x * np.log(max(x, 1.0) / chance)
            expected += classes[1, i] * labels[1, j] * gain / mass
    return expected / n
