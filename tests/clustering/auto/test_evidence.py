import numpy as np
import pytest
from sklearn.datasets import make_circles, make_moons

from schemas.algorithms import DBSCAN, GMM, HDBSCAN, NJW, Genie, KMeans
from service.clustering import registry
from service.clustering.auto.evidence import evidence_for, weigh
from service.clustering.auto.structure import is_clear
from service.core.context import Context
from tests.support import points_of


def test_cut_and_balance_follow_their_definitions():
    rng = np.random.default_rng(0)
    points, _ = points_of("euclidean", rng.random((80, 2)))
    labels, graph = rng.integers(-1, 3, 80), points.graph(Context()).affinity.toarray()
    shares = [graph[labels == c][:, labels != c].sum() / graph[labels == c].sum() for c in range(3)]
    evidence = evidence_for(points, labels, Context())
    assert evidence.cut == pytest.approx(np.mean(shares))
    assert evidence.balance == pytest.approx(min((labels == c).mean() for c in range(3)) * 3)


def test_the_score_prefers_the_true_shape_and_ignores_units():
    values = make_moons(300, noise=0.05, random_state=0)[0]

    def score(values, options):
        points, _ = points_of("euclidean", values)
        return weigh(points, registry.fit(points, options, Context()), Context()).score

    assert score(values, NJW(k=2)) > score(values, KMeans(k=2)) > score(values, KMeans(k=1))
    assert score(values * 1e6, KMeans(k=2)) == pytest.approx(score(values, KMeans(k=2)))


@pytest.mark.parametrize("rows", [100, 600])
def test_uniform_noise_is_seldom_clear(rows):
    """By chance a sample does sometimes part well, so this bounds the rate."""
    verdicts = []
    for columns in (2, 3, 5, 10, 20):
        points, _ = points_of("euclidean", np.random.default_rng(columns).random((rows, columns)))
        for options in (KMeans(k=4), NJW(k=2), Genie(k=3), GMM(k=9), DBSCAN(), HDBSCAN()):
            labels = registry.fit(points, options, Context()).labels
            verdicts.append(is_clear(points, labels, Context()))
    assert np.mean(verdicts) <= 0.1


@pytest.mark.parametrize("rows", [100, 3000])
def test_rings_and_moons_are_clear_despite_low_silhouettes(rows):
    for values, classes in (
        make_moons(rows, noise=0.04, random_state=0),
        make_circles(rows, noise=0.03, factor=0.4, random_state=0),
    ):
        points, positions = points_of("euclidean", values)
        assert is_clear(points, classes[np.argsort(positions)], Context())


@pytest.mark.parametrize("columns", [3, 5, 10])
@pytest.mark.parametrize("name", ["cosine", "correlation"])
def test_directions_are_clear_only_where_they_group(name, columns):
    noise = np.random.default_rng(0).normal(size=(600, columns))
    for values, clear in ((noise, False), (np.eye(3, columns).repeat(200, 0) + noise / 7, True)):
        points, _ = points_of(name, values)
        labels = registry.fit(points, KMeans(k=3), Context()).labels
        assert is_clear(points, labels, Context()) == clear
