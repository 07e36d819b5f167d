"""What outlives a request, in a folder or an S3 bucket.

`store` keeps each object as one file that is whole or absent: a line of JSON with the format
version, then its parts (Parquet, JSON, .npz or raw bytes; never a pickle). `resources` and
`library` hold callers' datasets and models in it, `accounts` says whose they are, and `spool` holds
the requests and replies on their way to and from workers. A dataset's rows are plain Parquet files:
`parts` has their layout, and `datasets` reads and writes them.
"""
