"""How many clusters there are."""

import numpy as np

from schemas.algorithms import NJW
from service.clustering.auto.sample import sample_of
from service.clustering.spectral.njw import spectrum_of
from service.context import Context
from service.pairwise.points import Points


def choose_k(points: Points, context: Context) -> int:
    sample, _ = sample_of(points, context)
    most = min(32, max(len(sample) // 8, 3), len(sample) - 1)
    if most < 2:
        return len(sample)
    values = spectrum_of(sample, NJW(), most + 1, context).values + 1e-4
    return int(np.argmax(values[2:] / values[1:-1])) + 2
