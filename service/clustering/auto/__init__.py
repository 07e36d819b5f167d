"""Choosing the algorithm and the number of clusters, from the rows alone.

`algorithms` says what is worth trying, and `search` at which values of k. `trials` fits those pairs
under each *view*, a preparation of the rows. `scoring` ranks them by the `evidence` of the views'
neighbour graphs and by their `likelihood`. `metric_choice` decides between two metrics, and
`report` words the outcome. `structure` says whether a result is more than a partition of one group,
by comparing it with a `reference`. All of them judge a large table on one `sample`.

`wide` takes their place for embeddings and the like, on all the rows.
"""
