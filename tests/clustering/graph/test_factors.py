import numpy as np
import pytest
from scipy.sparse import diags_array, random_array

from service.clustering.graph.factors import solver


@pytest.mark.parametrize("rows", [1, 30, 400])
def test_the_solution_matches_a_dense_solve(rows):
    rng = np.random.default_rng(rows)
    ties = random_array((rows, rows), density=min(1, 3 / rows), rng=rng)
    ties = ties + ties.T
    matrix, vector = (diags_array(ties.sum(axis=1) + 0.01) - ties).tocsr(), rng.normal(size=rows)
    expected = np.linalg.solve(matrix.toarray(), vector)
    np.testing.assert_allclose(solver(matrix)(vector), expected, rtol=1e-9, atol=1e-11)
