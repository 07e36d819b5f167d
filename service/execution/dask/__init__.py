"""The heavy lane on Dask, which queues work and carries it to the machine of a free worker.

The API's `pool` submits tasks, and each `worker` hands its task to a compute process. Workers
publish their progress as Dask events, which every replica hears. On one machine all of Dask lives
in the API's event loop; on several, `commands` runs its parts, joined by TLS (`network`).
"""
