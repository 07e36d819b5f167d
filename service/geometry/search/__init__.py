"""Exact neighbour search.

`nearest` is the entry for distinct rows, and `repeats` for a table as it was sent. Both end in
`tree_search`, which walks the `index`, or in a shortlist that `rerank` measures. `top_k` keeps each
query's best rows.
"""
