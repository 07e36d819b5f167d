"""How good an answer is.

`external` scores compare labels with known classes, and all come from one sparse `contingency`
table. `internal` scores need only the rows: the `silhouette` under the chosen metric, and two
Euclidean ones from `scatter`. `significance` says whether methods differ across datasets.
"""
