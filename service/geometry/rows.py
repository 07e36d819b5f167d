"""A table's prepared rows, behind one type that hides how they are stored.

Only this module knows that the storage is a float64 array. Everything else either passes `Rows`
on, or asks for float64 numbers in one of two ways:

- `read` gives some of the rows: a block, a sample or the centres. Memory follows what was asked
  for, so code that only reads suits any storage.
- `whole` gives every row at once, for code that needs random access to all of them. Its callers
  are the code that needs a table to fit in memory as dense float64.
"""

import numpy as np

from service.core.arrays import Flags, Floats, Ints
from service.numerics.ordering import distinct_rows


class Rows:
    """Immutable. The arrays that it returns may be views of its storage, so don't write to them."""

    def __init__(self, values: Floats) -> None:
        self._values = np.ascontiguousarray(values)

    def __len__(self) -> int:
        return len(self._values)

    @property
    def width(self) -> int:
        return int(self._values.shape[1])

    @property
    def cells(self) -> int:
        """How many numbers are stored."""
        return self._values.size

    def take(self, chosen: Ints | Flags | slice) -> "Rows":
        """Some of the rows, stored in the same way."""
        return Rows(self.read(chosen))

    def read(self, chosen: Ints | Flags | slice) -> Floats:
        """Some of the rows as a C-ordered float64 array."""
        if isinstance(chosen, slice) or chosen.dtype == np.bool_:
            return np.ascontiguousarray(self._values[chosen])
        return self._values.take(chosen, axis=0)

    def whole(self) -> Floats:
        """All the rows as a C-ordered float64 array."""
        return self._values

    def distinct(self) -> tuple["Rows", Ints, Floats]:
        """The distinct rows in canonical order, each row's position among them, and the counts."""
        representatives, positions, counts = distinct_rows(self._values)
        return self.take(representatives), positions, counts

    def magnitudes(self) -> Floats:
        """The largest absolute value in each column, or NaN in a column with a gap."""
        largest: Floats = np.maximum(self._values.max(axis=0), -self._values.min(axis=0))
        return largest
