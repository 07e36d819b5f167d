import numpy as np
import pytest

from service.core.context import Context
from service.geometry import matrix
from service.geometry.rows import Rows
from service.geometry.search.index import Index
from service.geometry.search.nearest import nearest
from service.simd.kernel import Tiles
from service.simd.lanes import WIDTH
from tests.geometry.cases import CONTEXT, KINDS, table
from tests.support import fitted


def test_a_radius_leaves_places_empty():
    metric, rows = fitted("euclidean", [0, 1, 5])
    found = nearest(Index(metric, rows), rows, 2, CONTEXT, radius=1, own=True)
    assert found.indices.tolist() == [[1, -1], [0, -1], [-1, -1]]


@pytest.mark.parametrize("factor", [1, 1e-105, 1e-200, 1e103, 1e200])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("name", "columns"), [("view", 4), ("view", 33), ("euclidean", 3)])
def test_a_bounding_kernel_is_never_above_the_metric(name, columns, kind, factor):
    metric, rows = fitted(name, table(kind, 64, columns) * factor)
    exact, bounds = matrix.square_matrix(metric, rows, Context()), np.empty((64, 64))
    matrix._fill(
        *Tiles(metric.bounding_kernel(), rows.whole(), metric.pack(rows.whole())),
        bounds,
        0,
        64,
        False,
    )
    assert (bounds <= exact * (1 + 1e-11)).all()
    assert (bounds >= exact * (0.9 if name == "view" and factor == 1 else 0.57)).all()


@pytest.mark.parametrize("levels", [1, 2, 7, 10**6])
@pytest.mark.parametrize("gaps", [0, 0.6])
def test_leaves_of_one_column_follow_its_order(levels, gaps):
    rng = np.random.default_rng(0)
    values = np.where(rng.random(3200) < gaps, np.nan, rng.integers(0, levels, 3200))
    metric, _ = fitted("manhattan", [0, 1])
    keys = np.nan_to_num(values, nan=np.inf)
    leaves = keys[Index(metric, Rows(values[:, None])).order].reshape(-1, WIDTH)
    np.testing.assert_array_equal(np.sort(leaves).ravel(), np.sort(keys))
