import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from sklearn import metrics

from service.core.context import Context
from service.scores import matching
from service.scores.external import (
    adjusted_rand,
    classification_scores,
    clustering_scores,
    confusion,
    f_measure,
)

REFERENCES = {
    "ari": metrics.adjusted_rand_score,
    "ami": metrics.adjusted_mutual_info_score,
    "nmi": metrics.normalized_mutual_info_score,
    "homogeneity": metrics.homogeneity_score,
    "completeness": metrics.completeness_score,
    "v_measure": metrics.v_measure_score,
    "fmi": metrics.fowlkes_mallows_score,
}

pytestmark = pytest.mark.filterwarnings("ignore:The number of unique classes")


def labellings(rows, classes, clusters, agreement):
    rng = np.random.default_rng(rows)
    truth = rng.integers(0, classes, rows)
    return truth, np.where(rng.random(rows) < agreement, truth, rng.integers(0, clusters, rows))


@pytest.mark.parametrize(
    "pair",
    [
        labellings(12, 3, 4, 0),
        labellings(150, 3, 3, 0.8),
        labellings(300, 40, 7, 0.2),
        labellings(400, 5, 90, 0.1),
        labellings(500, 200, 300, 0.3),
        labellings(30_000, 4, 6, 0.5),
        ([0], [0]),
        ([0, 0, 0], [0, 0, 0]),
        ([0, 1, 2], [2, 0, 1]),
        ([0, 0, 0, 0], [0, 1, 2, 3]),
        ([0, 1, 1, 2], [5, 5, 5, 5]),
        ([0, 0, 1, 1], [0, 1, 0, 1]),
        ([0, 0, 1, 1], [0, 1, 2, 3]),
    ],
)
def test_clustering_scores_match_scikit_learn_and_their_formulas(pair):
    truth, labels = map(np.array, pair)
    counts = metrics.cluster.contingency_matrix(truth, labels)
    rows, columns = counts.sum(axis=1, keepdims=True), counts.sum(axis=0)
    shares = rows.ravel() / len(truth)
    expected = {name: score(truth, labels) for name, score in REFERENCES.items()} | {
        "accuracy": counts[linear_sum_assignment(-counts)].sum() / len(truth),
        "f_measure": shares @ (2 * counts / (rows + columns)).max(axis=1),
        "g_means": shares @ (counts / np.sqrt(rows * columns)).max(axis=1),
    }
    assert clustering_scores(truth, labels, Context()) == pytest.approx(expected, abs=1e-9)
    assert f_measure(truth, labels) == pytest.approx(expected["f_measure"])


def test_noise_is_a_group_to_the_pair_scores_but_matches_no_class():
    truth, labels = np.array([0, 0, 1, 1, 1]), np.array([0, 0, -1, -1, -1])
    scores = clustering_scores(truth, labels, Context())
    assert (scores["ari"], scores["accuracy"], scores["f_measure"]) == (1, 0.4, 0.4)
    assert clustering_scores(truth, np.full(5, -1), Context())["accuracy"] == 0


@pytest.mark.parametrize("score", [clustering_scores, classification_scores])
def test_rows_without_a_class_are_left_out(score):
    truth, labels, context = *labellings(60, 3, 3, 0.5), Context()
    gappy = np.where(np.arange(60) < 20, -1, truth)
    assert score(gappy, labels, context) == score(truth[20:], labels[20:], context)
    assert set(score(np.full(60, -1), labels, context).values()) == {None}
    assert [warning.code for warning in context.warnings] == ["undefined_score"]


def test_noise_is_a_group_like_any_other_between_two_labellings():
    a, b = labellings(50, 3, 4, 0.5)
    assert adjusted_rand(a - 1, b - 1) == pytest.approx(metrics.adjusted_rand_score(a, b))


def test_a_match_too_large_to_solve_is_null(monkeypatch):
    monkeypatch.setattr(matching, "_LARGEST_PROBLEM", 100)
    context = Context()
    assert clustering_scores(*labellings(500, 30, 30, 0), context)["accuracy"] is None
    assert "too many" in context.warnings[0].message


@pytest.mark.filterwarnings("ignore:y_pred contains classes")
def test_classification_scores_match_scikit_learn():
    truth, predicted = labellings(80, 4, 6, 0.6)
    *macro, _ = metrics.precision_recall_fscore_support(
        truth, predicted, average="macro", zero_division=0
    )
    assert classification_scores(truth, predicted, Context()) == pytest.approx(
        dict(zip(("precision", "recall", "f1"), macro, strict=True))
        | {
            "accuracy": metrics.accuracy_score(truth, predicted),
            "balanced_accuracy": metrics.balanced_accuracy_score(truth, predicted),
        }
    )


def test_a_huge_confusion_matrix_keeps_the_frequent_groups():
    codes, context = np.append(np.arange(3000), 2999), Context()
    found = confusion(codes, range(3000), codes, range(3000), context)
    assert found.matrix.shape == (1000, 1000)
    assert (found.classes[-1], found.matrix[-1, -1]) == (2999, 2)
    assert context.warnings[0].code == "truncated"
