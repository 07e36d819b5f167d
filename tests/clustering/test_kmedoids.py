import numpy as np
import pytest

from schemas.algorithms import KMedoids
from service.clustering import registry
from service.core.context import Context
from tests.clustering.cases import clustered, lumpy
from tests.support import matrix_of, points_of


@pytest.mark.parametrize("k", [1, 2, 6, 40])
@pytest.mark.parametrize(("metric", "columns"), [("euclidean", 2), ("cosine", 4), ("view", 40)])
def test_no_swap_improves_the_medoids(metric, columns, k):
    values = lumpy(130, columns, repeats=True)
    points, positions = points_of(metric, values)
    clustering = registry.fit(points, KMedoids(k=k), Context())
    matrix = matrix_of(metric, values)
    own = matrix[:, [np.argmax(positions == medoid) for medoid in clustering.medoids]]
    assert clustering.converged
    assert clustering.objective == pytest.approx(own.min(axis=1).sum())
    assert (clustering.labels[positions] == own.argmin(axis=1)).all()
    for place in range(k):
        rest = np.delete(own, place, axis=1).min(axis=1, initial=np.inf)
        assert np.minimum(matrix, rest).sum(axis=1).min() >= clustering.objective * (1 - 1e-9)


@pytest.mark.parametrize(("rows", "columns"), [(1100, 22), (4200, 5)])
def test_medoids_from_a_stored_matrix_and_sampled_seeds_ignore_the_units(rows, columns):
    values = lumpy(rows, columns)
    small, large = (clustered(values * unit, KMedoids(k=5), "view")[0] for unit in (1, 2.0**30))
    np.testing.assert_array_equal(small.medoids, large.medoids)
