import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs

from service.core.context import Context
from tests.support import points_of


def test_neighbor_graph_follows_its_formula():
    points, _ = points_of(
        "manhattan", make_blobs(300, 2, centers=14, cluster_std=0.05, random_state=0)[0]
    )
    distances = cdist(points.rows.whole(), points.rows.whole(), "cityblock")
    ranked = np.sort(distances, axis=1)
    edges = (distances <= ranked[:, [10]]) | (minimum_spanning_tree(distances).toarray() > 0)
    weights = np.maximum(np.exp(-(distances**2) / np.outer(ranked[:, 7], ranked[:, 7])), 1e-4)
    expected = weights * (edges | edges.T) * (distances > 0)
    np.testing.assert_allclose(points.graph(Context()).affinity.toarray(), expected, rtol=1e-9)
