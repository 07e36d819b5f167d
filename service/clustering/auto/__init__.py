"""Choosing the algorithm and the number of clusters, from the rows alone.

`evidence` scores a clustering by how few edges of the neighbour graph it cuts. `algorithms`
says what is worth trying, `count` at which values of k, and `trials` fits and scores each pair.
`metric_choice` decides between two metrics, and `report` words the outcome. `structure` says
whether a result is more than a partition of noise. All of them judge a large table on one `sample`.
"""
