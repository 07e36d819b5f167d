"""Where and when work runs.

`runtime` is what the API talks to. It wraps a submission in an `order` and tries it on a thread of
its own process (`local`); what proves heavy goes to a Dask worker (`pool`). A job is that same call
inside a DBOS workflow (`jobs`, over `ledger`), which runs it again after a crash.

Dask runs as it does on a cluster even on one machine, over TLS (`network`). Each worker process
(`node`) runs one `task` at a time, which reports to the `scheduler` a few times a second and hears
back whether to stop and how many threads to use. `cluster` runs either as a process of its own.
"""
