"""Fits a clustering to a table, settling whatever the caller left open."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from schemas.algorithms import NJW, Agglomerative, AutoAlgorithm, Counted
from schemas.candidates import Candidate
from schemas.operations.cluster import ClusterOptions
from service.arrays import Ints
from service.clustering import registry
from service.clustering.auto.count import choose_k
from service.clustering.result import Clustering
from service.context import Context
from service.cost import Cost
from service.errors import UnusableError
from service.tables.table import Table
from service.tasks.space import Space, metric_for_learning

# A number given for one of these is in the user's own units, so the columns are left unscaled.
_LENGTH_OPTIONS = ("eps", "bandwidth", "threshold", "sigma")
# Algorithms square distances, which must stay within the range of floats.
_SQUARABLE = 1e140


@dataclass(frozen=True)
class Fitted:
    space: Space
    clustering: Clustering
    """Over `space.points`."""
    candidates: list[Candidate] | None = None

    @property
    def labels(self) -> Ints:
        """A label per row of the table."""
        return self.clustering.labels[self.space.positions]


def plan_fit(
    table: Table, options: ClusterOptions, context: Context
) -> tuple[Cost, Callable[[Context], Fitted]]:
    algorithm, space = options.algorithm, clustering_space(table, options, context)
    if isinstance(algorithm, Counted):
        registry.check_k(algorithm.k, space.points)
    if isinstance(algorithm, AutoAlgorithm):
        algorithm = NJW(k=algorithm.k)
    settled = algorithm

    def run(context: Context) -> Fitted:
        final = settled
        by_threshold = isinstance(final, Agglomerative) and final.threshold is not None
        if isinstance(final, Counted) and final.k is None and not by_threshold:
            final = final.model_copy(update={"k": choose_k(space.points, context.stage(0, 0.3))})
        return Fitted(space, registry.fit(space.points, final, context.stage(0.3, 1)))

    return registry.cost(settled, space.metric, len(space.points)), run


def clustering_space(table: Table, options: ClusterOptions, context: Context) -> Space:
    own_units = any(
        isinstance(getattr(options.algorithm, name, None), float) for name in _LENGTH_OPTIONS
    )
    space = Space.fit(
        table, options, metric_for_learning(options), context, standardize=not own_units
    )
    laws = space.metric.laws
    if laws.scale_dependent or not laws.coordinates:
        size = np.abs(space.rows[:, 0 if laws.coordinates else 1 :]).max()
        if size > _SQUARABLE or 0 < size < 1 / _SQUARABLE:
            raise UnusableError(
                f"Values of about {size:.0e} are too extreme to cluster as they stand. "
                "Use scale=standard, or other units."
            )
    return space
