"""The largest distance between two sets of rows."""

import numpy as np

from service.core.arrays import Floats
from service.simd.jit import compiled
from service.simd.kernel import Kernel, measure, scratch_for
from service.simd.lanes import WIDTH


@compiled
def farthest(kernel: Kernel, rows: Floats, panels: Floats) -> float:
    """The largest distance between any of the rows and any row of the panels."""
    scratch, out, largest = scratch_for(kernel), np.empty(WIDTH), 0.0
    for panel in range(len(panels)):
        for row in range(len(rows)):
            near = measure(kernel, rows, row, panels, panel, scratch, largest, out)
            if near != (1 << WIDTH) - 1:
                measure(kernel, rows, row, panels, panel, scratch, np.inf, out)
                largest = max(largest, out.max())
    return largest
