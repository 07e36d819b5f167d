"""DBSCAN, HDBSCAN and mean shift against scikit-learn and their definitions."""

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist
from sklearn import cluster
from sklearn.metrics import adjusted_rand_score

from schemas.algorithms import DBSCAN, HDBSCAN, MeanShift
from service.clustering.density import crowding
from service.core.context import Context
from service.geometry.rows import Rows
from tests.clustering.cases import clustered, lumpy, same_partition
from tests.support import points_of


@pytest.mark.parametrize("repeats", [False, True])
@pytest.mark.parametrize("crowd", [1, 2, 9, 40, 200, 500, 5000])
def test_core_distances_count_repeats(crowd, repeats, monkeypatch):
    monkeypatch.setattr(crowding, "_BLOCK_NEIGHBORS", 20_000)
    values = lumpy(500, 3, repeats)
    points, positions = points_of("euclidean", values)
    ranked = np.pad(np.sort(cdist(values, values)), ((0, 0), (0, 5000)), constant_values=np.inf)
    cores, _ = crowding.core_distances(points, crowd, Context())
    np.testing.assert_allclose(cores[positions], ranked[:, crowd - 1])


@pytest.mark.parametrize("repeats", [False, True])
@pytest.mark.parametrize(
    ("eps", "min_samples"), [(0.05, 1), (0.2, 2), (0.3, 5), (0.6, 30), (1.2, 150), (100, 4)]
)
def test_dbscan_has_scikit_learns_cores_and_nearest_core_borders(eps, min_samples, repeats):
    values = lumpy(1500, 2, repeats)
    peer = cluster.DBSCAN(eps, min_samples=min_samples).fit(values)
    cores = peer.core_sample_indices_
    nearest = cores[cdist(values, values[cores]).argmin(axis=1)]
    _, labels = clustered(values, DBSCAN(eps=eps, min_samples=min_samples))
    assert same_partition(labels, np.where(peer.labels_ < 0, -1, peer.labels_[nearest]))


@pytest.mark.parametrize("options", [DBSCAN(min_samples=99), HDBSCAN(min_cluster_size=99)])
def test_all_noise_comes_with_a_warning(options):
    context = Context()
    _, labels = clustered(lumpy(20, 2), options, context=context)
    assert set(labels) == {-1}
    assert [warning.code for warning in context.warnings] == ["weak_structure"]


def test_the_default_eps_reaches_a_neighbour_when_every_row_is_a_core():
    assert clustered([0, 1, 2, 9, 10, 11], DBSCAN(min_samples=1))[1].tolist() == [0, 0, 0, 1, 1, 1]


def plain_hdbscan(values, size):
    """Lower the level through every mutual reachability, and keep the most stable clusters."""
    distances = cdist(values, values)
    cores = np.sort(distances)[:, size - 1]
    reach = np.maximum(distances, np.maximum.outer(cores, cores))

    def descend(members, level):
        rows, stability = members, 0.0
        for height in np.unique(reach[reach < level])[::-1]:
            # Each step removes the edges of length `height`.
            stability += len(rows) * (1 / height - 1 / level)
            level = height
            count, parts = connected_components(reach[np.ix_(rows, rows)] < height)
            large = [rows[parts == part] for part in range(count) if (parts == part).sum() >= size]
            if len(large) != 1:
                break
            rows = large[0]
        children = [descend(part, level) for part in large]
        below = sum(value for value, _ in children)
        if not children or (stability >= below and len(members) < len(values)):
            return stability, [members]
        return below, [found for _, chosen in children for found in chosen]

    labels = np.full(len(values), -1)
    for label, members in enumerate(descend(np.arange(len(values)), np.inf)[1]):
        labels[members] = label
    return labels


@pytest.mark.parametrize(("size", "repeats"), [(2, False), (5, False), (4, True), (9, True)])
def test_hdbscan_follows_its_definition(size, repeats):
    values = lumpy(40, 2, repeats, seed=size)
    _, labels = clustered(values, HDBSCAN(min_cluster_size=size))
    assert same_partition(labels, plain_hdbscan(values, size))


@pytest.mark.parametrize("repeats", [False, True])
@pytest.mark.parametrize("size", [15, 80])
def test_hdbscan_is_scikit_learns_but_for_ties(size, repeats):
    values = lumpy(800, 3, repeats)
    expected = cluster.HDBSCAN(size, copy=True).fit_predict(values)
    _, labels = clustered(values, HDBSCAN(min_cluster_size=size))
    assert adjusted_rand_score(labels, expected) > 0.98


@pytest.mark.parametrize("options", [DBSCAN(), HDBSCAN()])
def test_a_new_row_far_from_everything_is_noise(options):
    values = lumpy(300, 2)
    clustering, labels = clustered(values, options)
    label = clustering.labeller.bind(points_of("euclidean", values)[0].metric)
    member = labels.argmax()
    new = np.array([values[member] + 1e-6, [1e3, 1e3]])
    assert label(Rows(new), Context()).tolist() == [labels[member], -1]


@pytest.mark.parametrize("repeats", [False, True])
def test_mean_shift_finds_scikit_learns_peaks(repeats):
    values = lumpy(100, 2, repeats)
    peer = cluster.MeanShift(bandwidth=1.5).fit(values)
    clustering, labels = clustered(values, MeanShift(bandwidth=1.5))
    assert clustering.converged
    assert same_partition(labels, peer.labels_)


def test_mean_shift_under_manhattan_rests_at_medians():
    values = lumpy(400, 2)
    clustering, _ = clustered(values, MeanShift(bandwidth=2), "manhattan")
    for peak in clustering.labeller.rows.whole():
        inside = values[np.abs(values - peak).sum(axis=1) <= 2]
        np.testing.assert_allclose(peak, np.median(inside, axis=0))
