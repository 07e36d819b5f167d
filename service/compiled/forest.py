"""Union-find, for whatever joins rows into ever larger groups."""

import numpy as np

from service.arrays import Ints
from service.compiled.jit import inlined


@inlined
def root_of(parents: Ints, node: int) -> int:
    """The node's group. Halves the path to it on the way."""
    at = np.uint64(node)
    while np.uint64(parents[at]) != at:
        parents[at] = grandparent = parents[np.uint64(parents[at])]
        at = np.uint64(grandparent)
    return np.int64(at)  # type: ignore[return-value]
