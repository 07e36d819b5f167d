"""Finite rows whose distances overflow or underflow, given straight to the algorithms.

Requests with such rows are refused earlier. Even so, no kernel may hang or leave its arrays.
"""

import numpy as np
import pytest

from schemas.algorithms import ALGORITHMS
from service.clustering import registry
from service.core.context import Context
from service.core.errors import UnusableError
from tests.support import points_of

VARIANTS = [{"algorithm": name} for name in ALGORITHMS] + [
    {"algorithm": "agglomerative", "linkage": linkage}
    for linkage in ("single", "complete", "average")
]
WHOLE = np.random.default_rng(0).integers(-9, 10, (70, 3)).astype(float)
TABLES = {
    "subnormal": WHOLE * 5e-324,
    "squares underflow": WHOLE * 1e-200,
    "some squares underflow": np.vstack([WHOLE * 1e-300, np.eye(3)]),
    "near the largest square": WHOLE * 1e149,
    "squares overflow": WHOLE * 1e200,
    "some squares overflow": np.vstack([WHOLE, 1e280 * np.eye(3)]),
    "distances overflow": WHOLE * 1.9e307,
}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("variant", VARIANTS, ids=lambda variant: "-".join(variant.values()))
def test_every_row_gets_a_label_or_the_table_is_refused(variant, table):
    kind = ALGORITHMS[variant["algorithm"]]
    options = kind(**variant, **({"k": 6} if "k" in kind.model_fields else {}))
    for rows in (slice(None), slice(-8, None)):
        try:
            points, _ = points_of("euclidean", TABLES[table][rows])
            labels = registry.fit(points, options, Context()).labels
        except (UnusableError, ValueError):  # SciPy refuses infinite distances, too.
            assert table == "distances overflow"
        else:
            assert len(labels) == len(points)
            assert -1 <= labels.min() <= labels.max() < len(points)
