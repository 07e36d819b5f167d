"""Distance matrices."""

from functools import partial

import gower
import numpy as np
import pandas as pd
import simsimd
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn.metrics import pairwise_distances

from benchmarks import plain
from benchmarks.harness import Case
from benchmarks.inputs import prepared, table
from schemas.metrics import METRICS
from service.core.context import Context
from service.core.cores import CORES
from service.geometry.matrix import cross_matrix
from service.geometry.products import returned_matrix
from service.geometry.rows import Rows

_NOT_IN_SCIPY = ("view", "gower", "laflin", "haversine", "dtw", "precomputed")
CLASSIC = [name for name in METRICS if name not in _NOT_IN_SCIPY]
INPUTS = ("normal 3,000x4", "normal 3,000x32", "normal 1,000x784")
# Where the peer is one matrix product, the target is to draw level.
BLAS = ("euclidean", "cosine")


def cases():
    for columns, rows, target in (
        (4, 2000, 2),
        (16, 1000, 2),
        (64, 512, None),
        (196, 256, None),
        (784, 128, 50),
    ):
        name = f"normal {rows:,}x{columns}"
        # Two tables, so that symmetry helps neither side.
        queries, values = table(name) + 0.5, table(name)
        ours = partial(_cross, queries, values)
        peers = {"compiled double loop": partial(plain.view_matrix, queries, values)}
        yield Case("view", name, ours, peers, _close, target)
    for metric in CLASSIC:
        for name in INPUTS:
            values = table(name)
            if metric in ("mahalanobis", "minkowski") and values.shape[1] > 100:
                name, values = "normal 600x128", table("normal 600x128")  # The peer is slow.
            if metric in ("hamming", "jaccard"):
                name = name.replace("1,000", "2,000")  # As bits, fewer rows take too little time.
                values = table(name)
                values = (values > np.median(values, axis=0)).astype(float)
            target = 1 if metric in BLAS and values.shape[1] > 100 else 2
            yield Case(
                metric,
                name,
                partial(_square, values, metric),
                _peers(values, metric),
                _close,
                target,
            )
    rng = np.random.default_rng(0)
    numbers, codes = rng.normal(size=(2000, 6)), rng.integers(0, 5, (2000, 4))
    frame = pd.DataFrame(
        np.hstack([numbers.astype(object), np.array(list("abcde"), object)[codes]])
    )
    kinds = ("numeric",) * 6 + ("nominal",) * 4
    peers = {"gower": lambda: gower.gower_matrix(frame, cat_features=[False] * 6 + [True] * 4)}
    values = np.hstack([numbers, codes])
    yield Case(
        "gower", "mixed 2,000x10", partial(_square, values, "gower", kinds), peers, _close, 100
    )
    yield Case("laflin", "mixed 2,000x10", partial(_square, values, "laflin", kinds))


def _square(values, metric, kinds=None):
    fitted, rows = prepared(values, metric, kinds)
    return returned_matrix(fitted, rows, rows, Context())


def _cross(queries, values):
    metric, rows = prepared(values, "view")
    return cross_matrix(metric, Rows(queries), rows, Context())


def _peers(values, metric):
    name = "cityblock" if metric == "manhattan" else metric
    options = {"p": 3} if metric == "minkowski" else {}
    given = values.astype(bool) if metric == "jaccard" else values
    peers = {"SciPy pdist": lambda: squareform(pdist(given, name, **options))}
    if values.shape[1] < 100 and metric not in ("mahalanobis", "minkowski"):
        peers["SciPy cdist"] = lambda: cdist(given, given, name, **options)
    if metric in BLAS:
        peers["scikit-learn"] = lambda: pairwise_distances(values, metric=metric)
        peers["simsimd"] = lambda: np.asarray(simsimd.cdist(values, values, metric, threads=CORES))
    elif metric in ("hamming", "jaccard"):
        peers["simsimd"] = partial(_packed, values, metric)
    elif metric == "manhattan":
        peers["scikit-learn"] = lambda: pairwise_distances(values, metric=metric, n_jobs=CORES)
    return peers


def _packed(values, metric):
    packed = np.packbits(values.astype(bool), axis=1)
    matrix = np.asarray(simsimd.cdist(packed, packed, metric, dtype="bin8", threads=CORES))
    return matrix / values.shape[1] if metric == "hamming" else matrix


def _close(ours, theirs):
    # Some peers work in single precision, and give two all-zero rows a Jaccard distance of 1.
    return np.allclose(ours[ours > 0], theirs[ours > 0], rtol=1e-5, atol=1e-6)
