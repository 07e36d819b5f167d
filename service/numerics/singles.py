"""Float32 rows that are widened to float64 only as they are read, a few at a time."""

from dataclasses import dataclass, replace

import numpy as np

from service.core.arrays import Floats, Ints, Singles
from service.numerics.ordering import distinct_rows
from service.simd.jit import compiled, inlined
from service.simd.lanes import prefetch
from service.simd.norms import squared_distance
from service.simd.singles import squared_distance_to_singles

# How many numbers `distinct` reads at once to tell tied rows apart.
_TIE_CELLS = 1 << 22
# Rows are read in no order, so each is fetched this many turns before its own.
_AHEAD = 2


@dataclass(frozen=True, eq=False)
class SingleRows:
    """Choosing rows and scaling them copies nothing, so a table is held once however it is used."""

    values: Singles
    chosen: Ints
    """The row of `values` behind each row."""
    scales: Floats
    """What each row of `values` is multiplied by."""
    width: int
    """One more than `values` has when a last column flags the rows whose scale is 0."""

    @classmethod
    def of(cls, values: Singles) -> "SingleRows":
        count, width = values.shape
        return cls(_plain(values), np.arange(count), np.ones(count), width)

    def at_unit_length(self) -> "SingleRows":
        return replace(self, scales=_inverse_lengths(self.values), width=self.width + 1)

    def take(self, chosen: Ints) -> "SingleRows":
        return replace(self, chosen=chosen)

    def compacted(self) -> "SingleRows":
        """Without the rows that are not chosen."""
        values, scales = _plain(self.values[self.chosen]), self.scales[self.chosen]
        return SingleRows(values, np.arange(len(values)), scales, self.width)

    def widen(self, chosen: Ints, left: int = 0, right: int | None = None) -> Floats:
        """Those rows of `values`, from column `left` up to `right`."""
        out = np.empty((len(chosen), min(right or self.width, self.width) - left))
        _widen(self.values, self.scales, np.ascontiguousarray(chosen), left, out)
        return out

    def squares_to(self, queries: Floats, listed: Ints) -> Floats:
        """See `Rows.squares_to`."""
        return _squares(self.values, self.scales, self.chosen, queries, listed)

    def distinct(self) -> tuple[Ints, Ints, Floats]:
        """As `distinct_rows`. Later columns are read only for the rows that tie so far."""
        ranks, left = self.widen(self.chosen, 0, 1), 1
        while True:
            representatives, positions, counts = distinct_rows(ranks)
            tied = np.flatnonzero(counts[positions] > 1)
            if left >= self.width or not len(tied):
                return representatives, positions, counts
            right = left + max(4, _TIE_CELLS // len(tied))
            ranks = np.column_stack([positions, np.zeros(len(positions))])
            ranks[tied, 1] = distinct_rows(self.widen(self.chosen[tied], left, right))[1]
            left = right


def _plain(values: Singles) -> Singles:
    """Always read-only, as a file's buffer is: Numba would compile again for a writable array."""
    view = np.ascontiguousarray(values).view()
    view.flags.writeable = False
    return view


@compiled
def _inverse_lengths(values: Singles) -> Floats:
    scales = np.empty(len(values))
    wide, origin = np.empty(values.shape[1]), np.zeros(values.shape[1])
    for index in range(len(values)):
        for column in range(len(wide)):
            wide[column] = values[index, column]
        squares = squared_distance(wide, origin)
        scales[index] = 1 / np.sqrt(squares) if squares else 0.0
    return scales


@compiled
def _widen(values: Singles, scales: Floats, chosen: Ints, left: int, out: Floats) -> None:
    for place, row in enumerate(chosen):
        ahead = values[chosen[min(place + _AHEAD, len(chosen) - 1)], left:]
        prefetch(ahead, min(len(ahead), out.shape[1]) * values.itemsize)
        _widen_row(values[row, left:], scales[row], out[place])


@compiled
def _squares(
    values: Singles, scales: Floats, chosen: Ints, queries: Floats, listed: Ints
) -> Floats:
    squares, flat, length = np.full(listed.size, np.inf), listed.ravel(), listed.shape[1]
    for line in range(len(listed)):
        query = queries[line]
        for place in range(line * length, (line + 1) * length):
            prefetch(values[chosen[flat[min(place + _AHEAD, len(flat) - 1)]]], values.strides[0])
            if flat[place] >= 0:
                row = chosen[flat[place]]
                squares[place] = squared_distance_to_singles(query, values[row], scales[row])
                if len(query) > values.shape[1]:
                    squares[place] += (query[-1] - (scales[row] == 0)) ** 2
    return squares.reshape(listed.shape)


@inlined
def _widen_row(source: Singles, scale: float, target: Floats) -> None:
    for column in range(min(len(source), len(target))):
        target[column] = source[column] * scale
    if len(source) < len(target):
        target[len(source)] = scale == 0
