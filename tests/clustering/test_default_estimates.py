"""The defaults of the algorithms that take no k find plain groups."""

import numpy as np
import pytest
from sklearn.datasets import load_wine
from sklearn.metrics import adjusted_rand_score

from service.clustering import default_estimates
from service.core.context import Context
from tests.support import points_of

UNCOUNTED = ["mean_shift", "affinity_propagation", "dbscan", "hdbscan"]


def corners(sizes, columns, distance=9):
    truth = np.repeat(np.arange(len(sizes)), sizes)
    noise = np.random.default_rng(0).normal(size=(len(truth), columns))
    return noise + distance * np.eye(columns)[truth], truth


def diagonal(sizes, columns):
    noise, truth = corners(sizes, columns, 0)
    return noise + 6 * truth[:, None], truth


def beads(sizes):
    truth = np.repeat(np.arange(len(sizes)), sizes)
    return np.random.default_rng(0).uniform(size=(len(truth), 1)) + 6 * truth[:, None], truth


@pytest.mark.parametrize("algorithm", UNCOUNTED)
@pytest.mark.parametrize(
    ("metric", "case"),
    [
        ("euclidean", corners([30, 20, 10], 4)),
        ("cosine", corners([25, 20, 20, 15, 10, 10], 6, 15)),
        ("laflin", diagonal([40, 20], 4)),
        ("laflin", diagonal([40, 30, 30], 24)),
        ("view", corners([5] * 8, 8, 25)),
        ("manhattan", beads([20, 6, 12, 9, 15, 6, 10, 14])),
    ],
)
def test_plain_groups_are_found(post, algorithm, metric, case):
    values, truth = case
    result = post("cluster", data=values.tolist(), algorithm=algorithm, metric=metric)
    assert max(result["labels"]) == truth.max()
    assert adjusted_rand_score(truth, result["labels"]) > 0.9


@pytest.mark.parametrize("algorithm", ["mean_shift", "affinity_propagation"])
def test_touching_groups_are_told_apart(post, algorithm):
    values, truth = load_wine(return_X_y=True)
    labels = post("cluster", data=values.tolist(), algorithm=algorithm)["labels"]
    assert adjusted_rand_score(truth, labels) > 0.7


@pytest.mark.parametrize("columns", [1, 2, 5, 30])
def test_one_bell_curve_is_one_group(columns):
    points, _ = points_of("euclidean", np.random.default_rng(0).normal(size=(200, columns)))
    assert default_estimates.find_groups(points, Context()).group_count == 1


def test_an_outlier_hides_no_groups():
    points, _ = points_of("euclidean", np.vstack([corners([30, 20, 10], 4)[0], [1e3] * 4]))
    assert sorted(np.bincount(default_estimates.find_groups(points, Context()).labels)) == [
        10,
        20,
        30,
    ]


def three_groups(rng, rows):
    truth = rng.integers(0, 3, rows)
    return np.array([[0, 0], [9, 0], [4, 9]])[truth] + rng.normal(size=(rows, 2)), truth


def repeated(rng):
    values, truth = three_groups(rng, 400)
    rows = np.repeat(np.arange(400), np.minimum(rng.zipf(1.8, 400), 60))
    return values[rows], truth[rows]


def whole_numbers(rng):
    values, truth = three_groups(rng, 1500)
    return values.round(), truth


def one_whole_column(rng):
    values, truth = three_groups(rng, 1500)
    return np.column_stack([values[:, 0].round(), values[:, 1]]), truth


def yes_and_no(rng):
    truth = rng.integers(0, 3, 900)
    return np.eye(3).repeat(4, axis=1)[truth] != (rng.random((900, 12)) < 0.04), truth


@pytest.mark.parametrize("algorithm", ["dbscan", "hdbscan"])
@pytest.mark.parametrize("make", [repeated, whole_numbers, one_whole_column, yes_and_no])
def test_repeats_and_grids_make_no_clusters(post, algorithm, make):
    values, truth = make(np.random.default_rng(0))
    result = post("cluster", data=values.tolist(), algorithm=algorithm)
    assert adjusted_rand_score(truth, result["labels"]) > 0.9
    assert post("cluster", data=values.tolist(), **result["used"])["labels"] == result["labels"]
