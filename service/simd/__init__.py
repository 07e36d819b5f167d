"""The ground that compiled code stands on.

A metric is one *kernel*: it measures one row against a *panel*, 32 rows stored column by column,
in SIMD registers (`lanes`). Searches and algorithms call a kernel through its address (`kernel`),
so each of them is compiled once for all metrics, and runs without the GIL.

Numba notices a change only in the file of the function it cached. Compiled code may therefore call
compiled code from its own file or from this package, which names the cache (see `jit`).
"""
