"""Tables that the geometry tests share."""

import numpy as np

from schemas.metrics import METRICS
from service.core.context import Context
from tests.support import suited

CONTEXT = Context()


def clumps(name, rows, columns, seed=0):
    values, options = suited(name, rows, columns, seed)
    if METRICS[name].laws.encoding in ("numeric", "mixed"):
        values[:, :columns] += (
            30 * np.random.default_rng(1).normal(size=(7, columns))[np.arange(rows) % 7]
        )
    return values, options


def table(kind, rows, columns):
    rng = np.random.default_rng(rows + columns)
    normal = rng.normal(size=(rows, columns))
    return {
        "normal": normal,
        "clumps": normal + 8 * rng.normal(size=(9, columns))[rng.integers(0, 9, rows)],
        "flags": (normal > 1).astype(float),
        "copies": normal[rng.integers(0, 1 + rows // 25, rows)],
        "tails": rng.standard_cauchy((rows, columns)),
    }[kind]


KINDS = ["normal", "clumps", "flags", "copies", "tails"]
