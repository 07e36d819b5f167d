"""Where work runs.

Tables are read and kernels run only in *compute processes*. Their supervisor (`processes`) kills
one that passes its time or memory limit, or whose answer is no longer wanted, and forks another
from a warm template. `protocol` is what the two say to each other, and `child` is the far side.

                          +-- quick lane ----------------------------> compute process
    request -> dispatcher |     | too large, too costly or over budget
                          +-- heavy lane --> Dask worker (`dask/`) --> compute process

With `workers=0` the heavy lane leaves out Dask (`pool`). Each lane has a `fair_queue`.
Kernels are compiled before a start (`kernel_cache`, `warmup`), and loaded by their `manifest`.
Only compute processes import the numeric code, so the API and Dask stay small and never crash.
"""
