"""A query's list of its nearest quantised rows so far.

A list is a max-heap of keys, each with d²/2 in its upper 32 bits and the row in the lower. Its
*ceiling* is the d²/2 of its worst key.
"""

from typing import Any

from numpy.typing import NDArray

from service.core.arrays import Ints
from service.core.strategy import SORTED_KEYS_UP_TO
from service.geometry.search.top_k import sift_down
from service.simd.jit import inlined

ROW_BITS = 32
NO_ROW = 2**32 - 1
"""The row of an empty place, and the mask that takes the row from a key."""
NEVER, ALWAYS = -(2**31), 2**31 - 1
"""The ceilings that admit no row and every row."""
EMPTY = ALWAYS << ROW_BITS | NO_ROW


@inlined
def offer(heap: NDArray[Any], key: int) -> int:
    """Take in the key if it beats the worst. Returns the list's ceiling."""
    if key < heap[0]:
        if len(heap) <= SORTED_KEYS_UP_TO:
            _insert(heap, key)
        else:
            # A key holds its row, so one array serves as both halves of the list.
            sift_down(heap, heap, len(heap), key, key)
    return int(heap[0] >> ROW_BITS)


@inlined
def _insert(falling: Ints, key: int) -> None:
    """A sorted list is a heap too, and a short one is quicker to pass over without a branch."""
    last = len(falling) - 1
    for at in range(last):
        falling[at] = max(falling[at + 1], min(falling[at], key))
    falling[last] = min(falling[last], key)
