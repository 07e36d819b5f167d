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
from service.context import Context
from service.neighbors.vote import Classifier, enrol
from service.pairwise.index import Index
from service.pairwise.nearest import nearest

INPUTS = (
    "digits",
    "photo 100,000",
    "blobs 200,000x2",
    "blobs 30,000x16",
    "normal 20,000x16",
    "normal 10,000x128",
    "normal 4,000x784",
)
K = 10


def cases():
    for name in INPUTS:
        values = table(name)
        yield Case(
            "neighbours",
            name,
            partial(search, values),
            _peers(values),
            _same_distances,
            2,
            _same_distances,
        )
    digits = table("digits")
    known, queries, classes = digits[:1400], digits[1400:], np.arange(1400) % 10
    peer = KNeighborsClassifier(5, algorithm="brute", metric=plain.view_distance)
    peers = {
        "scikit-learn, compiled callable": lambda: peer.fit(known, classes).predict_proba(queries)
    }
    yield Case(
        "view KNN", "digits", partial(_vote, known, classes, queries), peers, np.allclose, 30
    )


def search(values):
    metric, rows = prepared(values)
    return nearest(Index(metric, rows), rows, K, Context(), own=True).distances


def _vote(known, classes, queries):
    metric, rows = prepared(known, "view")
    classifier = Classifier.of(metric, enrol(metric, rows, classes)[0], 10)
    return classifier.vote(queries, 5, False, Context()).shares


def _peers(values):
    def library(kind, algorithm):
        model = kind(n_neighbors=K + 1, algorithm=algorithm, n_jobs=-1)
        return model.fit(values).kneighbors(values)[0][:, 1:]

    def flat():
        singles = values.astype(np.float32)
        return np.sqrt(faiss.knn(singles, singles, K + 1)[0][:, 1:])

    algorithm = "kd_tree" if values.shape[1] < 10 else "brute"
    peers = {
        "scikit-learn": partial(library, NearestNeighbors, algorithm),
        "intelex": partial(library, intelex.NearestNeighbors, algorithm),
    }
    if algorithm == "brute":
        return peers | {"faiss (float32)": flat}
    return peers | {"SciPy": lambda: KDTree(values).query(values, K + 1, workers=-1)[0][:, 1:]}


def _same_distances(ours, theirs):
    return np.allclose(ours, theirs, rtol=1e-3, atol=1e-3)
