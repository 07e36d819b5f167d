"""Spectral clustering: rows become a graph, and its smoothest eigenvectors show where to cut.

`affinity` builds the graph, which is always connected. `spectrum` picks an eigensolver to suit it
and `subspace` is the iterative one. `njw` and `ncut` turn eigenvectors into labels.
"""
