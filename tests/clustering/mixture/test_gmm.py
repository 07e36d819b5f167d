import numpy as np
import pytest
from scipy.stats import multivariate_normal
from sklearn import mixture
from sklearn.metrics import adjusted_rand_score

from schemas.algorithms import GMM
from service.core.context import Context
from service.geometry.rows import Rows
from tests.clustering.cases import clustered, lumpy, same_partition
from tests.support import points_of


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
