"""Union-find, for whatever joins rows into ever larger groups."""

from service.arrays import Ints
from service.compiled.jit import inlined


@inlined
def root_of(parents: Ints, node: int) -> int:
    """The node's group. Halves the path to it on the way."""
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node
