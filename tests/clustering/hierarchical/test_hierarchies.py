"""Agglomerative clustering against SciPy, and Genie against its definition."""

import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import pdist, squareform

from schemas.algorithms import Agglomerative, Genie
from service.clustering import registry
from service.core.context import Context
from tests.clustering.cases import clustered, lumpy, same_partition
from tests.support import matrix_of, points_of

LINKAGES = ("single", "complete", "average", "ward")


@pytest.mark.parametrize("repeats", [False, True])
@pytest.mark.parametrize(
    ("rows", "columns"), [(2, 3), (33, 3), (64, 3), (96, 1), (500, 3), (300, 70)]
)
@pytest.mark.parametrize("linkage", LINKAGES)
def test_heights_and_cuts_are_scipys(linkage, rows, columns, repeats):
    values, k = lumpy(rows, columns, repeats), min(rows, 7)
    expected = hierarchy.linkage(values, linkage)
    clustering, labels = clustered(values, Agglomerative(k=k, linkage=linkage))
    assert hierarchy.is_valid_linkage(clustering.merges)
    np.testing.assert_allclose(clustering.merges[:, 2], expected[1 - rows :, 2], rtol=1e-9)
    assert same_partition(labels, hierarchy.cut_tree(expected, k)[:, 0])


@pytest.mark.parametrize("linkage", LINKAGES)
def test_threshold_is_scipys(linkage):
    values = lumpy(200, 2, repeats=True)
    expected = hierarchy.fcluster(hierarchy.linkage(values, linkage), 0.9, "distance")
    _, labels = clustered(values, Agglomerative(threshold=0.9, linkage=linkage))
    assert same_partition(labels, expected)


@pytest.mark.parametrize("linkage", ["complete", "average"])
def test_costly_distances_are_looked_up_to_the_same_effect(linkage):
    values = lumpy(150, 40)
    expected = hierarchy.linkage(squareform(matrix_of("view", values)), linkage)
    clustering, _ = clustered(values, Agglomerative(k=2, linkage=linkage), "view")
    np.testing.assert_allclose(clustering.merges[:, 2], expected[:, 2], rtol=1e-9)


@pytest.mark.parametrize("columns", [4, 70])
def test_ward_under_cosine_is_ward_on_unit_rows(columns):
    values = lumpy(90, columns)
    expected = hierarchy.ward(values / np.linalg.norm(values, axis=1, keepdims=True))
    clustering, _ = clustered(values, Agglomerative(k=2), "cosine")
    assert clustering.options.linkage == "ward"
    np.testing.assert_allclose(clustering.merges[:, 2], expected[:, 2], rtol=1e-9)


@pytest.mark.parametrize("linkage", LINKAGES)
def test_every_merge_on_a_grid_of_ties_joins_a_closest_pair(linkage):
    points, _ = points_of("euclidean", np.indices((9, 9)).reshape(2, -1).T * 0.1)
    merges = registry.fit(points, Agglomerative(k=1, linkage=linkage), Context()).merges
    matrix, members = squareform(pdist(points.rows.whole())), [[row] for row in range(81)]
    for left, right, height, _ in merges:
        a, b = members[int(left)], members[int(right)]
        between = matrix[np.ix_(a, b)]
        gap = np.linalg.norm(
            points.rows.whole()[a].mean(axis=0) - points.rows.whole()[b].mean(axis=0)
        )
        ward = gap * np.sqrt(2 / (1 / len(a) + 1 / len(b)))
        expected = (between.min(), between.max(), between.mean(), ward)[LINKAGES.index(linkage)]
        assert height == pytest.approx(expected)
        members.append(a + b)


def plain_genie(rows, weights, k):
    tree = minimum_spanning_tree(squareform(pdist(rows))).tocoo()
    edges = [(tree.row[edge], tree.col[edge]) for edge in np.argsort(tree.data)]
    labels = np.arange(len(rows))
    while len(edges) >= k:
        size_of = np.bincount(labels, weights)
        sizes = size_of[size_of > 0]
        unequal = np.abs(sizes[:, None] - sizes).sum() / 2 > 0.3 * (len(sizes) - 1) * sizes.sum()
        edge = next(e for e in edges if not unequal or sizes.min() in size_of[labels[list(e)]])
        edges.remove(edge)
        labels[labels == labels[edge[1]]] = labels[edge[0]]
    return labels


@pytest.mark.parametrize("repeats", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_genie_follows_its_definition(seed, repeats):
    points, _ = points_of("euclidean", lumpy(200, 2, repeats, seed))
    for k in (2, 5, 30):
        clustering = registry.fit(points, Genie(k=k), Context())
        assert same_partition(
            clustering.labels, plain_genie(points.rows.whole(), points.weights, k)
        )
    assert hierarchy.is_valid_linkage(clustering.merges)
    assert hierarchy.is_monotonic(clustering.merges)
