"""How many threads this machine gives to computing."""

import os

_VISIBLE = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()

CORES = int(os.environ.get("NUMBA_NUM_THREADS") or _VISIBLE or 1)
"""Read as Numba reads it, for processes that don't import Numba."""
