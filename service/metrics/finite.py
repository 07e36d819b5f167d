"""The one check on rows before they reach a kernel, which trusts them to be finite."""

from typing import TypeVar

import numpy as np
from scipy.sparse import csr_array

from service.core.arrays import Floats, Singles
from service.core.errors import UnusableError
from service.metrics.base import Metric
from service.numerics.sparse import entry_rows

Checked = TypeVar("Checked", Floats, Singles, csr_array)

# Leaves room for a sum over every pair of columns below the largest float.
_LARGEST_VALUE = np.float64(1e290)


def check_finite(rows: Checked, metric: Metric) -> Checked:
    """NaN passes only as a gap, under the metrics that compare rows with gaps."""
    cells = rows.data if isinstance(rows, csr_array) else rows
    takes_gaps = metric.laws.encoding == "mixed"
    least, most = (np.fmin, np.fmax) if takes_gaps else (np.minimum, np.maximum)
    low, high = least.reduce(cells, None, initial=0), most.reduce(cells, None, initial=0)
    if low >= -_LARGEST_VALUE and high <= _LARGEST_VALUE:
        return rows
    faulty = np.argmax((np.abs(cells) > _LARGEST_VALUE) | (np.isnan(cells) & (not takes_gaps)))
    row = entry_rows(rows)[faulty] if isinstance(rows, csr_array) else faulty // rows.shape[1]
    raise UnusableError(
        f"Row {row + 1:,} holds a value beyond "
        f"±{_LARGEST_VALUE:g} once scaled for metric={metric.options.metric}, so its distances "
        "would overflow. Use other units for columns with extremely large or small values."
    )
