"""Says what the clusters are, in the table's own columns and units.

`columns` summarises one column by cluster. `profiles` picks each cluster's strongest traits from
those summaries, `typical` its most central row, and `wording` makes the sentence. `cautions` and
`copies` find results that are easy to over-read, and `verdict` sums up the whole. `explanation`
is the way in. `drift` compares new rows with those that a model was fitted on.
"""
