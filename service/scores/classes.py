"""What accuracy hides: each class's own scores, the baseline, and the area under the ROC curve.

Rows whose class is missing (-1) are left out.
"""

from collections.abc import Sequence

import numpy as np

from schemas.base import Cell
from schemas.scores import ClassScores
from service.core.arrays import Floats, Ints
from service.core.context import Context
from service.core.phrases import quoted

# Classes are imbalanced when the largest has this many times the rows of the smallest.
_IMBALANCE = 3


def tally(truth: Ints, predicted: Ints, classes: int = 0) -> tuple[Ints, Ints, Ints]:
    """Per class, how many rows are in it, are said to be, and both."""
    known = truth >= 0
    truth, predicted = truth[known], predicted[known]
    count = max(truth.max(initial=-1), predicted.max(initial=-1), classes - 1) + 1
    actual, claimed, right = (
        np.bincount(codes, minlength=count)
        for codes in (truth, predicted[predicted >= 0], truth[truth == predicted])
    )
    return actual, claimed, right


def per_class(truth: Ints, predicted: Ints, names: Sequence[Cell]) -> dict[str, ClassScores]:
    """For the classes that are true or predicted. A share of no rows counts as 0."""
    counts = (own.tolist() for own in tally(truth, predicted, len(names)))
    return {
        class_text(name): ClassScores(
            precision=right / max(claimed, 1),
            recall=right / max(actual, 1),
            f1=2 * right / (actual + claimed),
            support=actual,
        )
        for name, actual, claimed, right in zip(names, *counts, strict=True)
        if actual + claimed
    }


def class_text(name: Cell) -> str:
    """A class as a key or a header, spelt as in JSON."""
    return str(name).lower() if isinstance(name, bool) else str(name)


def baseline(truth: Ints) -> float | None:
    """The accuracy of always answering the commonest class."""
    sizes = np.bincount(truth[truth >= 0])
    return float(sizes.max() / sizes.sum()) if len(sizes) else None


def auc(truth: Ints, shares: Floats, context: Context) -> float | None:
    """The mean over the true classes, each against the rest. One without a column has 0.5."""
    known = truth >= 0
    truth, areas = truth[known], []
    if len(present := np.unique(truth)) < 2:
        context.warn("undefined_score", "`auc` is null: it needs rows of at least two classes.")
        return None
    for code in present.tolist():
        context.checkpoint()
        own = truth == code
        share = shares[known, code] if code < shares.shape[1] else np.zeros(len(own))
        members, others = share[own], np.sort(share[~own])
        below = np.searchsorted(others, members) + np.searchsorted(others, members, "right")
        areas.append(below.mean() / (2 * len(others)))
    return float(np.mean(areas))


def warn_if_imbalanced(
    truth: Ints, predicted: Ints | None, names: Sequence[Cell], advice: str, context: Context
) -> None:
    actual, _, right = tally(truth, truth if predicted is None else predicted)
    if not len(present := np.flatnonzero(actual)):
        return
    largest, smallest = present[actual[present].argmax()], present[actual[present].argmin()]
    if actual[largest] < _IMBALANCE * actual[smallest]:
        return
    total, rare = actual.sum(), f"{actual[smallest]:,} rows of {quoted(names[smallest])}"
    outcome = (
        f", and there are only {rare}"
        if predicted is None
        else f", against {right.sum() / total:.3f} here; of {rare}, {right[smallest]:,} were found"
    )
    context.warn(
        "imbalanced",
        f"The classes are imbalanced. Always answering {quoted(names[largest])} has an accuracy "
        f"of {actual[largest] / total:.3f}{outcome}. {advice}",
    )
