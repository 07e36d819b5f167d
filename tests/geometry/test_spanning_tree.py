import numpy as np
import pytest
from scipy.sparse.csgraph import minimum_spanning_tree

from schemas.metrics import METRICS
from service.core.context import Context
from service.geometry.spanning_tree import spanning_tree
from tests.geometry.cases import CONTEXT, clumps, table
from tests.support import Threads, points_of


@pytest.mark.parametrize("count", [1, 2, 9, 150, 1200])
@pytest.mark.parametrize("name", [name for name in METRICS if name != "mahalanobis"])
def test_spanning_trees_match_scipy(name, count):
    values, options = clumps(name, count, 3)
    points, _ = points_of(name, values, **options)
    square = points.matrix(CONTEXT)
    floors = np.sort(square)[:, min(4, len(points) - 1)]
    reach = np.maximum(square, np.maximum.outer(floors, floors))
    for lengths, given in ((square, None), (reach, floors)):
        expected = np.sort(minimum_spanning_tree(np.triu(lengths + 1, 1)).data - 1)
        tree = points.spanning_tree(CONTEXT, given)
        np.testing.assert_allclose(tree.lengths, expected, atol=1e-12)
        np.testing.assert_array_equal(tree.lengths, lengths[tree.left, tree.right])
        radius, lists = np.quantile([0, *tree.lengths], 0.9), points.neighbors(3, CONTEXT)
        forest = spanning_tree(points.index, lists, CONTEXT, given, radius)
        np.testing.assert_array_equal(forest.right, tree.right[tree.lengths <= radius])


def test_a_tree_full_of_ties_is_the_same_on_any_number_of_threads():
    values = np.random.default_rng(0).integers(0, 12, (6000, 4)) ** 2
    one, two = (
        points_of("manhattan", values)[0].spanning_tree(Context(host=Threads(count)))
        for count in (1, 2)
    )
    np.testing.assert_array_equal(one, two)


@pytest.mark.parametrize(("name", "columns"), [("euclidean", 2), ("manhattan", 3), ("view", 30)])
def test_trees_of_distant_groups_match_scipy(name, columns):
    values = table("normal", 1600, columns) + 40 * table("normal", 8, columns).repeat(200, axis=0)
    points, _ = points_of(name, values)
    square = points.matrix(Context())
    floors = np.sort(square)[:, 4]
    for given in (None, floors):
        reach = square if given is None else np.maximum(square, np.maximum.outer(floors, floors))
        expected = np.sort(minimum_spanning_tree(np.triu(reach, 1)).data)
        tree = points.spanning_tree(Context(), given)
        np.testing.assert_allclose(tree.lengths, expected, rtol=1e-11)
