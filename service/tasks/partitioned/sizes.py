"""Clusters' sizes over all the rows, which a sample only estimates."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from schemas.operations.cluster import ClusterOptions
from service.clustering.min_size import with_min_size
from service.core.arrays import Floats, Ints
from service.core.context import Context
from service.geometry.points import Points
from service.tables.raw_table import RawTable
from service.tasks.cluster import Settled
from service.tasks.fit import Fitted
from service.tasks.labelling import label_rows
from service.tasks.model import Model
from service.tasks.partitioned.passes import Source

# Added to each size, so that rounding takes none below `min_size` and no weight is 0.
_SLACK = 1e-6


def row_weights(labels: Ints, sizes: NDArray[np.number]) -> Floats:
    """For the sample's rows, such that each cluster weighs its size. Noise weighs 1."""
    shares = (sizes + _SLACK) / np.bincount(labels + 1)[1:]
    return np.append(shares, 1.0)[labels]


def with_true_min_size(
    fitted: Fitted, options: ClusterOptions, source: Source, context: Context
) -> Fitted:
    """One pass counts the clusters, and any that are too small join their nearest."""
    clustering, points = fitted.clustering, fitted.space.points
    bare = options.model_copy(update={"details": False, "save": False})
    model = Settled.of(fitted, bare, None, context.quiet()).model()
    job = model, options, int(clustering.labels.max()) + 1
    sizes = np.sum(source.scan("sizes", _sizes, job, context.quiet()), axis=0)
    weighed = Points(points.metric, points.rows, row_weights(clustering.labels, sizes))
    clustering = clustering.by_falling_size(weighed.weights)
    merged = with_min_size(weighed, clustering, options.min_size or 0, context.unmetered())
    return replace(fitted, clustering=merged)


def _sizes(job: tuple[Model, ClusterOptions, int], raw: RawTable, _: int, context: Context) -> Ints:
    model, options, count = job
    table = model.spec.encoder.read(raw, options, context, features_only=True)
    labels, _found = label_rows(model, model.metric(), table, False, context)
    return np.bincount(labels + 1, minlength=count + 1)[1:]
