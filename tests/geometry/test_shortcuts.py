"""Bounds, shortlists and scouts spare work, and must never change an answer."""

import numpy as np
import pytest
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist

from service.core.context import Context, Host
from service.geometry import blocks, matrix
from service.geometry.rows import Rows
from service.geometry.search.index import Index
from service.geometry.search.nearest import nearest
from service.geometry.search.screen import worth_screening
from service.simd.kernel import Tiles
from service.simd.lanes import WIDTH
from tests.support import Threads, fitted, points_of


def table(kind, rows, columns):
    rng = np.random.default_rng(rows + columns)
    normal = rng.normal(size=(rows, columns))
    return {
        "normal": normal,
        "clumps": normal + 8 * rng.normal(size=(9, columns))[rng.integers(0, 9, rows)],
        "flags": (normal > 1).astype(float),
        "copies": normal[rng.integers(0, 1 + rows // 25, rows)],
        "tails": rng.standard_cauchy((rows, columns)),
    }[kind]


KINDS = ["normal", "clumps", "flags", "copies", "tails"]


@pytest.mark.parametrize(("rows", "columns", "k"), [(2601, 9, 1), (2049, 70, 12)])
@pytest.mark.parametrize("kind", KINDS)
def test_a_sweep_of_several_blocks_matches_scipy(kind, rows, columns, k):
    values = table(kind, rows, columns)
    index, square = Index(*fitted("euclidean", values)), cdist(values, values)
    np.fill_diagonal(square, np.inf)
    assert worth_screening(index, rows, k)
    one, two = (nearest(index, index.rows, k, Context(host=Threads(n)), own=True) for n in (1, 2))
    np.testing.assert_array_equal(one.indices, two.indices)
    np.testing.assert_array_equal(one.indices, np.argsort(square, kind="stable")[:, :k])
    np.testing.assert_allclose(one.distances, np.sort(square)[:, :k], rtol=1e-12)


@pytest.mark.parametrize("columns", [9, 40])
@pytest.mark.parametrize("kind", KINDS)
def test_view_shortlists_lose_no_neighbor(kind, columns):
    metric, rows = fitted("view", table(kind, 500, columns))
    square = matrix.square_matrix(metric, rows, Context())
    np.fill_diagonal(square, np.inf)
    lengths = np.sort(square)[:, :6]
    assert metric.tightly_bounded
    for radius in (np.inf, np.median(lengths) * 1.001):
        found = nearest(Index(metric, rows), rows, 6, Context(), radius=radius, own=True)
        expected = np.where(lengths <= radius, lengths, np.inf)
        np.testing.assert_allclose(found.distances, expected, rtol=1e-11)
        claimed = np.where(found.indices < 0, np.inf, np.take_along_axis(square, found.indices, 1))
        np.testing.assert_allclose(claimed, expected, rtol=1e-11)


@pytest.mark.parametrize("name", ["view", "euclidean"])
def test_shortlists_give_the_same_last_digits_on_several_workers(monkeypatch, name):
    class Workers(Host):
        def workers(self):
            return 3

    monkeypatch.setattr(blocks, "_SPREAD_SECONDS", 0)
    index = Index(*fitted(name, table("normal", 2100, 24)))
    radius = np.median(nearest(index, index.rows, 10, Context(), own=True).distances[:, -1])
    one, three = (
        nearest(index, index.rows, 10, Context(host=host), radius=radius, own=True)
        for host in (Host(), Workers())
    )
    np.testing.assert_array_equal(one.distances, three.distances)
    np.testing.assert_array_equal(one.indices, three.indices)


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


@pytest.mark.parametrize(("name", "columns"), [("euclidean", 2), ("manhattan", 3), ("view", 30)])
def test_scouted_trees_match_scipy(name, columns):
    values = table("normal", 1600, columns) + 40 * table("normal", 8, columns).repeat(200, axis=0)
    points, _ = points_of(name, values)
    square = points.matrix(Context())
    floors = np.sort(square)[:, 4]
    for given in (None, floors):
        reach = square if given is None else np.maximum(square, np.maximum.outer(floors, floors))
        expected = np.sort(minimum_spanning_tree(np.triu(reach, 1)).data)
        tree = points.spanning_tree(Context(), given)
        np.testing.assert_allclose(tree.lengths, expected, rtol=1e-11)


@pytest.mark.parametrize("levels", [1, 2, 7, 10**6])
@pytest.mark.parametrize("gaps", [0, 0.6])
def test_leaves_of_one_column_follow_its_order(levels, gaps):
    rng = np.random.default_rng(0)
    values = np.where(rng.random(3200) < gaps, np.nan, rng.integers(0, levels, 3200))
    metric, _ = fitted("manhattan", [0, 1])
    keys = np.nan_to_num(values, nan=np.inf)
    leaves = keys[Index(metric, Rows(values[:, None])).order].reshape(-1, WIDTH)
    np.testing.assert_array_equal(np.sort(leaves).ravel(), np.sort(keys))


def test_similarities_match_numpy():
    distances = np.append(np.linspace(0, 111, 10_001), [200, 1e300])
    found = matrix.to_similarities(distances, 3.0, np.empty_like(distances), Context())
    np.testing.assert_allclose(found[:-2], np.exp(-0.5 * (distances[:-2] / 3) ** 2), rtol=1e-12)
    assert found[[0, -2, -1]].tolist() == [1, 0, 0]
