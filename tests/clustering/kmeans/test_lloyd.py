import numpy as np
import pytest
from sklearn import cluster, datasets

from schemas.algorithms import KMeans
from schemas.metrics import METRICS
from service.clustering.centers import centers, medoid
from service.clustering.kmeans import assignment, lloyd
from service.core import strategy
from service.core.context import Context
from service.geometry.matrix import cross_matrix
from service.geometry.rows import Rows
from tests.support import Threads, points_of, suited


def test_the_objective_is_as_low_as_scikit_learns():
    values = datasets.load_digits().data
    points, _ = points_of("euclidean", values)
    ours = lloyd.fit(points, KMeans(), 10, Context())
    theirs = cluster.KMeans(10, n_init=10, random_state=0).fit(values)
    assert ours.converged
    assert ours.objective == pytest.approx(theirs.inertia_, rel=2e-3)


@pytest.mark.parametrize("name", METRICS)
def test_the_result_is_a_fixed_point_with_the_stated_objective(name):
    values, options = suited(name, 400)
    points, _ = points_of(name, values, **options)
    fit, rule = lloyd.fit(points, KMeans(restarts=2), 5, Context()), points.metric.laws.center
    assert fit.converged
    found = centers(points, fit.labels, 5, rule, Context())
    np.testing.assert_allclose(fit.labeller.rows.whole(), found, atol=1e-12)
    distances = cross_matrix(points.metric, points.rows, Rows(found), Context())
    own = distances[np.arange(len(points)), fit.labels]
    np.testing.assert_allclose(own, distances.min(axis=1), atol=1e-12)
    if name == "haversine":
        own = 1 - np.cos(own / points.metric.unit)
    assert fit.objective == pytest.approx(own ** (2 if rule == "mean" else 1) @ points.weights)


@pytest.mark.parametrize("restarts", [1, 4])
def test_threads_change_nothing(restarts):
    points, _ = points_of("view", suited("view", 20_000, 4)[0])
    options = KMeans(restarts=restarts, max_iter=20)
    one, two = (lloyd.fit(points, options, 12, Context(host=Threads(n))) for n in (1, 2))
    assert not one.converged
    assert one.objective == two.objective
    np.testing.assert_array_equal(one.labels, two.labels)


def test_a_few_distant_rows_get_a_seed_in_a_large_table():
    sizes = [10_000, 6_000, 4_000, 5]
    values = np.random.default_rng(0).normal(size=(sum(sizes), 2)) / 100
    values += np.repeat([[0, 0], [9, 0], [0, 9], [4, 4]], sizes, axis=0)
    fit = lloyd.fit(points_of("euclidean", values)[0], KMeans(restarts=1), 4, Context())
    assert sorted(np.bincount(fit.labels), reverse=True) == sizes


def test_as_many_clusters_as_rows():
    points, _ = points_of("euclidean", [0, 0, 1, 5, 9])
    fit = lloyd.fit(points, KMeans(), 4, Context())
    assert sorted(fit.labels) == [0, 1, 2, 3]
    assert fit.objective == 0


def test_medians_and_modes_count_repeated_rows():
    values = np.random.default_rng(0).integers(0, 5, (200, 3)) ** 2
    points, _ = points_of("manhattan", values[:20])
    found = centers(points, np.zeros(len(points), int), 1, "median", Context())
    np.testing.assert_array_equal(found[0], np.median(values[:20], axis=0))
    points, _ = points_of("hamming", values)
    found = centers(points, np.zeros(len(points), int), 1, "median_mode", Context())
    assert found[0].tolist() == [np.bincount(column).argmax() for column in values.T]


@pytest.mark.parametrize("count", [300, 2000])
def test_the_medoid_has_the_least_distance_to_the_rest(count):
    points, _ = points_of("chebyshev", suited("chebyshev", count)[0])
    expected = points.matrix(Context()).sum(axis=1).argmin()
    assert medoid(points, np.arange(count), Context()) == expected


@pytest.mark.parametrize(("center", "max_iter"), [("mean", 300), ("mean", 3), ("medoid", 300)])
def test_a_bound_per_centre_gives_the_answer_of_a_bound_per_row(monkeypatch, center, max_iter):
    points, _ = points_of("view", datasets.load_digits().data[:700])
    options = KMeans(restarts=2, center=center, max_iter=max_iter)
    assert strategy.assigner(points.metric.laws, points.metric.pair_seconds, 700, 8) == "elkan"
    elkan = lloyd.fit(points, options, 8, Context())
    monkeypatch.setattr(strategy, "assigner", lambda *_: "hamerly")
    hamerly = lloyd.fit(points, options, 8, Context())
    np.testing.assert_array_equal(elkan.labels, hamerly.labels)
    assert elkan.objective == pytest.approx(hamerly.objective, rel=1e-11)
    assert elkan.converged == hamerly.converged == (max_iter > 3)


@pytest.mark.parametrize("name", ["euclidean", "mahalanobis", "cosine"])
@pytest.mark.parametrize("shape", ["noise", "ties", "outlier", "offset"])
@pytest.mark.parametrize(("count", "width", "k"), [(700, 33, 5), (3001, 3, 18)])
def test_quantized_rows_give_the_answer_of_exact_ones(monkeypatch, name, shape, count, width, k):
    values = np.random.default_rng(count).normal(size=(count, width))
    if shape == "ties":
        values = (3 * values).round()
    values[0] *= 1e5 if shape == "outlier" else 1
    points, _ = points_of(name, values + (1e7 if shape == "offset" else 0))
    monkeypatch.setattr(strategy, "assigner", lambda *_: "quantized")
    assert len(assignment.forms_of(points.euclidean(), True, Context()).quantized.rows)
    quantized = lloyd.fit(points, KMeans(restarts=2), k, Context())
    monkeypatch.setattr(strategy, "assigner", lambda *_: "hamerly")
    exact = lloyd.fit(points, KMeans(restarts=2), k, Context())
    np.testing.assert_array_equal(quantized.labels, exact.labels)
    assert quantized.objective == pytest.approx(exact.objective, rel=1e-12)


def test_centres_out_of_the_quantizers_range_are_measured_exactly():
    points, _ = points_of("euclidean", np.random.default_rng(0).normal(size=(2000, 2)))
    far = np.array([[50.0, 0], [-49.5, 0]])
    state = assignment.Assignment(
        points, assignment.forms_of(points, True, Context()), 2, Context()
    )
    state.update(far, exact=True)
    np.testing.assert_array_equal(state.labels, points.rows.whole()[:, 0] < 0.25)
