"""What every metric provides."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Generic, Literal, Self, TypeVar

import numpy as np
from scipy.sparse import csr_array

from schemas.metrics import Laws, MetricOptions
from service.core.arrays import Flags, Floats, Ints, Singles
from service.core.context import Context
from service.core.layout import Layout
from service.core.untrusted import UntrustedArrays
from service.numerics.singles import SingleRows
from service.simd.kernel import Kernel, Tiles, pack, pack_chosen

Chosen = TypeVar("Chosen", bound=MetricOptions, covariant=True)
Statistics = dict[str, Floats]
Encoded = Floats | Singles | csr_array
"""What a table hands to a metric."""
Compact = SingleRows | csr_array
Prepared = Floats | Compact
"""What a metric hands to `Rows`."""


@dataclass(frozen=True)
class Storage:
    """How the fitted rows are held, which plans need to know. It changes no distance."""

    kind: Literal["float64", "float32", "sparse"] = "float64"
    entries: float = 0
    """The mean count of numbers in a sparse row."""

    @staticmethod
    def of(rows: Prepared) -> "Storage":
        if isinstance(rows, csr_array):
            return Storage("sparse", rows.nnz / max(1, rows.shape[0]))
        return Storage("float32" if isinstance(rows, SingleRows) else "float64")


@dataclass(frozen=True, eq=False)
class BaseMetric(ABC, Generic[Chosen]):
    """A fitted metric. Its first three fields are all that a saved model needs to rebuild it."""

    options: Chosen
    layout: Layout
    statistics: Statistics
    storage: Storage = field(default=Storage(), kw_only=True)

    def learn(self, values: Floats, context: Context) -> Statistics:
        """The statistics of `data`, the same whatever the order of its rows."""
        return {}

    def fit(self, values: Floats, context: Context) -> tuple[Self, Floats]:
        """This metric fitted on `values`, and those values as prepared rows."""
        fitted = type(self)(self.options, self.layout, self.learn(values, context))
        return fitted, fitted.prepare(values, context)

    def prepare(self, values: Floats, context: Context) -> Floats:
        """Encoded rows as the kernel wants them. No row depends on another."""
        return values

    def prepare_compact(self, values: Compact, context: Context) -> Compact | None:
        """As `prepare`, in the same storage. None if the metric needs dense float64 rows."""
        return None

    @abstractmethod
    def kernel(self) -> Kernel: ...

    def bounding_kernel(self) -> Kernel:
        """For the boxes of an index: never above `kernel`, and perhaps quicker."""
        return self.kernel()

    def pack(self, rows: Floats, chosen: Ints | None = None) -> Floats:
        """Prepared rows, or the `chosen` ones, as panels."""
        # Without coordinates, a row's first column is its position, which is all a panel needs.
        columns = rows.shape[1] if self.laws.coordinates else 1
        return pack(rows, columns) if chosen is None else pack_chosen(rows, columns, chosen)

    def tiles(self, queries: Floats, rows: Floats) -> Tiles:
        """For measuring every pair. A metric may switch to a form that suits these very rows."""
        return Tiles(self.kernel(), queries, self.pack(rows))

    def from_squares(self, squares: Floats) -> Floats:
        """In a Euclidean space: distances, from the squared Euclidean ones of prepared rows."""
        if self.laws.center == "direction":
            return np.where(squares < np.inf, np.minimum(squares / 2, 2), np.inf)
        return np.sqrt(squares)

    @property
    def laws(self) -> Laws:
        return self.options.laws

    @property
    def dimensions(self) -> int:
        """In how many directions rows can differ."""
        return len(self.layout.names)

    @property
    def unit(self) -> float:
        """A Euclidean length of 1 between prepared rows, in the units of a `threshold`."""
        return 1.0

    @property
    def monotone(self) -> bool:
        """Whether no row in a box is nearer than the box's closest point, as an index needs."""
        return True

    @property
    def tightly_bounded(self) -> bool:
        """Whether `bounding_kernel` is close and quick enough to shortlist neighbours."""
        return False

    @property
    def pair_seconds(self) -> float:
        """A rough time for one pair of rows on one core."""
        return 1e-9 + 1e-10 * (self.storage.entries or len(self.layout.names))

    def check_statistics(self, statistics: UntrustedArrays) -> None:
        """For an imported model: take each array that `learn` gives, in the form that it has."""

    def columns_with_gaps(self, width: int) -> Flags:
        """Which of the prepared columns may hold NaN in a fitted row."""
        return np.zeros(width, dtype=np.bool_)

    def categorical(self, width: int) -> Flags:
        """Which of the prepared columns hold codes, and so have a mode but no median."""
        return np.zeros(width, dtype=np.bool_)


Metric = BaseMetric[MetricOptions]
