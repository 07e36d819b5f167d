"""Which rows a picture shows, and what it calls them."""

import numpy as np

from schemas.base import Cell
from schemas.operations.cluster import ClusterResult
from service.clustering.labellers import NOISE
from service.core.arrays import Ints
from service.core.context import Context
from service.numerics.sampling import stratified_sample
from service.output.plots.canvas import label
from service.tables.table import Table
from service.tasks.fit import Fitted


def sample_rows(fitted: Fitted, size: int, context: Context) -> Ints:
    """Rows in the canonical order of their values, so shuffling the table changes no picture."""
    rows = np.argsort(fitted.space.positions, kind="stable")
    return rows[stratified_sample(fitted.labels[rows], size, context.rng(), every_stratum=True)]


def sample_note(shown: int, total: int) -> str:
    return f"Drawn from a sample of {shown:,} of the {total:,} rows." if shown < total else ""


def row_names(ids: list[Cell] | None, rows: Ints, length: int = 22) -> list[str]:
    """Each row's id, or else its position from 1, as in messages."""
    return [
        f"row {row + 1}" if ids is None or ids[row] is None else label(ids[row], length)
        for row in rows
    ]


def method_note(fitted: Fitted) -> str:
    algorithm, metric = fitted.clustering.options.algorithm, fitted.space.metric.options.metric
    return f"Method: {algorithm}, {metric} distance."


def counts_note(table: Table) -> str:
    """For a picture that counts or numbers rows, when those are a large dataset's sample."""
    if table.population is None:
        return ""
    return f"Rows are counted in a sample of {len(table):,} of the {table.rows_represented:,}."


def cluster_sizes(result: ClusterResult) -> dict[int, int]:
    """In the whole table, even where a sample is drawn. The noise is last, if there is any."""
    sizes = {own.label: own.size for own in result.clusters if isinstance(own.label, int)}
    noise = result.rows - sum(sizes.values())
    return sizes | ({NOISE: noise} if noise else {})
