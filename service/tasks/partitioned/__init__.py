"""Operations on a stored dataset that is too large for one process to hold.

The ordinary tasks do the work, on a sample or on one partition at a time:

    cluster ── pilot ── pass: `sample` ── fit ── passes: `kmeans` ── pass: label, count, store
    queries ── pilot ── fit ── pass: answer, store, sample ── scores and drift of that sample

`routing` says which requests come here, `passes` hands the partitions to threads and workers, and
`answers` stores or gathers what is said about each row. `statistics` and `sizes` make a further
pass where scaling or `min_size` needs one.
"""
