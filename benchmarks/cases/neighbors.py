"""Exact nearest neighbours, index included, and the vote."""

from functools import partial

import faiss
import numpy as np
from scipy.spatial import KDTree
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors
from sklearnex import neighbors as intelex

from benchmarks import plain
from benchmarks.harness import Case
from benchmarks.inputs import prepared, table
from service.core.context import Context
from service.geometry.rows import Rows
from service.geometry.search.index import Index
from service.geometry.search.nearest import nearest
from service.knn.vote import Classifier, collect_voters
from service.metrics.haversine import EARTH_RADIUS

INPUTS = (
    "photo 100,000",
    "blobs 200,000x2",
    "blobs 30,000x16",
    "normal 20,000x16",
    "normal 10,000x128",
    "normal 1,200x300",
    "normal 4,000x784",
)
HALVED = ("photo 200,000", "blobs 60,000x24", "normal 20,000x48", "normal 8,000x384")
K = 10


def cases():
    for name in INPUTS:
        values = table(name)
        ours, peers = partial(search, values), _peers(values, values)
        yield Case("neighbours", name, ours, peers, _same_distances, 2, _same_distances)
    for name in HALVED:
        values, queries = np.array_split(table(name), 2)
        ours, peers = partial(search, values, queries), _peers(values, queries)
        yield Case("neighbours of queries", name, ours, peers, _same_distances, 2, _same_distances)
    towns = table("blobs 200,000x2") * 4
    world = np.random.default_rng(0).uniform([-90, -180], [90, 180], (100_000, 2))
    for name, places in (("towns 200,000", towns), ("world 100,000", world)):
        ours, peers = (
            partial(search, places, metric="haversine"),
            {"scikit-learn": partial(_ball_tree, places)},
        )
        yield Case("haversine neighbours", name, ours, peers, _same_distances, 2)
    digits = table("digits")
    known, queries, classes = digits[:1400], digits[1400:], np.arange(1400) % 10
    peer = KNeighborsClassifier(5, algorithm="brute", metric=plain.view_distance)
    peers = {
        "scikit-learn, compiled callable": lambda: peer.fit(known, classes).predict_proba(queries)
    }
    yield Case(
        "view KNN", "digits", partial(_vote, known, classes, queries), peers, np.allclose, 30
    )


def search(values, queries=None, metric="euclidean"):
    metric, rows = prepared(values, metric)
    own = queries is None
    return nearest(
        Index(metric, rows), rows if own else Rows(queries), K, Context(), own=own
    ).distances


def _ball_tree(places):
    model = NearestNeighbors(n_neighbors=K, algorithm="ball_tree", metric="haversine", n_jobs=-1)
    return EARTH_RADIUS * model.fit(np.radians(places)).kneighbors()[0]


def _vote(known, classes, queries):
    metric, rows = prepared(known, "view")
    classifier = Classifier.of(metric, collect_voters(metric, rows, classes)[0], 10)
    return classifier.vote(Rows(queries), 5, False, Context()).shares


def _peers(values, queries):
    own = int(queries is values)  # Each row then finds itself first.

    def library(kind, algorithm):
        model = kind(n_neighbors=K + own, algorithm=algorithm, n_jobs=-1)
        return model.fit(values).kneighbors(queries)[0][:, own:]

    def flat():
        singles = values.astype(np.float32)
        return np.sqrt(
            faiss.knn(singles if own else queries.astype(np.float32), singles, K + own)[0][:, own:]
        )

    algorithm = "kd_tree" if values.shape[1] < 10 else "brute"
    peers = {
        "scikit-learn": partial(library, NearestNeighbors, algorithm),
        "intelex": partial(library, intelex.NearestNeighbors, algorithm),
    }
    if algorithm == "brute":
        return peers | {"faiss (float32)": flat}
    return peers | {"SciPy": lambda: KDTree(values).query(queries, K + own, workers=-1)[0][:, own:]}


def _same_distances(ours, theirs):
    return np.allclose(ours, theirs, rtol=1e-3, atol=1e-3)
