"""Scores against known classes. Rows whose class is missing (-1) are left out.

A label of -1 is noise. The scores that scikit-learn has count noise as one more group, as it
does. Those that match a class with a cluster never match it with the noise.
"""

from collections.abc import Sequence
from math import sqrt

import numpy as np

from schemas.base import Cell
from schemas.scores import CLASSIFICATION_SCORES, CLUSTERING_SCORES, Confusion, ScoreName, Scores
from service.core.arrays import Floats, Ints
from service.core.context import Context
from service.scores.classes import tally
from service.scores.contingency import Contingency
from service.scores.information import information_scores
from service.scores.matching import matched_cells

_LARGEST_CONFUSION = 1000


def clustering_scores(classes: Ints, labels: Ints, context: Context) -> Scores:
    table = _of_known(classes, labels)
    if not table.total:
        return _without_classes(CLUSTERING_SCORES, context)
    clustered = _clustered(table)
    if (matched := matched_cells(table, clustered)) is None:
        context.warn(
            "undefined_score",
            f"`accuracy` is null: {len(table.classes):,} classes and {len(table.labels):,} "
            "clusters are too many to match one to one.",
        )
    both, same_class, same_label = _pairs(table)
    products = table.class_sizes[table.rows] * table.label_sizes[table.columns]
    return {
        "accuracy": None if matched is None else float(clustered[matched].sum()) / table.total,
        "ari": _adjusted_rand(table),
        **information_scores(table),
        "fmi": both / sqrt(same_class * same_label) if both else 0.0,
        "f_measure": _f_measure(table),
        "g_means": _mean_of_best(table, clustered / np.sqrt(products)),
    }


def classification_scores(truth: Ints, predicted: Ints, context: Context) -> Scores:
    """Precision, recall and F1 are plain means over the classes that are true or predicted."""
    actual, claimed, right = tally(truth, predicted)
    if not actual.any():
        return _without_classes(CLASSIFICATION_SCORES, context)
    recalls, seen = right / np.maximum(actual, 1), actual + claimed > 0
    return {
        "accuracy": float(right.sum() / actual.sum()),
        "balanced_accuracy": float(recalls[actual > 0].mean()),
        "precision": float((right / np.maximum(claimed, 1))[seen].mean()),
        "recall": float(recalls[seen].mean()),
        "f1": float((2 * right[seen] / (actual + claimed)[seen]).mean()),
    }


def confusion(
    truth: Ints,
    truth_names: Sequence[Cell],
    predicted: Ints,
    predicted_names: Sequence[Cell],
    context: Context,
) -> Confusion:
    """A row and a column for every name. Labels of -1 get a last column, named -1."""
    known = truth >= 0
    truth, predicted, labels = truth[known], predicted[known], list(predicted_names)
    if (predicted < 0).any():
        predicted = np.where(predicted < 0, len(labels), predicted)
        labels.append(-1)
    if max(len(truth_names), len(labels)) > _LARGEST_CONFUSION:
        context.warn(
            "truncated",
            f"`confusion` shows only the {_LARGEST_CONFUSION:,} most frequent classes and labels.",
        )
    (rows, classes), (columns, labels) = _frequent(truth, truth_names), _frequent(predicted, labels)
    cells = (rows * len(labels) + columns)[(rows >= 0) & (columns >= 0)]
    matrix = np.bincount(cells, minlength=len(classes) * len(labels))
    return Confusion(
        classes=classes, labels=labels, matrix=matrix.reshape(len(classes), len(labels))
    )


def adjusted_rand(a: Ints, b: Ints) -> float:
    """Between two labellings; -1 is a group like any other on both sides."""
    return _adjusted_rand(Contingency.of(a, b))


def f_measure(classes: Ints, labels: Ints) -> float:
    table = _of_known(classes, labels)
    return _f_measure(table) if table.total else 0.0


def _of_known(classes: Ints, labels: Ints) -> Contingency:
    known = classes >= 0
    return Contingency.of(classes[known], labels[known])


def _without_classes(names: Sequence[ScoreName], context: Context) -> Scores:
    context.warn("undefined_score", "The scores against `target` are null: no row has a class.")
    return dict.fromkeys(names)


def _clustered(table: Contingency) -> Floats:
    """The counts, with none for the noise."""
    return np.where(table.labels[table.columns] < 0, 0.0, table.counts)


def _pairs(table: Contingency) -> list[int]:
    """Twice the pairs of rows that share a cell, a class and a label, as exact integers."""
    groups = table.counts, table.class_sizes, table.label_sizes
    return [round(float(sizes @ (sizes - 1))) for sizes in groups]


def _adjusted_rand(table: Contingency) -> float:
    both, same_class, same_label = _pairs(table)
    every, chance = round(table.total * (table.total - 1)), same_class * same_label
    best = (same_class + same_label) * every - 2 * chance
    return 2 * (both * every - chance) / best if best else 1.0


def _f_measure(table: Contingency) -> float:
    sums = table.class_sizes[table.rows] + table.label_sizes[table.columns]
    return _mean_of_best(table, 2 * _clustered(table) / sums)


def _mean_of_best(table: Contingency, merits: Floats) -> float:
    return float(table.class_sizes @ merits[table.best_cells(merits)]) / table.total


def _frequent(codes: Ints, names: Sequence[Cell]) -> tuple[Ints, list[Cell]]:
    """The codes and names of the most frequent groups; the other rows become -1."""
    sizes = np.bincount(codes, minlength=len(names))
    kept = np.sort(np.argsort(-sizes, kind="stable")[:_LARGEST_CONFUSION])
    numbers = np.full(len(names), -1)
    numbers[kept] = np.arange(len(kept))
    return numbers[codes], [names[code] for code in kept]
