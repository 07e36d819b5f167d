"""Says what the clusters are, in the table's own columns and units.

`columns` summarises one column by cluster. `profiles` picks each cluster's strongest traits from
those summaries, `typical` its most central row, and `wording` makes the sentence. `cautions` warns
of results that are easy to over-read. `explanation` is the way in.
"""
