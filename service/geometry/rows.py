"""A table's prepared rows, behind one type that hides how they are stored.

The storage is a float64 array, float32 rows or a sparse matrix. Other code either passes `Rows`
on, or asks for float64 numbers in one of two ways:

- `read` gives some of the rows: a block, a sample or the centres. Memory follows what was asked
  for, so code that only reads suits any storage.
- `whole` gives every row at once, for code that needs random access to all of them. Its callers
  are the code that needs a table to fit in memory as dense float64.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from service.core.arrays import Flags, Floats, Ints, Singles
from service.core.errors import UnusableError
from service.metrics.base import Prepared, Storage
from service.numerics.ordering import distinct_rows
from service.numerics.singles import SingleRows
from service.numerics.sparse import distinct_sparse_rows
from service.simd.jit import compiled
from service.simd.norms import squared_distance

_BLOCK_CELLS = 1 << 16
_MOST_DENSE_CELLS = 1 << 25
_NEEDS_DENSE = (
    "This needs dense rows, and `data` is sparse. Add `reduce`, such as reduce=100, to measure on "
    "that many principal components."
)


class Rows:
    """Immutable. The arrays that it returns may be views of its storage, so don't write to them."""

    def __init__(self, values: Prepared | Singles) -> None:
        self._stored: Prepared
        if not isinstance(values, np.ndarray):
            self._stored = values
        elif values.dtype == np.float32:
            self._stored = SingleRows.of(values.astype(np.float32, copy=False))
        else:
            self._stored = np.ascontiguousarray(values, np.float64)
        self._widened: Floats | None = None

    def __len__(self) -> int:
        stored = self._stored
        return len(stored.chosen) if isinstance(stored, SingleRows) else int(stored.shape[0])

    def __reduce__(self) -> tuple[Any, ...]:
        return Rows.from_arrays, (self.arrays(),)

    @property
    def width(self) -> int:
        stored = self._stored
        return stored.width if isinstance(stored, SingleRows) else int(stored.shape[1])

    @property
    def cells(self) -> int:
        """How many numbers are stored."""
        return len(self) * self.width if self.sparse is None else int(self.sparse.nnz)

    @property
    def storage(self) -> Storage:
        return Storage.of(self._stored)

    @property
    def sparse(self) -> csr_array | None:
        """The rows as a float64 matrix in canonical form, if that is how they are stored."""
        return self._stored if isinstance(self._stored, csr_array) else None

    def take(self, chosen: Ints | Flags | slice) -> "Rows":
        """Some of the rows, stored in the same way."""
        stored = self._stored
        if isinstance(stored, SingleRows):
            return Rows(stored.take(stored.chosen[chosen]))
        return Rows(stored[chosen] if isinstance(stored, csr_array) else self.read(chosen))

    def read(self, chosen: Ints | Flags | slice) -> Floats:
        """Some of the rows as a C-ordered float64 array."""
        stored = self._stored
        if isinstance(stored, SingleRows):
            return stored.widen(stored.chosen[chosen])
        if isinstance(stored, csr_array):
            part = stored[chosen]
            if part.shape[0] * self.width > _MOST_DENSE_CELLS:
                raise UnusableError(_NEEDS_DENSE)
            return part.toarray()
        if isinstance(chosen, slice) or chosen.dtype == np.bool_:
            return np.ascontiguousarray(stored[chosen])
        return stored.take(chosen, axis=0)

    def slices(self) -> list[slice]:
        """Runs of rows that are small enough to `read` within the cache."""
        size = max(1, _BLOCK_CELLS // max(1, self.width))
        return [slice(start, min(start + size, len(self))) for start in range(0, len(self), size)]

    def whole(self) -> Floats:
        """All the rows as a C-ordered float64 array. Float32 rows keep that copy from then on."""
        if isinstance(self._stored, np.ndarray):
            return self._stored
        if self.sparse is not None:
            raise UnusableError(_NEEDS_DENSE)
        if self._widened is None:
            self._widened = self.read(slice(None))
        return self._widened

    def squares_to(self, queries: Floats, listed: Ints) -> Floats:
        """The squared Euclidean distance from each query to its listed rows; infinite for -1."""
        if isinstance(self._stored, SingleRows):
            return self._stored.squares_to(queries, listed)
        return _squares(self.whole(), queries, listed)

    def distinct(self) -> tuple["Rows", Ints, Floats]:
        """The distinct rows in canonical order, each row's position among them, and the counts."""
        stored = self._stored
        if isinstance(stored, SingleRows):
            representatives, positions, counts = stored.distinct()
        elif isinstance(stored, csr_array):
            representatives, positions, counts = distinct_sparse_rows(stored)
        else:
            representatives, positions, counts = distinct_rows(stored)
        return self.take(representatives), positions, counts

    def magnitudes(self) -> Floats:
        """The largest absolute value in each column, or NaN in a column with a gap."""
        if self.sparse is not None:
            return np.asarray(abs(self.sparse).max(axis=0).toarray())
        largest = np.zeros(self.width)
        for block in map(self.read, self.slices()):
            largest = np.maximum(largest, np.maximum(block.max(axis=0), -block.min(axis=0)))
        return largest

    def arrays(self) -> dict[str, NDArray[Any]]:
        """The storage as plain arrays, by the suffix of the name that a model gives each."""
        stored = self._stored
        if isinstance(stored, SingleRows):
            kept = stored.compacted()
            return {"": kept.values, ".scales": kept.scales, ".width": np.array([kept.width])}
        if isinstance(stored, csr_array):
            places = {".columns": stored.indices, ".starts": stored.indptr}
            return {"": stored.data, ".width": np.array([self.width])} | places
        return {"": stored}

    @staticmethod
    def from_arrays(arrays: Mapping[str, NDArray[Any]]) -> "Rows":
        values = arrays[""]
        if ".width" not in arrays:
            return Rows(values)
        width = int(arrays[".width"][0])
        if ".scales" in arrays:
            plain = SingleRows.of(values)
            return Rows(SingleRows(plain.values, plain.chosen, arrays[".scales"].copy(), width))
        columns, starts = arrays[".columns"], arrays[".starts"]
        return Rows(csr_array((values, columns, starts), (len(starts) - 1, width), copy=True))


@compiled
def _squares(rows: Floats, queries: Floats, listed: Ints) -> Floats:
    squares = np.full(listed.shape, np.inf)
    for query in range(len(listed)):
        for place, row in enumerate(listed[query]):
            if row >= 0:
                squares[query, place] = squared_distance(queries[query], rows[row])
    return squares
