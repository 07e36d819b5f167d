import numpy as np
import pytest
from scipy.linalg import eigh
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs, make_circles, make_moons
from sklearn.metrics import adjusted_rand_score
from threadpoolctl import threadpool_limits

from schemas.algorithms import NJW, NCut
from service.clustering import registry
from service.core.context import Context
from tests.support import Threads, points_of

BOTH = pytest.mark.parametrize("algorithm", [NJW, NCut])
AFFINITIES = pytest.mark.parametrize("affinity", ["neighbors", "gaussian", "similarity"])


def labels_of(values, options, context=None):
    points, positions = points_of("euclidean", values)
    return registry.fit(points, options, context or Context()).labels[positions]


@BOTH
@pytest.mark.parametrize("rows", [150, 1000])
def test_the_default_separates_moons_and_circles(algorithm, rows):
    for values, classes in (
        make_moons(rows, noise=0.05, random_state=0),
        make_circles(rows, noise=0.04, factor=0.5, random_state=0),
    ):
        assert adjusted_rand_score(classes, labels_of(values, algorithm(k=2))) == 1


@BOTH
@AFFINITIES
def test_the_width_comes_from_the_data(algorithm, affinity):
    labels = labels_of([100, 130, 160, 900, 930, 960], algorithm(k=2, affinity=affinity))
    assert labels.tolist() == [0, 0, 0, 1, 1, 1]


@BOTH
@AFFINITIES
@pytest.mark.parametrize("values", [[5], [5, 5], [1, 2], [1, 1, 2, 9], list(range(12))])
def test_every_k_up_to_the_distinct_rows_works(algorithm, affinity, values):
    for k in range(1, len(set(values)) + 1):
        assert len(set(labels_of(values, algorithm(k=k, affinity=affinity)))) == k


@BOTH
@pytest.mark.parametrize("rows", [90, 700])
def test_a_row_whose_weights_underflow_joins_the_nearest_cluster(algorithm, rows):
    values, classes = make_blobs(rows, centers=[[0, 0], [99, 0], [0, 99]], random_state=0)
    labels = labels_of([*values, [900, 0]], algorithm(k=3, affinity="gaussian", sigma=1.5))
    assert adjusted_rand_score([*classes, 1], labels) == 1


@BOTH
@pytest.mark.parametrize("sigma", [1e-300, 1e300])
def test_any_width_gives_k_clusters(algorithm, sigma):
    values = np.random.default_rng(0).random((40, 2))
    assert len(set(labels_of(values, algorithm(k=3, affinity="gaussian", sigma=sigma)))) == 3


def test_similarity_says_when_it_rescales():
    context = Context()
    labels_of([0, 0.1, 0.8, 0.9], NJW(k=2, affinity="similarity"), context)
    assert not context.warnings
    labels_of([0, 1, 8, 9], NJW(k=2, affinity="similarity"), context)
    assert [warning.code for warning in context.warnings] == ["option_adjusted"]


@pytest.mark.parametrize("split", ["best", "zero", "mean", "median", "kmeans"])
def test_split_rules_match_their_definitions(split):
    values = np.random.default_rng(1).gamma(2, size=(60, 2))
    graph = np.exp(-cdist(values, values, "sqeuclidean") / 8) - np.eye(60)
    degrees = graph.sum(axis=1)
    vector = eigh(np.diag(degrees) - graph, np.diag(degrees))[1][:, 1]

    def cut(side):
        return graph[side][:, ~side].sum() * (1 / degrees[side].sum() + 1 / degrees[~side].sum())

    expected = {
        "best": min((vector > value for value in np.sort(vector)[:-1]), key=cut),
        "zero": vector > 0,
        "mean": vector > vector.mean(),
        "median": vector > np.median(vector),
        "kmeans": KMeans(2, n_init=20, random_state=0).fit_predict(vector[:, None]),
    }[split]
    labels = labels_of(values, NCut(k=2, affinity="gaussian", sigma=2, split=split))
    assert adjusted_rand_score(expected, labels) == 1


@BOTH
@pytest.mark.parametrize("shape", [(12, 12), (30, 30), (4, 4, 4, 4, 4)])
def test_neither_threads_nor_earlier_fits_change_labels_on_a_symmetric_grid(algorithm, shape):
    values = np.indices(shape).reshape(len(shape), -1).T
    with threadpool_limits(1):
        alone = labels_of(values, algorithm(k=5), Context(host=Threads(1)))
    points, positions = points_of("euclidean", values)
    registry.fit(points, algorithm(k=11), Context())
    after = registry.fit(points, algorithm(k=5), Context(host=Threads(2)))
    assert (after.labels[positions] == alone).all()
