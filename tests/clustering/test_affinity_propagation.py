import numpy as np
import pytest
from sklearn import cluster
from sklearn.metrics import adjusted_rand_score

from schemas.algorithms import AffinityPropagation
from tests.clustering.cases import clustered, lumpy, same_partition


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
