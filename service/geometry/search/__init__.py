"""Neighbour search.

`nearest` is the entry for distinct rows, and `repeats` for a table as it was sent; `radius` lists
all the rows within a distance. `nearest` goes one of four ways:

- `exact`, for float64 rows: `tree_search` walks the `index`, or `rerank` measures a shortlist.
- `subsets`, for float32 rows and saved indexes: `code_scans` of 16-bit `codes`, also exact.
- `cells`, the approximate search: the same scans within the cells of an inverted file.
- `geometry.postings`, for sparse rows.

`top_k` keeps each query's best rows.
"""
