"""Euclidean distances from rows quantised to 16-bit integers, about four times as fast as floats.

The quantisation error has a known bound, so these distances only rule rows out. Whatever they
leave in doubt is measured exactly, and no answer depends on them.

`quantizer` maps a row to integers, `leaves` lays out a table of such rows, and `tiles` measures
them. On top of those, `candidates` shortlists each query's neighbours as `keys` by a `scan` of the
leaves, and `centers` finds each row's nearest centre for k-means.
"""
