"""Choosing the algorithm and the number of clusters, from the rows alone.

`evidence` scores a clustering by how few ties between nearest neighbours it cuts. `trials` fits
and scores some algorithms at some values of k, `count` proposes those values, and `choice` picks
the algorithms and ranks the lot. `structure` says whether a result is more than a carving of
noise. All of them judge a large table on one `sample`.
"""
