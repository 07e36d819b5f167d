"""k-medoids, affinity propagation, BIRCH and GMM against scikit-learn and their definitions."""

import numpy as np
import pytest
from scipy.stats import multivariate_normal
from sklearn import cluster, mixture
from sklearn.metrics import adjusted_rand_score

from schemas.algorithms import GMM, AffinityPropagation, Birch, KMedoids
from service.clustering import registry
from service.core.context import Context
from service.geometry.rows import Rows
from tests.clustering.cases import clustered, lumpy, same_partition
from tests.support import Threads, matrix_of, points_of


@pytest.mark.parametrize("k", [1, 2, 6, 40])
@pytest.mark.parametrize(("metric", "columns"), [("euclidean", 2), ("cosine", 4), ("view", 40)])
def test_no_swap_improves_the_medoids(metric, columns, k):
    values = lumpy(130, columns, repeats=True)
    points, positions = points_of(metric, values)
    clustering = registry.fit(points, KMedoids(k=k), Context())
    matrix = matrix_of(metric, values)
    own = matrix[:, [np.argmax(positions == medoid) for medoid in clustering.medoids]]
    assert clustering.converged
    assert clustering.objective == pytest.approx(own.min(axis=1).sum())
    assert (clustering.labels[positions] == own.argmin(axis=1)).all()
    for place in range(k):
        rest = np.delete(own, place, axis=1).min(axis=1, initial=np.inf)
        assert np.minimum(matrix, rest).sum(axis=1).min() >= clustering.objective * (1 - 1e-9)


@pytest.mark.parametrize(
    ("options", "rows"), [(KMedoids(k=9), 3000), (GMM(k=7), 3000), (AffinityPropagation(), 500)]
)
def test_threads_change_nothing_when_the_work_is_shared(options, rows):
    values = lumpy(rows, 6)
    one, other = (clustered(values, options, context=Context(host=Threads(n))) for n in (1, 3))
    assert (one[1] == other[1]).all()
    assert one[0].objective == other[0].objective


@pytest.mark.parametrize("preference", [-10.0, -50.0, -300.0])
def test_affinity_propagation_is_scikit_learns(preference):
    values = lumpy(150, 3)
    expected = cluster.AffinityPropagation(
        damping=0.9, preference=preference, max_iter=1000, convergence_iter=50, random_state=0
    ).fit_predict(values)
    clustering, labels = clustered(values, AffinityPropagation(preference=preference))
    assert clustering.converged
    assert adjusted_rand_score(labels, expected) > 0.98


def test_affinity_propagation_counts_repeats():
    # A second exemplar costs 30, and saves 25 for each row at 5.
    options = AffinityPropagation(preference=-30)
    assert clustered([-0.1, 0, 0.1, 5], options)[1].max() == 0
    assert clustered([-0.1, 0, 0.1, 5, 5], options)[1].tolist() == [0, 0, 0, 1, 1]


@pytest.mark.parametrize(("preference", "clusters"), [(1e308, 20), (0, 20), (-1e308, 1)])
def test_extreme_preferences(preference, clusters):
    _, labels = clustered(lumpy(20, 2) * 1e-9, AffinityPropagation(preference=preference))
    assert labels.max() + 1 == clusters


def test_birch_has_the_subclusters_of_scikit_learns_tree_without_branches():
    points, _ = points_of("euclidean", lumpy(400, 3))
    shuffled = points.rows.whole()[Context().rng(1).permutation(len(points))]
    peer = cluster.Birch(threshold=0.8, branching_factor=1000, n_clusters=None).fit(shuffled)
    clustering = registry.fit(points, Birch(threshold=0.8), Context())
    assert same_partition(clustering.labels, peer.predict(points.rows.whole()))


def test_birch_lowers_a_threshold_that_cannot_reach_k():
    context = Context()
    clustering, labels = clustered(lumpy(100, 2), Birch(k=12, threshold=1000), context=context)
    assert labels.max() == 11
    assert clustering.options.threshold < 1000
    assert [warning.code for warning in context.warnings] == ["option_adjusted"]


@pytest.mark.parametrize("repeats", [False, True])
def test_gmm_rests_where_scikit_learns_em_does(repeats):
    values = lumpy(600, 3, repeats) @ np.array([[1, 0.8, 0], [0, 1, 0], [0, 0.5, 1]])
    clustering, labels = clustered(values, GMM(k=5))
    fitted, standard = clustering.labeller, (values - values.mean(axis=0)) / values.std(axis=0)
    precisions = fitted.whiteners.transpose(0, 2, 1) @ fitted.whiteners
    shares = np.exp(fitted.log_peaks) / np.sqrt(np.linalg.det(precisions))
    density = sum(
        share * multivariate_normal(mean, np.linalg.inv(precision)).pdf(standard)
        for share, mean, precision in zip(shares, fitted.means, precisions, strict=True)
    )
    assert clustering.objective == pytest.approx(-np.log(density).mean())
    peer = mixture.GaussianMixture(
        5, weights_init=shares, means_init=fitted.means, precisions_init=precisions
    ).fit(standard)
    assert -peer.score(standard) == pytest.approx(clustering.objective, abs=1e-3)
    assert adjusted_rand_score(labels, peer.predict(standard)) > 0.98


def test_gmm_separates_crossing_groups_that_have_one_centre():
    noise = np.random.default_rng(0).normal(size=(2, 300, 2))
    _, labels = clustered(np.vstack([noise[0] * [9, 0.2], noise[1] * [0.2, 9]]), GMM(k=2))
    assert adjusted_rand_score(labels, np.repeat([0, 1], 300)) > 0.8


def test_gmm_projects_a_wide_table():
    truth, context = np.arange(60) % 3, Context()
    rng = np.random.default_rng(0)
    values = rng.normal(size=(3, 900))[truth] + rng.normal(size=(60, 900))
    clustering, labels = clustered(values, GMM(k=3), context=context)
    assert same_partition(labels, truth)
    assert "principal components" in context.warnings[0].message
    label = clustering.labeller.bind(points_of("euclidean", values)[0].metric)
    assert (label(Rows(values), context) == labels).all()


@pytest.mark.parametrize(("rows", "columns"), [(1100, 22), (4200, 5)])
def test_medoids_from_a_stored_matrix_and_sampled_seeds_ignore_the_units(rows, columns):
    values = lumpy(rows, columns)
    small, large = (clustered(values * unit, KMedoids(k=5), "view")[0] for unit in (1, 2.0**30))
    np.testing.assert_array_equal(small.medoids, large.medoids)


@pytest.mark.parametrize("metric", ["minkowski", "correlation"])
def test_affinity_propagation_settles_on_large_tight_groups(metric):
    groups = np.arange(1300) % 3
    values = np.random.default_rng(0).normal(size=(1300, 24))
    values += 30 * (np.arange(24) % 3 == groups[:, None])
    clustering, labels = clustered(values, AffinityPropagation(), metric)
    assert clustering.converged
    assert same_partition(labels, groups)
    # With less damping every row elects itself for a long spell, which is no answer.
    hasty, labels = clustered(values, AffinityPropagation(damping=0.9, max_iter=200), metric)
    assert not hasty.converged or same_partition(labels, groups)
