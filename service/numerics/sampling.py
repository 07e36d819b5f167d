"""Stratified samples."""

import numpy as np

from service.core.arrays import Ints


def stratified_sample(
    strata: Ints, size: int, rng: np.random.Generator, *, every_stratum: bool = False
) -> Ints:
    """At most `size` positions, rising, taken from the strata in proportion to their sizes.

    With `every_stratum`, each first gets one position, and the rest are in proportion.
    """
    if size >= len(strata):
        return np.arange(len(strata))
    shuffled = np.lexsort((rng.random(len(strata)), strata))
    firsts = np.unique(strata[shuffled], return_index=True)[1][: size if every_stratum else 0]
    rest = np.delete(shuffled, firsts)
    spaced = np.linspace(0, len(rest) - 1, size - len(firsts)).astype(np.int64)
    return np.sort(np.concatenate([shuffled[firsts], rest[spaced]]))
