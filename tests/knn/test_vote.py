import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.neighbors import KNeighborsClassifier

from service.core.context import Context
from service.geometry.rows import Rows
from service.knn.folds import split_folds
from service.knn.vote import Classifier, collect_voters
from tests.support import fitted


def vote(values, classes, queries, k, by_distance=False, leave_out=False):
    metric, rows = fitted("manhattan", values)
    classes = np.array(classes)
    voters, places = collect_voters(metric, rows, classes)
    queries = np.array(queries, dtype=float).reshape(len(queries), -1)
    left_out = (places, classes) if leave_out else None
    classifier = Classifier.of(metric, voters, classes.max() + 1)
    return classifier.vote(Rows(queries), k, by_distance, Context(), left_out)


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_shares_match_scikit_learn(weights):
    rng = np.random.default_rng(0)
    values, classes = rng.normal(size=(300, 4)), rng.integers(0, 3, 300)
    queries = np.vstack([values[:5], rng.normal(size=(50, 4))])
    peer = KNeighborsClassifier(7, weights=weights, p=1).fit(values, classes)
    ours = vote(values, classes, queries, 7, weights == "distance")
    np.testing.assert_allclose(ours.shares, peer.predict_proba(queries), atol=1e-12)


@pytest.mark.parametrize("leave_out", [False, True])
def test_rows_tied_for_the_last_place_share_its_votes(leave_out):
    rng = np.random.default_rng(1)
    values, classes, k = rng.integers(0, 3, (150, 5)), rng.integers(0, 3, 150), 4
    d = cdist(values, values, "cityblock")
    np.fill_diagonal(d, np.inf if leave_out else 0)
    last = np.sort(d)[:, k - 1 : k]
    inside, tied = d < last, d == last
    weights = inside + tied * (k - inside.sum(1, keepdims=True)) / tied.sum(1, keepdims=True)
    ours = vote(values, classes, values, k, leave_out=leave_out)
    np.testing.assert_allclose(ours.shares, weights @ np.eye(3)[classes] / k, atol=1e-12)


def test_neither_class_names_nor_row_order_decide():
    assert vote([1, 9], [1, 0], [2], 2).winners.tolist() == [1]
    rng = np.random.default_rng(2)
    values, classes = rng.integers(0, 4, (90, 3)), rng.integers(0, 3, 90)
    order, renamed = rng.permutation(90), np.array([2, 0, 1])
    expected = renamed[vote(values, classes, values, 2).winners]
    actual = vote(values[order], renamed[classes][order], values, 2).winners
    np.testing.assert_array_equal(actual, expected)


def test_folds_are_stratified_and_follow_the_values():
    classes, order = np.repeat([0, 1], [30, 10]), np.random.default_rng(0).permutation(40)
    plain = split_folds(np.arange(40), classes, 5, np.random.default_rng(0))
    shuffled = split_folds(order, 1 - classes[order], 5, np.random.default_rng(0))
    for (_, held_out), (_, moved) in zip(plain, shuffled, strict=True):
        assert np.bincount(classes[held_out]).tolist() == [6, 2]
        assert sorted(order[moved]) == held_out.tolist()
