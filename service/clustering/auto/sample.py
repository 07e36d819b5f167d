"""The rows on which a large table is judged."""

from service.clustering.sampling import drawn
from service.core.arrays import Ints
from service.core.context import Context
from service.geometry.points import Points

SAMPLE_ROWS = 2000


def sample_of(points: Points, context: Context) -> tuple[Points, Ints]:
    """The sample and its positions."""
    return drawn(points, SAMPLE_ROWS, context)
