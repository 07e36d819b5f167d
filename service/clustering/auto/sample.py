"""The rows on which a large table is judged."""

import numpy as np

from service.core.arrays import Ints
from service.core.context import Context
from service.geometry.points import Points

SAMPLE_ROWS = 2000


def sample_of(points: Points, context: Context) -> tuple[Points, Ints]:
    """The sample and its positions. Everyone gets the same one, and so shares its graph."""
    if len(points) <= SAMPLE_ROWS:
        return points, np.arange(len(points))

    def draw() -> tuple[Points, Ints]:
        chosen = points.sample(SAMPLE_ROWS, context.rng())
        return points.take(chosen), chosen

    return points.shared(("sample", context.seed), draw)
