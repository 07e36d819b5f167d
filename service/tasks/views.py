"""The preparations under which the automatic choice looks at a table."""

from collections.abc import Callable
from typing import Any

import numpy as np

from schemas.metrics import AutoMetric, Mahalanobis
from schemas.operations.cluster import ClusterOptions
from service.clustering.auto.metric_choice import FEWEST_CATEGORIES
from service.tables.features.discrete import CODE_VALUES, is_discrete
from service.tables.table import CATEGORIES, Column, Table
from service.tasks.piles import pile_of
from service.tasks.space import FeatureSpace

Change = dict[str, Any]
"""Options that differ from those of the usual preparation."""


# With more columns than this, whitening or one shared scale mostly lets noise in.
_FEW_COLUMNS = 6
# Spreads within the first factor are as good as equal; beyond the second, in different units.
_ALIKE, _UNLIKE = 1.1, 30


def alternatives(space: FeatureSpace, options: ClusterOptions) -> list[Change]:
    """Other preparations that may be chosen. What the caller has set stays as it is."""
    features, encoder = space.table.features, space.encoder
    if not _has_plain_columns(space) or encoder.scale != "auto":
        return []
    if not 2 <= len(features) <= _FEW_COLUMNS or space.rows.width != len(features):
        return []
    if options.weights or any(map(_is_coded, features)):
        return []
    found: list[Change] = []
    # The spreads in the user's own units, as shares of the largest divisor.
    spreads = space.rows.whole().std(axis=0) * np.divide(encoder.divisors, max(encoder.divisors))
    doubtful = _ALIKE * spreads.min() < spreads.max() < _UNLIKE * spreads.min()
    if options.shared_unit is None and doubtful and not encoder.transforms:
        found.append({"shared_unit": not encoder.shared_unit})
    if isinstance(options.metric, AutoMetric):
        found.append({"metric": Mahalanobis()})
    return found


def numbers_alone(space: FeatureSpace) -> list[Change]:
    """Leaves out the categories of a table that also has numbers. It only judges the others.

    Each combination of categories tends to be a piece of the graph. Without them, a clustering that
    merely copies a few has nothing to show for it.
    """
    return without_columns(space, _is_coded, fewest_left=2)


def without_columns(
    space: FeatureSpace, is_dropped: Callable[[Column], bool], fewest_left: int
) -> list[Change]:
    """The one change that gives these features no weight, if it drops some and leaves enough."""
    if not _has_plain_columns(space):
        return []
    given = dict(zip(space.table.features, space.encoder.weights, strict=True))
    kept = {column: 0.0 if is_dropped(column) else weight for column, weight in given.items()}
    if kept == given or np.count_nonzero(list(kept.values())) < fewest_left:
        return []
    return [{"weights": {column.name: weight for column, weight in kept.items()}}]


def may_hide_categories(table: Table) -> bool:
    """Whether there are categories enough to form groups, and numbers enough to drown them."""
    categories = sum(column.type in CATEGORIES for column in table.features)
    return FEWEST_CATEGORIES <= categories < len(table.features) / 2


def _has_plain_columns(space: FeatureSpace) -> bool:
    encoded = space.encoder.encoding == "numeric"
    return encoded and not space.table.is_vectors and not space.options.reduce


def _is_coded(column: Column) -> bool:
    return is_discrete(column, CODE_VALUES) or pile_of(column) is not None
