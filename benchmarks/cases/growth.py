"""What ten times the rows cost."""

from functools import partial

from benchmarks.cases.neighbors import search
from benchmarks.harness import Case
from benchmarks.inputs import clustered, table


def cases():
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
