"""Tiny requests that between them call every compiled function, and so compile it."""

from collections.abc import Iterator
from io import BytesIO
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import csr_array, save_npz

from schemas.algorithms import ALGORITHMS
from schemas.metrics import METRICS
from schemas.registry import OPERATIONS
from schemas.tables import ReadOptions
from service.core.context import Context
from service.core.messages import Upload
from service.core.strategy import VIEW_LINEAR_FROM
from service.geometry.scaled_columns import ScaledColumns
from service.geometry.search.cells import FEWEST_ROWS
from service.numerics.moments import Moments
from service.numerics.scaling import rescale
from service.output.formats import render
from service.tables.raw_table import RawTable
from service.tables.read.files import read_file, read_json
from service.tasks.plan import Inputs
from service.worker import plan_task


def run_requests() -> None:
    # Only large tables reach these.
    Moments.of(np.array([1, np.nan]))
    ScaledColumns(np.ones((2, 2)), np.arange(2), np.ones(2), np.ones(2)).whole()
    rescale(np.ones((2, 2), np.float32), np.ones(2), np.ones(2))
    for operation, table, given in _requests():
        context = Context()
        options = OPERATIONS[operation].options.model_validate(given)
        inputs = Inputs({"data": _read(table, context)})
        render(plan_task(inputs, options, context).run(), options, "json", context).whole()


def _read(table: Any, context: Context) -> RawTable:
    """Float32 and sparse rows arrive as files of vectors."""
    if table.dtype != np.float32:
        return read_json(table.tolist(), context.limits)
    file = BytesIO()
    if isinstance(table, csr_array):
        save_npz(file, table)
    else:
        pl.DataFrame({"vector": table}).write_parquet(file)
    return read_file(Upload(file.getvalue()), ReadOptions(), context.limits)


def _requests() -> Iterator[tuple[str, Any, dict[str, Any]]]:
    wide = np.random.default_rng(0).random((40, VIEW_LINEAR_FROM))
    narrow, classes = wide[:, :3], (wide[:, 0] > 0.5).tolist()
    tables = {
        "flags": narrow.round(),
        "degrees": narrow[:, :2],
        "distances": np.abs(wide[:, :1] - wide[:, 0]),
    }
    for name, metric in METRICS.items():
        yield "distances", tables.get(metric.laws.encoding, narrow), {"metric": name}
    yield "distances", wide, {"metric": "view", "form": "condensed"}
    yield "distances", np.eye(200).repeat(3, axis=0), {}
    yield "classify", narrow, {"target": classes, "folds": 2}
    for name, algorithm in ALGORITHMS.items():
        counted = {"k": 2} if "k" in algorithm.model_fields else {}
        yield "cluster", narrow, {"algorithm": name, "target": classes, "save": True, **counted}
    for name in ("kmeans", "agglomerative", "mean_shift"):
        yield "cluster", narrow, {"algorithm": name, "metric": "manhattan"}
    yield "cluster", narrow, {}
    yield "cluster", np.ma.masked_less(narrow, 0.1), {"algorithm": "kmeans", "k": 2}
    # Three clumps, for a spanning tree's own search, the sparse solvers and, tiled, quantising.
    clumps = np.random.default_rng(0).random((1600, 12)) + np.arange(1600)[:, None] % 3
    yield "cluster", clumps, {"algorithm": "njw", "k": 2}
    yield "cluster", clumps[:700, 1:3] % 1, {"algorithm": "njw", "k": 2}
    yield "neighbors", narrow.round(), {}
    yield "cluster", clumps.reshape(-1, 4), {"algorithm": "kmeans", "k": 2, "sample": 9}
    yield "neighbors", np.tile(clumps[:300], 8), {}
    costly = {"algorithm": "kmeans", "metric": "view", "k": 20, "restarts": 1, "explain": False}
    yield "cluster", np.tile(clumps[:400], 2), costly
    yield "neighbors", narrow.repeat(2, axis=1), {"metric": "view"}
    yield "distances", narrow, {"output": "similarity"}
    rng = np.random.default_rng(0)
    vectors = rng.random((64, 8)).repeat(FEWEST_ROWS // 64, 0) + rng.random((FEWEST_ROWS, 8)) / 9
    for table in (vectors, vectors.astype(np.float32)):
        yield "neighbors", table, {"search": "approximate"}
    large = {"algorithm": "kmeans", "k": 800, "max_iter": 2, "explain": False}
    yield "cluster", rng.random((20_000, 32), np.float32), large
    for operation in ("distances", "neighbors"):
        yield operation, csr_array(wide.astype(np.float32)), {}
