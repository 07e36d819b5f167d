"""The sample on which a dataset is fitted: drawn from all its partitions, with small groups kept.

A few partitions give a pilot, and the pilot some well spread anchors. Each row belongs to the
stratum of its nearest anchor, or to one more stratum if it is far from all. Every row has a random
ticket, and is drawn if that is below its stratum's chance: the same for all, but higher in a
stratum that would otherwise get too few rows.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from schemas.limits import Limits
from schemas.metrics import Cosine, Euclidean, Gower
from schemas.operations.cluster import ClusterOptions
from schemas.tables import EncodeOptions
from service.clustering.distance_cache import measured_source
from service.clustering.kmeans.seeding import choose_seeds, seeding_draws
from service.core.arrays import Floats, Ints
from service.core.context import Context
from service.core.cost import Cost
from service.geometry.search.index import Index
from service.geometry.search.nearest import nearest
from service.tables.features.encoder import Encoder
from service.tables.partitions import joined
from service.tables.raw_table import RawTable
from service.tables.size_limits import check_cells
from service.tables.table import Table
from service.tasks.partitioned.passes import Source
from service.tasks.partitioned.statistics import Figures, Statistics, figures_of
from service.tasks.space import FeatureSpace, densely, place

_PILOT_PARTITIONS, _PILOT_ROWS, _PILOT_CELLS = 32, 4096, 2**20
_SAMPLE_ROWS, _SAMPLE_CELLS = 30_000, 2**23
# What each cell of the sample takes, with the rows offered for it and the copies of a fit.
_CELL_BYTES = 128
_ANCHORS = 32
# A row is far when it is this many times as far from its anchor as any row of the pilot.
_FAR = 1.25
# The least shares of the sample that go to each anchor's stratum, and to the far rows.
_LEAST_SHARE, _LEAST_FAR_SHARE = 0.01, 0.03
# A partition offers this many times its share of the sample, in case its strata turn out small.
_OFFERED = 3


@dataclass(frozen=True)
class Sample:
    raw: RawTable
    rows: Ints
    """Their places in the dataset, rising."""
    weights: Floats
    """How many rows each stands for."""
    uniform: Ints
    """Those that a plain random sample would have too."""


def sample_size(source: Source, limits: Limits) -> int:
    cells = min(_SAMPLE_CELLS, limits.max_cells // 4, limits.max_memory_bytes // _CELL_BYTES)
    return _affordable(source, _SAMPLE_ROWS, cells)


def check_sample(source: Source, rows: int, limits: Limits) -> None:
    """Refuse a caller's `sample` that one process can't hold, before it is drawn."""
    if rows > sample_size(source, limits):
        cells = min(rows, len(source)) * source.dataset.cells // len(source)
        check_cells(cells, limits, "The sample", "Lower `sample`")
        Cost(memory=_CELL_BYTES * cells, remedy="Lower `sample`").check(limits)


def draw_pilot(source: Source, context: Context, most: int = _PILOT_ROWS) -> tuple[RawTable, Ints]:
    """Random rows of evenly spaced partitions, and their places in the dataset."""
    indices = np.unique(np.linspace(0, source.count - 1, _PILOT_PARTITIONS).round()).astype(int)
    rows = sum(source.dataset.rows[index] for index in indices)
    size = _affordable(source, most, _PILOT_CELLS)
    share = min(size, sample_size(source, context.limits)) / rows
    drawn = source.scan("pilot", random_rows, share, context, indices.tolist())
    places = [source.starts[at] + own for at, (_, own) in zip(indices, drawn, strict=True)]
    return joined([raw for raw, _ in drawn]), np.concatenate(places)


def random_rows(share: float, raw: RawTable, index: int, context: Context) -> tuple[RawTable, Ints]:
    """That share of a partition's rows, and at least one; and which they are."""
    count = min(max(round(share * len(raw)), 1), len(raw))
    rows = np.sort(context.rng(7, index).choice(len(raw), count, False))
    return joined([raw.take(rows)]), rows


def draw_sample(
    source: Source, pilot: Table, size: int, context: Context
) -> tuple[Sample, Statistics]:
    """One pass, which also measures the numeric columns."""
    strata = _Strata.of(source, pilot, size, context.quiet().unmetered())
    offers = source.scan("sample", _offer, strata, context.quiet())
    shares = np.append(np.full(len(strata.anchors.rows), _LEAST_SHARE), _LEAST_FAR_SHARE)
    wanted = size * shares / np.maximum(sum(offer.sizes for offer in offers), 1)
    chances = np.concatenate(
        [np.minimum(offer.chances, wanted).clip(strata.chance)[offer.strata] for offer in offers]
    )
    tickets = np.concatenate([offer.tickets for offer in offers])
    rows = np.concatenate([source.starts[at] + offer.rows for at, offer in enumerate(offers)])
    drawn = np.flatnonzero(tickets < chances)
    raw = joined([joined([offer.raw for offer in offers]).take(drawn)])
    uniform = np.flatnonzero(tickets[drawn] < strata.chance)
    sample = Sample(raw, rows[drawn], 1 / chances[drawn], uniform)
    statistics = Statistics(source, context)
    statistics.note(strata.numeric, [offer.figures for offer in offers])
    return sample, statistics


def _affordable(source: Source, rows: int, cells: int) -> int:
    return max(min(rows, cells * len(source) // source.dataset.cells), 256)


@dataclass(frozen=True)
class _Strata:
    options: ClusterOptions
    encoder: Encoder
    anchors: Index
    reach: float
    chance: float
    """Of every row, at least."""
    numeric: list[str]

    @staticmethod
    def of(source: Source, pilot: Table, size: int, context: Context) -> "_Strata":
        """Whatever the request's metric and scale, so that sending `used` back draws the same."""
        assert isinstance(source.options, ClusterOptions)
        metric = Gower() if pilot.is_mixed else Cosine() if pilot.is_vectors else Euclidean()
        plain = densely(pilot, EncodeOptions(missing="impute"))
        space = FeatureSpace.fit(pilot, plain, metric, context, standardize=True)
        points = space.points
        [draws] = seeding_draws(context.rng(8), 1, min(_ANCHORS, len(points)))
        seeds = choose_seeds(measured_source(points), points.weights, True, False, draws)
        anchors = Index(space.metric, points.rows.take(seeds))
        reach = _FAR * float(nearest(anchors, points.rows, 1, context).distances.max())
        numeric = [column.name for column in pilot.features if column.type == "numeric"]
        chance = min(size / len(source), 1)
        return _Strata(source.options, space.encoder, anchors, reach, chance, numeric)


class _Offer(NamedTuple):
    """The rows of one partition that may be drawn."""

    raw: RawTable
    rows: Ints
    strata: Ints
    tickets: Floats
    chances: Floats
    """By stratum, the ticket below which every row is offered."""
    sizes: Ints
    """By stratum, all the partition's rows."""
    figures: list[Figures]


def _offer(job: _Strata, raw: RawTable, index: int, context: Context) -> _Offer:
    table = job.encoder.read(raw, job.options, context, features_only=True)
    far = len(job.anchors.rows)
    found = nearest(job.anchors, place(job.encoder, job.anchors.metric, table, context), 1, context)
    strata = np.where(found.distances[:, 0] > job.reach, far, found.indices[:, 0])
    sizes = np.bincount(strata, minlength=far + 1)
    each = _OFFERED * job.chance * len(raw) / np.count_nonzero(sizes)
    chances = (each / np.maximum(sizes, 1e-9)).clip(job.chance, 1)
    tickets = context.rng(9, index).random(len(raw))
    # The lowest ticket too, since a table can't be empty.
    rows = np.union1d(np.flatnonzero(tickets < chances[strata]), tickets.argmin())
    figures = [figures_of(table, name) for name in job.numeric]
    some = joined([raw.take(rows)])
    return _Offer(some, rows, strata[rows], tickets[rows], chances, sizes, figures)
