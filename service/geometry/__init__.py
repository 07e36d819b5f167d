"""Runs a kernel over many pairs on all cores, and reduces the distances while they are in cache.

`matrix` keeps them all. `nearest` finds neighbours without measuring most pairs: by a `search` of
the `index`, or from a `shortlist`, which in a Euclidean space `screen` makes by a `sweep` over
`rounded` rows. `spanning_tree` builds on the search. `Points` holds a table's distinct rows and
shares these structures among the algorithms that need them.
"""
