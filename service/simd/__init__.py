"""SIMD types, the calling convention of kernels, and the compile cache.

A metric is one *kernel*: it measures one row against a *panel*, 32 rows stored column by column,
in SIMD registers (`lanes`). Searches and algorithms call a kernel through its address (`kernel`),
so each of them is compiled once for all metrics, and runs without the GIL.

No algorithm lives here. `jit` has the decorators that compile.
"""
