"""e^−x and the Gaussian similarity in lanes, as the C library's `exp` takes one at a time."""

import math

from service.simd.jit import inlined
from service.simd.lanes import (
    Lanes,
    fill,
    nearest_whole,
    power_of_two,
    smaller,
)

# The Taylor series of 2^x, highest term first. From −½ to ½ it is good to the last digit.
_SERIES = tuple(math.log(2) ** n / math.factorial(n) for n in range(13, -1, -1))


@inlined
def exp_negative(values: Lanes) -> Lanes:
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
    return exp_negative(0.5 * ratios * ratios)
