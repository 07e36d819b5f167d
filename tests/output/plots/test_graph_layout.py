import numpy as np
from scipy.spatial import KDTree

from service.core.context import Context
from service.geometry.rows import Rows
from service.metrics.registry import euclidean_metric
from service.output.plots.graph_layout import lay_out
from service.output.plots.projection import project

TOPICS = np.arange(400) % 20
ROWS = np.eye(20, 60)[TOPICS] + 0.1 * np.random.default_rng(0).normal(size=(400, 60))


def purity(points):
    return (TOPICS[KDTree(points).query(points, 6)[1]] == TOPICS[:, None]).mean()


def test_groups_that_overlap_in_a_projection_show_apart():
    metric, rows = euclidean_metric(60), Rows(ROWS)
    start, _ = project(metric, rows, Context())
    points = lay_out(metric, rows, start, Context())
    assert purity(start) < 0.7
    assert purity(points) > 0.98
    assert np.array_equal(points, lay_out(metric, rows, start, Context()))


def test_the_scatter_lays_out_the_graph_only_where_two_axes_show_little(words, blobs):
    wide = words("cluster", data=[{"v": row} for row in ROWS.tolist()], algorithm="kmeans", k=20)
    assert any("nearest neighbours" in text for text in wide)
    assert any("of the spread" in text for text in words("cluster", **blobs, k=3))
