"""Durability: a job is accepted, recorded, resumed after a crash, and expired.

`jobs` is what callers can do. Each job is a DBOS workflow in the `job_table`, in SQLite or
`postgres`, and its request and reply are files in the spool. The `runner` hands this process's
share of them to `service.execution`, and `maintenance` looks after the rest.
"""
