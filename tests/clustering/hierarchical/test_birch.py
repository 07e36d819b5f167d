from sklearn import cluster

from schemas.algorithms import Birch
from service.clustering import registry
from service.core.context import Context
from tests.clustering.cases import clustered, lumpy, same_partition
from tests.support import points_of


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
