"""Arrays from a caller's model file. Compiled code checks no bounds, so they are checked here."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from service.core.errors import UnusableError
from service.core.phrases import listed, quoted

_LARGEST = float(np.finfo(np.float64).max)


def require(holds: object, fault: str) -> None:
    if not holds:
        raise UnusableError(f"This file holds no valid model: {fault}. Export the model again.")


class UntrustedArrays:
    """Each array is taken once, by the code that knows its form. None may be left over."""

    def __init__(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        self._left, self._prefix = dict(arrays), ""

    def __contains__(self, name: str) -> bool:
        return self._prefix + name in self._left

    def under(self, part: str) -> "UntrustedArrays":
        """A view of the arrays named `part.*`."""
        view = UntrustedArrays({})
        view._left, view._prefix = self._left, f"{self._prefix}{part}."
        return view

    def take(
        self,
        name: str,
        *shapes: tuple[int | None, ...],
        dtypes: tuple[type, ...] = (np.float64,),
        low: float = -_LARGEST,
        high: float = _LARGEST,
        gaps: bool = False,
    ) -> NDArray[Any]:
        """The array, if it has one of the shapes, in which None is any length."""
        shown = quoted(self._prefix + name)
        require(name in self, f"{shown} is missing")
        array = self._left.pop(self._prefix + name)
        require(array.dtype in dtypes, f"{shown} has the type {quoted(array.dtype)}")
        require(any(_fits(array, own) for own in shapes), f"{shown} has the shape {array.shape}")
        least, most = (np.fmin, np.fmax) if gaps else (np.minimum, np.maximum)
        if array.size:
            lowest, highest = float(least.reduce(array, None)), float(most.reduce(array, None))
            all_gaps = gaps and np.isnan(lowest)
            require(all_gaps or low <= lowest <= highest <= high, f"{shown} is out of range")
        return array

    def take_ints(self, name: str, length: int | None, low: int, high: int) -> NDArray[np.int64]:
        return self.take(name, (length,), dtypes=(np.int64,), low=low, high=high)

    def finish(self) -> None:
        require(not self._left, f"it has no use for {listed(list(self._left))}")


def _fits(array: NDArray[Any], shape: tuple[int | None, ...]) -> bool:
    pairs = zip(shape, array.shape, strict=False)
    return array.ndim == len(shape) and all(wanted in (None, found) for wanted, found in pairs)
