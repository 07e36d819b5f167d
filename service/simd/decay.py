"""e^−x and the Gaussian similarity in lanes, as the C library's `exp` takes one at a time."""

import math

import numpy as np

from service.core.arrays import Floats
from service.simd.jit import compiled, inlined
from service.simd.lanes import (
    WIDTH,
    Lanes,
    fill,
    larger,
    load,
    nearest_whole,
    power_of_two,
    smaller,
    store,
)

# The Taylor series of 2^x, highest term first. From −½ to ½ it is good to the last digit.
_SERIES = tuple(math.log(2) ** n / math.factorial(n) for n in range(13, -1, -1))


@inlined
def decay(values: Lanes) -> Lanes:
    """e^−x, for x from 0 up. It is 0 past about 708, where floats run out."""
    exponents = smaller(values * (1 / math.log(2)), 1023)
    whole = nearest_whole(exponents)
    rest, total = whole - exponents, fill(0)
    for term in _SERIES:
        total = total * rest + term
    return total * power_of_two(0 - whole)


@inlined
def gaussian(distances: Lanes, sigma: float) -> Lanes:
    ratios = distances / sigma
    return decay(0.5 * ratios * ratios)


@compiled
def fill_gaussians(distances: Floats, sigma: float, least: float, out: Floats) -> None:
    """Of a flat array, which may be `out` itself. No result is below `least`."""
    whole, rest = len(distances) // WIDTH, np.zeros(WIDTH)
    for run in range(whole):
        store(out, run, larger(gaussian(load(distances, run), sigma), least))
    rest[: len(distances) % WIDTH] = distances[whole * WIDTH :]
    store(rest, 0, larger(gaussian(load(rest, 0), sigma), least))
    out[whole * WIDTH :] = rest[: len(distances) % WIDTH]
