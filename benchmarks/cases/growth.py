"""What ten times the rows cost."""

from functools import partial

import polars as pl

from benchmarks.cases.neighbors import search
from benchmarks.harness import Case
from benchmarks.inputs import clustered, table
from schemas.options import TableOptions
from service.context import Context
from service.messages import Upload
from service.tables.read import read_file
from service.tables.roles import build_table


def cases():
    for rows in (100_000, 1_000_000):
        name = f"normal {rows:,}x20"
        text = pl.DataFrame(table(name)).write_csv(float_precision=6).encode()
        yield Case("read a CSV", name, partial(_read, text))
    for work, options in (
        ("neighbours", None),
        ("kmeans", {"k": 20, "max_iter": 20}),
        ("genie", {"k": 20}),
        ("dbscan", {}),
        ("hdbscan", {}),
        ("njw", {"k": 20}),
    ):
        for name in ("photo 25,000", "photo 250,000"):
            values = table(name)
            run = (
                partial(search, values)
                if options is None
                else partial(clustered, values, work, **options)
            )
            yield Case(work, name, run)


def _read(text):
    options, context = TableOptions(), Context()
    return build_table(read_file(Upload(text), options, context.limits), options, context)
