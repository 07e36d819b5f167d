"""Choosing the algorithm and the number of clusters, from the rows alone.

`count` proposes values of k, `choice` fits a few algorithms at each, and `evidence` scores the
fits. `structure` says whether a clustering is more than a carving of noise. All of them work on
one `sample` of a large table.
"""
