"""Mahalanobis: rows are whitened once, and then the distance is Euclidean."""

import numpy as np

from schemas import metrics
from service.core.arrays import Floats
from service.core.context import Context
from service.core.cost import Cost
from service.core.errors import UnusableError
from service.core.untrusted import UntrustedArrays, require
from service.metrics.base import BaseMetric, Statistics
from service.metrics.minkowski import euclidean
from service.metrics.projection import onto_axes
from service.numerics.ordering import canonical_order
from service.simd.kernel import Kernel, bind


class Mahalanobis(BaseMetric[metrics.Mahalanobis]):
    def learn(self, values: Floats, context: Context) -> Statistics:
        count, m = values.shape
        if count < 2:
            raise UnusableError("metric=mahalanobis needs at least 2 rows to find a covariance.")
        Cost(memory=8 * (4 * count * m + 4 * min(count, m) * m)).check(context.limits)
        ordered = values[canonical_order(values)[0]]
        mean = ordered[0] + (ordered - ordered[0]).mean(axis=0)
        # Standardise first: inverting the raw covariance would lose columns with small units.
        reach = np.abs(ordered - mean).max(axis=0)
        reach[reach == 0] = np.inf
        scores = (ordered - mean) / reach
        scores -= scores.mean(axis=0)
        spread = np.sqrt((scores * scores).sum(axis=0) / (count - 1))
        spread[spread == 0] = 1
        # Decomposing the scores, not their correlations, keeps twice the digits.
        triangle = np.linalg.qr(scores / (spread * np.sqrt(count - 1)), mode="r")
        _, deviations, axes = np.linalg.svd(triangle, full_matrices=False)
        # Below this, an axis holds only the rounding of the values themselves.
        rounding = np.linalg.norm(np.finfo(float).eps * np.abs(mean) / (reach * spread))
        kept = deviations > max(deviations[0] * 1e-7, min(rounding, 1e-3))
        if kept.sum() < m:
            context.warn(
                "singular_covariance",
                f"The {m} features span only {kept.sum()} dimensions (some are constant or "
                "combinations of others), so Mahalanobis uses the pseudo-inverse.",
            )
        whitening = axes[kept].T / deviations[kept] / (reach * spread)[:, None]
        whitening = whitening if kept.any() else np.zeros((m, 1))
        return {"mean": mean, "whitening": np.ascontiguousarray(whitening)}

    def check_statistics(self, statistics: UntrustedArrays) -> None:
        m = len(self.layout.names)
        statistics.take("mean", (m,))
        require(statistics.take("whitening", (m, None)).size, "its whitening has no axis")

    def prepare(self, values: Floats, context: Context) -> Floats:
        return onto_axes(values, self.statistics["mean"], self.statistics["whitening"])

    def kernel(self) -> Kernel:
        return bind(euclidean)
