"""Dynamic time warping between every two of some random walks."""

from functools import partial

import numpy as np
from aeon.distances import dtw_pairwise_distance
from dtaidistance import dtw

from benchmarks.harness import Case
from benchmarks.inputs import prepared, table
from service.core.context import Context
from service.geometry.matrix import square_matrix

INPUTS = (("1,000x24", None), ("300x128", None), ("600x128", 16), ("100x1,024", 64))


def cases():
    for shape, window in INPUTS:
        walks = table(f"normal {shape}").cumsum(axis=1)
        peers = {"dtaidistance": _dtaidistance, "aeon": _aeon}
        peers = {name: partial(peer, walks, window) for name, peer in peers.items()}
        name = f"walks {shape}" + (f", window {window}" if window else "")
        yield Case("DTW matrix", name, partial(_ours, walks, window), peers, np.allclose, 2)


def _ours(walks, window):
    return square_matrix(*prepared(walks, "dtw", window=window), Context())


def _dtaidistance(walks, window):
    """Its window counts the diagonal too."""
    return dtw.distance_matrix_fast(walks, window=window and window + 1)


def _aeon(walks, window):
    """Its window is a share of the length, and it takes no root."""
    return np.sqrt(
        dtw_pairwise_distance(walks, window=window and window / walks.shape[1], n_jobs=-1)
    )
