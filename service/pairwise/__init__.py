"""Runs a kernel over many pairs on all cores, and reduces the distances while they are in cache.

`matrix` keeps them all; `index` and `search` find nearest rows without measuring most pairs;
`spanning_tree` builds on that search. `Points` holds a table's distinct rows and shares these
structures among the algorithms that need them.
"""
