"""Runs a kernel over many pairs on all cores, and reduces the distances while they are in cache.

`Rows` hides how a table's rows are stored. `matrix` keeps every distance, and `search` finds
neighbours without measuring most pairs. `spanning_tree` and `neighbor_graph` build on the search.
`Points` holds a table's distinct rows, and shares these structures among the algorithms.
"""
