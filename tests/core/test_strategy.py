"""Forces each path through `strategy`, sees that it ran, and compares the paths' answers."""

import inspect
from importlib import import_module

import numpy as np
import pytest

from schemas.algorithms import HDBSCAN, NJW, Agglomerative, KMeans, KMedoids
from schemas.operations.neighbors import NeighborsOptions
from service.clustering.graph.njw import spectrum_of
from service.core import strategy
from service.core.context import Context, Host
from service.geometry.matrix import square_matrix
from service.geometry.products import returned_matrix
from service.geometry.search.index import Index
from service.geometry.search.nearest import nearest
from service.metrics import minkowski, view
from service.tables.raw_table import array_table
from service.tasks.plan import Inputs
from service.worker import plan_task
from tests.clustering.cases import clustered, lumpy
from tests.support import Threads, fitted, points_of, task_result

VALUES = lumpy(330, 9)


class Workers(Host):
    def workers(self):
        return 3


def neighbors(metric, host=None):
    index, context = Index(*fitted(metric, VALUES)), Context(host=host or Host())
    queries = index.rows.take(slice(100))
    own, asked = (
        nearest(index, index.rows, 5, context, own=True),
        nearest(index, queries, 5, context),
    )
    return np.vstack([*own, *asked])


def nearest_center():
    metric, rows = fitted("manhattan", VALUES)
    return np.hstack(nearest(Index(metric, rows.take(slice(9))), rows, 1, Context()))


def queried():
    tables = {"data": VALUES, "query": np.asfortranarray(np.tile(VALUES, (4, 1)) + 1)}
    inputs = Inputs({name: array_table(None, own, None) for name, own in tables.items()})
    result = plan_task(inputs, NeighborsOptions(scale="standard"), Context()).run().result
    return np.hstack([result.indices, result.distances])


def labels(options, metric="euclidean"):
    return clustered(VALUES, options, metric, Context(host=Threads(2)))[1]


def matrix(metric):
    metric, rows = fitted(metric, VALUES)
    return returned_matrix(metric, rows, rows, Context())


def tree():
    return np.array(points_of("euclidean", VALUES)[0].spanning_tree(Context()))


def eigenvalues():
    return spectrum_of(points_of("euclidean", VALUES[:, :2])[0], NJW(), 9, Context()).values


def profiles():
    options = {"algorithm": "kmeans", "k": 3}
    result = task_result("cluster", VALUES.tolist(), options, Context(host=Threads(2)))
    return [cluster.size for cluster in result.clusters]


def called(path, when=lambda *_, **__: True):
    """A sign that a path ran: a call of this name under `service`, with such arguments."""
    return path, when


def binds(module, kernel):
    return called(f"metrics.{module}.bind", lambda function, *_, **__: function is kernel)


def on_threads(name):
    def when(context, function, parts):
        return context.threads > 1 and name in repr(function)

    return called("core.context.Context.each", when)


QUANTIZED = called("geometry.search.exact.quantized_shortlist")
BOUNDS = called("geometry.search.exact._search", lambda *arguments: len(arguments) == 5)
ELKAN = called("clustering.kmeans.elkan._measure_pairs")
QUANTIZED_CENTERS = called(
    "clustering.kmeans.assignment._assign", lambda _, __, centers, *___: len(centers)
)
STORED = called("geometry.points.square_matrix")
SHIFT_INVERT = called("clustering.graph.spectrum._shift_invert")
SOLVERS = {
    "direct": called("clustering.graph.spectrum._direct"),
    "shift_invert": SHIFT_INVERT,
    "subspace": called("clustering.graph.spectrum.iterate"),
}

# The choice, work that consults it, and for each of its values the sign of that path. A value
# with no sign is the plain path, known by the absence of the others' signs.
CHOICES = [
    (
        "view_is_linear",
        lambda: matrix("view"),
        {True: binds("view", view.linear), False: binds("view", view.direct)},
    ),
    (
        "view_bounds_boxes",
        lambda: neighbors("view"),
        {True: binds("view", view.lower_bound), False: None},
    ),
    ("view_shortlists", lambda: neighbors("view"), {True: BOUNDS, False: None}),
    (
        "cubes_bound_balls",
        lambda: neighbors("euclidean"),
        {True: binds("minkowski", minkowski.chebyshev), False: None},
    ),
    ("is_costly", lambda: labels(KMeans(k=7), "view"), {True: ELKAN, False: None}),
    (
        "search",
        lambda: neighbors("euclidean"),
        {"quantized": QUANTIZED, "bounds": BOUNDS, "tree": None},
    ),
    (
        "scans_in_place",
        lambda: neighbors("cosine"),
        {True: called("geometry.search.code_scans._scan"), False: None},
    ),
    ("scales_when_read", queried, {True: called("geometry.scaled_columns._scaled"), False: None}),
    ("scans_few", nearest_center, {True: called("geometry.search.few._scan"), False: None}),
    ("search", lambda: neighbors("cosine"), {"quantized": QUANTIZED, "tree": None}),
    ("search", lambda: neighbors("view"), {"bounds": BOUNDS, "tree": None}),
    # So short a list leaves queries in doubt, and they go to the tree with a radius each.
    (
        "shortlist_length",
        lambda: neighbors("view"),
        {
            5: called("geometry.search.exact._search", lambda _, __, radii, *___: np.ndim(radii)),
            54: None,
        },
    ),
    ("spanning_tree_neighbors", tree, {1: called("geometry.spanning_tree.search"), 329: None}),
    (
        "keeps_neighbor_lists",
        lambda: labels(HDBSCAN(min_cluster_size=30)),
        {False: called("clustering.density.crowding.nearest"), True: None},
    ),
    (
        "multiplies_matrix",
        lambda: matrix("euclidean"),
        {True: called("geometry.products._to_distances"), False: None},
    ),
    (
        "mirrors_matrix",
        lambda: matrix("canberra"),
        {True: called("geometry.matrix._fill", lambda *arguments: arguments[-1]), False: None},
    ),
    ("stores_distances", lambda: labels(KMedoids(k=5)), {True: STORED, False: None}),
    (
        "stores_distances",
        lambda: labels(Agglomerative(k=5, linkage="average")),
        {True: STORED, False: None},
    ),
    (
        "stores_distances",
        lambda: labels(Agglomerative(k=5)),
        {True: STORED, False: called("clustering.hierarchical.ward.merge_all")},
    ),
    (
        "assigner",
        lambda: labels(KMeans(k=7)),
        {"elkan": ELKAN, "quantized": QUANTIZED_CENTERS, "hamerly": None},
    ),
    ("eigensolver", eigenvalues, SOLVERS),
    ("is_thin", eigenvalues, {True: SHIFT_INVERT, False: SOLVERS["subspace"]}),
    (
        "reorders_graph",
        eigenvalues,
        {
            True: called(
                "clustering.graph.njw.lowest_eigenpairs",
                lambda graph, *_: graph[[0]].toarray().sum() != first_degree(),
            ),
            False: None,
        },
    ),
    (
        "spreads",
        lambda: neighbors("view", Workers()),
        {True: called("core.context.Host.spread"), False: None},
    ),
    ("threads_restarts", lambda: labels(KMeans(k=7)), {True: on_threads("_start"), False: None}),
    ("threads_columns", profiles, {True: on_threads("describe"), False: None}),
]


def first_degree():
    graph = points_of("euclidean", VALUES[:, :2])[0].graph(Context()).affinity
    return graph[[0]].toarray().sum()


def watch(monkeypatch, sign, seen, value):
    path, when = sign
    parent, _, name = f"service.{path}".rpartition(".")
    module, _, last = parent.rpartition(".")
    owner = getattr(import_module(module), last) if last[0].isupper() else import_module(parent)
    function = getattr(owner, name)

    def watched(*arguments, **keywords):
        if when(*arguments, **keywords):
            seen.add(value)
        return function(*arguments, **keywords)

    monkeypatch.setattr(owner, name, watched)


@pytest.mark.parametrize(("choice", "work", "signs"), CHOICES, ids=[case[0] for case in CHOICES])
def test_each_forced_path_runs_and_gives_the_same_answer(monkeypatch, choice, work, signs):
    expected, seen = work(), set()
    for value, sign in signs.items():
        if sign:
            watch(monkeypatch, sign, seen, value)
    for value, sign in signs.items():
        seen.clear()
        monkeypatch.setattr(strategy, choice, lambda *_, value=value: value)
        tolerance = {"rtol": 1e-3, "atol": 1e-7} if work is eigenvalues else {"rtol": 1e-10}
        np.testing.assert_allclose(work(), expected, **tolerance)
        assert seen == ({value} if sign else set())


def test_every_choice_is_forced():
    choices = {name for name, _ in inspect.getmembers(strategy, inspect.isfunction)}
    assert choices == {case[0] for case in CHOICES}


@pytest.mark.parametrize("path", ["quantized", "tree"])
@pytest.mark.parametrize("k", [1, strategy.SORTED_KEYS_UP_TO // 2, strategy.SORTED_LIST_UP_TO + 1])
def test_sorted_lists_and_heaps_find_the_same_rows(monkeypatch, path, k):
    monkeypatch.setattr(strategy, "search", lambda *_: path)
    metric, rows = fitted("euclidean", VALUES.round())
    found = nearest(Index(metric, rows), rows, k, Context())
    ranked = np.argsort(square_matrix(metric, rows, Context()), kind="stable")
    np.testing.assert_array_equal(found.indices, ranked[:, :k])
