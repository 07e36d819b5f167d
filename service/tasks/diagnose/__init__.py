"""Shows how metrics behave on a table, after Zhang and Li's section 2.

`task` takes the eigenvalues of each metric's distance matrix, on one sample for all of them, and
adds the `gains` of each column and a `contour` map.
"""
