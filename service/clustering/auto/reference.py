"""Tables that are like a given one in size, covariance and discreteness, but hold one group."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from service.core.arrays import Floats, Ints
from service.core.context import Context
from service.geometry.points import Points, euclidean_points
from service.numerics.ordering import distinct_rows
from service.tables.features.discrete import FEW_VALUES

# A wider table is judged on its leading principal components.
_MOST_COLUMNS, _COMPONENTS = 100, 32
# A column of few values, with this many rows to each, keeps them and their shares in a reference.
_ROWS_PER_VALUE = 3
# Whitening is tried on up to six columns, if the longest axis is 1.5 times the shortest.
_WHITENED_COLUMNS, _STRETCHED = 6, 1.5
_MOST_DRAWN = 10_000


@dataclass(frozen=True)
class Cloud:
    """Rows as plain coordinates, whatever their metric."""

    points: Points
    categories: list[Ints]
    """For each nominal column, the 0/1 columns that stand for it."""
    on_sphere: bool

    @staticmethod
    def of(points: Points, context: Context) -> "Cloud":
        laws, layout = points.metric.laws, points.metric.layout
        categories: list[Ints] = []
        if not laws.coordinates:
            rows = _classical_scaling(points.matrix(context), context)
        elif laws.encoding != "numeric":
            rows, categories = _one_hot(points)
        else:
            rows = points.rows.whole()
            if rows.shape[1] == len(layout.names):
                names, nominal = np.array(layout.names), np.array(layout.kinds) == "nominal"
                categories = [np.flatnonzero(names == own) for own in np.unique(names[nominal])]
        on_sphere = laws.center == "direction"
        if rows.shape[1] > _MOST_COLUMNS:
            vectors, spreads = _leading(rows - rows.mean(axis=0), context)
            rows, categories, on_sphere = vectors * spreads, [], False
        # Rows that the metric already measures in this way bring their graph along.
        if rows is points.rows.whole() and laws.euclidean_space:
            return Cloud(points.euclidean(), categories, on_sphere)
        return Cloud(euclidean_points(rows, points.weights), categories, on_sphere)

    def whitened(self) -> list["Cloud"]:
        """The same at equal variance in every direction, if its columns are few and continuous."""
        rows = self.points.rows.whole()
        if self.on_sphere or not 2 <= rows.shape[1] <= _WHITENED_COLUMNS or self._levels:
            return []
        mean, spreads, axes = self._moments
        if spreads[0] < _STRETCHED * spreads[-1]:
            return []
        kept = spreads > 1e-6 * spreads[0]
        points = euclidean_points((rows - mean) @ axes[kept].T / spreads[kept], self.points.weights)
        return [Cloud(points, [], on_sphere=False)]

    def reference(self, bell: bool, context: Context) -> Points:
        """A Gaussian, or else an even box along the principal axes."""
        return self.points.shared(("reference", bell), lambda: self._draw(bell, context.rng(2)))

    def _draw(self, bell: bool, rng: np.random.Generator) -> Points:
        mean, spreads, axes = self._moments
        # Repeats are drawn only where discrete values can make them.
        count = min(self.points.weights.sum(), _MOST_DRAWN) if self._levels else len(self.points)
        size = int(count), len(spreads)
        scores = rng.normal(size=size) if bell else rng.uniform(-1, 1, size) * 3**0.5
        drawn = mean + (scores * spreads) @ axes
        self._discretize(drawn)
        if self.on_sphere:
            drawn /= np.maximum(np.linalg.norm(drawn, axis=1, keepdims=True), 1e-300)
        kept, _, counts = distinct_rows(drawn)
        some = np.sort(rng.permutation(len(kept))[: len(self.points)])
        return euclidean_points(drawn[kept[some]], counts[some])

    @cached_property
    def _shares(self) -> Floats:
        return np.asarray(self.points.weights / self.points.weights.sum())

    @cached_property
    def _moments(self) -> tuple[Floats, Floats, Floats]:
        """The mean, the deviation along each principal axis, and those axes."""
        rows = self.points.rows.whole()
        mean = self._shares @ rows
        centered = (rows - mean) * np.sqrt(self._shares)[:, None]
        _, spreads, axes = np.linalg.svd(centered, full_matrices=False)
        return mean, spreads, axes

    @cached_property
    def _levels(self) -> dict[int, tuple[Floats, Floats]]:
        """For each discrete column, its values and the share of the rows up to each."""
        found: dict[int, tuple[Floats, Floats]] = {}
        most = min(FEW_VALUES, self.points.weights.sum() / _ROWS_PER_VALUE)
        for at, column in enumerate(self.points.rows.whole().T):
            levels, codes = np.unique(column, return_inverse=True)
            if len(levels) <= most:
                found[at] = levels, np.cumsum(np.bincount(codes, self._shares), dtype=float)
        return found

    def _discretize(self, drawn: Floats) -> None:
        """In place, by rank, so that the columns stay correlated."""
        if not self._levels:
            return
        rows, shares = self.points.rows.whole(), self._shares
        ranks = (drawn.argsort(axis=0).argsort(axis=0) + 0.5) / len(drawn)
        for at, (levels, bounds) in self._levels.items():
            drawn[:, at] = levels[np.searchsorted(bounds[:-1], ranks[:, at])]
        for columns in self.categories:
            # Each row takes the one category in which it ranks highest for that category's share.
            usual = shares @ (rows[:, columns] != 0)
            chosen = ((1 - ranks[:, columns]) / np.maximum(usual, 1e-12)).argmin(axis=1)
            drawn[:, columns] = np.eye(len(columns))[chosen] * rows[:, columns].max()


def _one_hot(points: Points) -> tuple[Floats, list[Ints]]:
    """From typed columns with gaps. Two rows of different categories end up 1 apart."""
    parts: list[Floats] = []
    categories, width = [], 0
    coded = points.metric.categorical(points.rows.width)
    for column, is_coded in zip(points.rows.whole().T, coded, strict=True):
        known = ~np.isnan(column)
        levels = np.unique(column[known])
        if is_coded and 2 < len(levels) <= _MOST_COLUMNS:
            parts.append((column[:, None] == levels) * 0.5**0.5)
            categories.append(np.arange(width, width + len(levels)))
        else:
            parts.append(
                np.where(known, column, column[known].mean() if known.any() else 0)[:, None]
            )
        width += parts[-1].shape[1]
    return np.hstack(parts), categories


def _classical_scaling(distances: Floats, context: Context) -> Floats:
    products = np.square(distances / (distances.max() or 1))
    products -= products.mean(axis=0)
    products -= products.mean(axis=1)[:, None]
    vectors, values = _leading(products, context)
    return np.asarray(vectors * np.sqrt(values / 2))


def _leading(matrix: Floats, context: Context) -> tuple[Floats, Floats]:
    from sklearn.utils.extmath import randomized_svd

    vectors, values, _ = randomized_svd(matrix, _COMPONENTS, n_iter=3, random_state=context.seed)
    return vectors, values
