import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score

from schemas.algorithms import KMeans
from service.clustering import registry
from service.clustering.kmeans import large
from service.core.context import Context
from tests.support import Threads, points_of

RNG = np.random.default_rng(0)
TRUTH = np.arange(6000) % 40
VALUES = RNG.normal(size=(40, 64))[TRUTH] + RNG.normal(size=(6000, 64))


@pytest.fixture(autouse=True)
def every_table_is_large(monkeypatch):
    monkeypatch.setattr(large, "suits", lambda *_: True)


def fit(values, options, metric="euclidean", threads=1):
    points, positions = points_of(metric, values)
    clustering = registry.fit(points, options, Context(host=Threads(threads)))
    return clustering, clustering.labels[positions]


@pytest.mark.parametrize(("metric", "term"), [("euclidean", "sqeuclidean"), ("cosine", "cosine")])
def test_every_group_is_found_and_each_row_is_at_its_nearest_centre(metric, term):
    clustering, labels = fit(VALUES, KMeans(k=40), metric)
    assert adjusted_rand_score(TRUTH, labels) > 0.99
    distances = cdist(VALUES, clustering.labeller.rows.whole()[:, :64], term)
    np.testing.assert_array_equal(clustering.labeller.labels[distances.argmin(axis=1)], labels)
    assert clustering.objective == pytest.approx(distances.min(axis=1).sum())
    assert clustering.converged


def test_on_rows_without_groups_a_plain_step_gains_next_to_nothing():
    values = np.random.default_rng(1).normal(size=(6000, 32))
    clustering, labels = fit(values, KMeans(k=60))
    means = [values[labels == label].mean(axis=0) for label in range(60)]
    assert cdist(values, means, "sqeuclidean").min(axis=1).sum() > 0.999 * clustering.objective


@pytest.mark.parametrize("k", [1, 3, 40])
def test_rows_are_at_their_nearest_centres_when_the_steps_run_out(k):
    clustering, _ = fit(VALUES, KMeans(k=k, max_iter=1))
    distances = cdist(VALUES, clustering.labeller.rows.whole(), "sqeuclidean")
    assert clustering.objective == pytest.approx(distances.min(axis=1).sum())
    assert not clustering.converged


def test_used_options_give_the_same_labels_on_any_threads():
    first, labels = fit(VALUES, KMeans(k=70))
    assert len(set(labels)) == 70
    np.testing.assert_array_equal(fit(VALUES[::-1], first.options, threads=3)[1], labels[::-1])


@pytest.mark.parametrize("far", [30, 1e9])
def test_a_few_far_rows_get_their_own_centre(far):
    values, truth = VALUES.copy(), TRUTH.copy()
    values[:3], truth[:3] = values[:3] + far, 40
    labels = fit(values, KMeans(k=41, restarts=2))[1]
    assert np.flatnonzero(labels == labels[0]).tolist() == [0, 1, 2]
