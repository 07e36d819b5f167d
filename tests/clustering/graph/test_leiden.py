import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from schemas.algorithms import DBSCAN, HDBSCAN, NJW, Leiden, NCut
from service.clustering import registry
from service.core.context import Context
from service.geometry.search import cells
from tests.support import points_of


def topics(sizes, columns=40):
    rng, truth = np.random.default_rng(0), np.repeat(np.arange(len(sizes)), sizes)
    return 2 * rng.normal(size=(len(sizes), columns))[truth] + rng.normal(
        size=(len(truth), columns)
    ), truth


def fit(values, options, metric="euclidean"):
    points, positions = points_of(metric, values)
    clustering = registry.fit(points, options, Context())
    return clustering, clustering.labels[positions]


def test_rare_topics_survive_beside_large_ones():
    values, truth = topics([200] * 12 + [15] * 3)
    clustering, labels = fit(values, Leiden(), "cosine")
    assert adjusted_rand_score(truth, labels) == 1
    assert (clustering.options.resolution, clustering.options.search) == (1, "exact")
    assert clustering.recall is None


def test_a_higher_resolution_gives_more_clusters():
    values = np.random.default_rng(0).random((600, 2))
    counts = [fit(values, Leiden(resolution=each))[1].max() for each in (0.1, 1, 10)]
    assert counts[0] < counts[1] < counts[2]


@pytest.mark.parametrize("k", [1, 2, 3, 7, 40, 89, 90])
def test_any_k_is_met(k):
    assert len(set(fit(topics([30] * 3)[0], Leiden(k=k))[1])) == k


def test_broad_topics_stay_apart_beside_tight_little_ones():
    values, truth = topics([250] * 5 + [10] * 6)
    centers = np.array([values[truth == topic].mean(axis=0) for topic in truth])
    # The broad ones touch each other. The little ones hang on them by a few weak edges.
    values -= centers * np.where(truth < 5, 0.72, 0)[:, None]
    labels = fit(values, Leiden(k=5))[1]
    assert adjusted_rand_score(truth[:1250], labels[:1250]) > 0.8


def test_one_large_group_is_not_sliced_to_even_the_sizes():
    values, truth = topics([1200] + [25] * 5)
    assert adjusted_rand_score(truth, fit(values, Leiden(k=6))[1]) == 1


def test_the_nearest_pieces_of_the_graph_join_first():
    truth = np.repeat([0, 1, 2], [60, 60, 20])
    values = np.random.default_rng(0).random((140, 2)) + np.array([0, 5, 100])[truth, None]
    assert fit(values, Leiden(k=2))[1].tolist() == (truth == 2).tolist()


@pytest.mark.parametrize(
    ("kind", "given"),
    [(Leiden, {}), (NJW, {"k": 12}), (NCut, {"k": 12}), (DBSCAN, {}), (HDBSCAN, {})],
)
def test_graph_algorithms_take_the_approximate_search(kind, given, monkeypatch):
    monkeypatch.setattr(cells, "FEWEST_ROWS", 100)
    searched, search = [], cells.search
    monkeypatch.setattr(cells, "search", lambda *a: searched.append(search(*a)) or searched[-1])
    values, truth = topics([330] * 12)
    clustering, labels = fit(values, kind(search="approximate", **given))
    assert adjusted_rand_score(truth, labels) > 0.97
    assert clustering.recall == min(recall for _, recall in searched) > 0.94
