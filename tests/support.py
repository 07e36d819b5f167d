"""Shortcuts for tests that work below the HTTP layer."""

from tempfile import TemporaryDirectory

import numpy as np

from schemas.limits import Limits
from schemas.metrics import METRICS
from schemas.registry import OPERATIONS
from service.core.context import Context, Host
from service.core.layout import Layout
from service.geometry.matrix import square_matrix
from service.geometry.points import distinct
from service.geometry.rows import Rows
from service.metrics.registry import fit_metric
from service.storage.library import Library
from service.tables.partitions import joined, split
from service.tables.read.files import read_json
from service.tasks.plan import Inputs
from service.worker import plan_task


class Threads(Host):
    def __init__(self, count):
        self.count = count

    def threads(self):
        return self.count


def fitted(name, values, kinds=None, weights=None, context=None, **options):
    """The metric and its prepared rows."""
    values = np.ascontiguousarray(values, dtype=float).reshape(len(values), -1)
    plain = Layout.numeric(values.shape[1])
    weights = plain.weights if weights is None else np.array(weights, dtype=float)
    layout = Layout(plain.names, tuple(kinds or plain.kinds), weights)
    metric, prepared = fit_metric(METRICS[name](**options), values, layout, context or Context())
    return metric, Rows(prepared)


def placed(metric, values):
    """New rows, prepared for a fitted metric."""
    return Rows(metric.prepare(np.asarray(values, dtype=float), Context()))


def matrix_of(name, values, **options):
    return square_matrix(*fitted(name, values, **options), Context())


def points_of(name, values, **options):
    """The distinct rows, and each input row's position among them."""
    return distinct(*fitted(name, values, **options))


def suited(name, rows, columns=5, seed=0):
    """Random values of the kind that the metric is for, and the options that describe them."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(rows, columns))
    if name in ("hamming", "jaccard"):
        return (rng.random((rows, 4 * columns)) < 0.4).astype(float), {}
    if name in ("gower", "laflin"):
        mixed = np.column_stack([values, rng.integers(0, 3, (rows, 2))])
        return mixed, {"kinds": ["numeric"] * columns + ["nominal"] * 2}
    if name == "haversine":
        return rng.uniform([-90, -180], [90, 180], (rows, 2)), {}
    if name == "precomputed":
        return matrix_of("manhattan", values), {}
    return values, {}


def task_result(operation, data, options, context):
    """Runs a task in this process, where a test can set its host and watch its calls."""
    inputs = Inputs({"data": read_json(data, context.limits)})
    chosen = OPERATIONS[operation].options.model_validate(options)
    return plan_task(inputs, chosen, context).run().result


def through_storage(
    raw,
):
    """The raw table as it comes back from a dataset."""
    with TemporaryDirectory() as folder:
        library = Library(folder).for_request("d" * 32, Limits())
        writer = library.new_dataset("local")
        halves = split(raw, raw.numbers.size // 2 + 1)
        writer.commit([writer.write(*each) for each in enumerate(halves)])
        return joined([library.open_dataset("local", "d" * 32).whole()])
