"""The one check on rows before they reach a kernel, which trusts them to be finite."""

import numpy as np

from service.core.arrays import Floats
from service.core.errors import UnusableError
from service.metrics.base import Metric

# Leaves room for a sum over every pair of columns below the largest float.
_LARGEST_VALUE = 1e290


def check_finite(rows: Floats, metric: Metric) -> Floats:
    """NaN passes only as a gap, under the metrics that compare rows with gaps."""
    takes_gaps = metric.laws.encoding == "mixed"
    least, most = (np.fmin, np.fmax) if takes_gaps else (np.minimum, np.maximum)
    low, high = least.reduce(rows, None, initial=0), most.reduce(rows, None, initial=0)
    if low >= -_LARGEST_VALUE and high <= _LARGEST_VALUE:
        return rows
    faulty = (np.abs(rows) > _LARGEST_VALUE) | (np.isnan(rows) & (not takes_gaps))
    raise UnusableError(
        f"Row {np.argmax(faulty) // rows.shape[1] + 1:,} holds a value beyond "
        f"±{_LARGEST_VALUE:g} once scaled for metric={metric.options.metric}, so its distances "
        "would overflow. Use other units for columns with extremely large or small values."
    )
