"""How a fitted clustering labels new rows. Each rule is only arrays, so it can be stored."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from service.arrays import Floats, Ints
from service.context import Context
from service.metrics.base import Metric
from service.pairwise.index import build_index
from service.pairwise.nearest import nearest

NOISE = -1

Label = Callable[[Floats, Context], Ints]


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

    rows: Floats
    reach: Floats = field(default_factory=lambda: np.array([np.inf]))
    """A row farther than this from its anchor is noise. One value, or one per anchor."""

    def bind(self, metric: Metric) -> Label:
        if not len(self.rows):
            return lambda rows, _: np.full(len(rows), NOISE)
        index, reach = build_index(metric, self.rows), np.broadcast_to(self.reach, len(self.rows))

        def label(rows: Floats, context: Context) -> Ints:
            found = nearest(metric, index, rows, 1, context, radius=float(self.reach.max()))
            anchors = found.indices[:, 0]
            return np.where(found.distances[:, 0] <= reach[anchors], self.labels[anchors], NOISE)

        return label


LABELLERS: dict[str, type[Labeller]] = {"anchors": Anchors}
"""By the name under which models store them."""
