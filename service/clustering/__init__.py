"""The clustering algorithms, by family, joined to their options by `registry`.

Each takes `Points` (distinct rows in canonical order, with weights) and returns a `Clustering`.
They see a metric's kernel and its declared laws, never its name.
"""
