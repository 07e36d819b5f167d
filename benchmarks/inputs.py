"""The tables that are timed, and Nearkin called on bare arrays as the peers are."""

from dataclasses import replace
from functools import cache

import numpy as np
from sklearn import datasets

from schemas.algorithms import ALGORITHMS
from schemas.limits import Limits
from schemas.metrics import METRICS
from service.clustering import registry
from service.core.context import Context
from service.core.layout import Layout
from service.geometry.points import distinct
from service.geometry.rows import Rows
from service.metrics.registry import fit_metric

LIMITS = Limits()
"""A server reads its settings once, not for each request."""


@cache
def table(name):
    """A bundled dataset, `photo N` (pixels of a photograph), `blobs NxM` or `normal NxM`."""
    kind, _, shape = name.partition(" ")
    rng = np.random.default_rng(0)
    if not shape:
        return np.ascontiguousarray(getattr(datasets, f"load_{kind}")().data)
    rows, *columns = (int(size.replace(",", "")) for size in shape.split("x"))
    if kind == "photo":
        colours = datasets.load_sample_image("china.jpg").astype(float)
        places = np.indices(colours.shape[:2]).reshape(2, -1).T / 2
        return rng.permutation(np.column_stack([colours.reshape(-1, 3), places]))[:rows]
    if kind == "normal":
        return rng.normal(size=(rows, *columns))
    return datasets.make_blobs(
        rows, *columns, centers=20, cluster_std=2.0 if columns[0] > 2 else 0.3, random_state=0
    )[0]


def prepared(values, metric="euclidean", kinds=None, **options):
    layout = Layout.numeric(values.shape[1])
    layout = replace(layout, kinds=kinds) if kinds else layout
    fitted, rows = fit_metric(METRICS[metric](**options), values, layout, Context(limits=LIMITS))
    return fitted, Rows(rows)


def clustered(values, algorithm, metric="euclidean", **options):
    """The clustering, and a label per row."""
    points, positions = distinct(*prepared(values, metric))
    clustering = registry.fit(points, ALGORITHMS[algorithm](**options), Context(limits=LIMITS))
    return clustering, clustering.labels[positions]
