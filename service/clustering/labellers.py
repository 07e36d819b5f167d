"""How a fitted clustering labels new rows. Each rule is only arrays, so it can be stored."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Self

import numpy as np

from service.clustering.mixture.gaussians import Gaussians, likeliest
from service.core.arrays import Floats, Ints
from service.core.context import Context
from service.geometry.rows import Rows
from service.geometry.search.index import Index
from service.geometry.search.nearest import nearest
from service.metrics.base import Metric

NOISE = -1

Label = Callable[[Rows, Context], Ints]


@dataclass(frozen=True)
class Labeller(ABC):
    labels: Ints
    """The cluster of each of the rule's parts."""

    @abstractmethod
    def bind(self, metric: Metric) -> Label:
        """A function from prepared rows to their labels."""

    def renumbered(self, numbers: Ints) -> Self:
        return replace(self, labels=numbers[self.labels])


@dataclass(frozen=True)
class Anchors(Labeller):
    """A row takes the label of its nearest anchor: a centre, a core row, or any fitted row."""

    rows: Rows
    reach: Floats = field(default_factory=lambda: np.array([np.inf]))
    """A row farther than this from its anchor is noise. One value, or one per anchor."""

    def bind(self, metric: Metric) -> Label:
        if not len(self.rows):
            return lambda rows, _: np.full(len(rows), NOISE)
        index, reach = Index(metric, self.rows), np.broadcast_to(self.reach, len(self.rows))
        # Under `precomputed` the first column is a position, which only fitted rows have.
        compared = slice(0 if metric.laws.coordinates else 1, None)
        places = cache(
            lambda: {key: at for at, key in enumerate(_keys(self.rows.whole()[:, compared]))}
        )

        def label(rows: Rows, context: Context) -> Ints:
            found = nearest(index, rows, 1, context, radius=float(self.reach.max()))
            anchors = found.indices[:, 0]
            # Gaps can put different rows at distance 0. A row equal to an anchor takes its label.
            tied = np.flatnonzero(found.distances[:, 0] == 0)
            values = rows.read(tied)[:, compared]
            other = (values != self.rows.read(anchors[tied])[:, compared]).any(axis=1)
            for row, key in zip(tied[other], _keys(values[other]), strict=True):
                anchors[row] = places().get(key, anchors[row])
            return np.where(found.distances[:, 0] <= reach[anchors], self.labels[anchors], NOISE)

        return label


@dataclass(frozen=True)
class Mixture(Labeller):
    """A row takes the label of its most probable Gaussian; see `Gaussians` and `standardized`."""

    origin: Floats
    axes: Floats
    means: Floats
    whiteners: Floats
    log_peaks: Floats

    @property
    def gaussians(self) -> Gaussians:
        return Gaussians(self.means, self.whiteners, self.log_peaks)

    def bind(self, metric: Metric) -> Label:
        return lambda rows, context: self.labels[
            likeliest(self.gaussians, standardized(rows.whole(), self.origin, self.axes), context)
        ]


def standardized(rows: Floats, origin: Floats, axes: Floats) -> Floats:
    """`axes` is a factor per column, or a matrix that projects the rows."""
    return (rows - origin) * axes if axes.ndim == 1 else (rows - origin) @ axes


def _keys(rows: Floats) -> list[bytes]:
    """Equal for equal rows, whatever the sign of their zeros and gaps."""
    return [row.tobytes() for row in np.where(np.isnan(rows), np.inf, rows + 0.0)]


LABELLERS: dict[str, type[Labeller]] = {"anchors": Anchors, "mixture": Mixture}
"""By the name under which models store them."""
