"""Time and memory to read a CSV, each size in a new process: polars keeps the memory it frees."""

from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np
import polars as pl

from benchmarks.harness import measure
from schemas.options import TableOptions
from service.core.context import Context
from service.core.messages import Upload
from service.tables.read.files import read_file
from service.tables.typing.roles import build_table


def main():
    for rows in (100_000, 1_000_000):
        values = np.random.default_rng(0).normal(size=(rows, 20))
        text = pl.DataFrame(values).write_csv(float_precision=6).encode()
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            seconds, peak = process.submit(_measure, text).result()
        print(f"{rows:,} rows, {len(text) / 2**20:.0f} MB: {seconds:.3f} s, {peak / 2**20:.0f} MB")


def _measure(text):
    _read(text[: text.index(b"\n", 50_000)])
    timing = measure(partial(_read, text), warm=True)
    return timing.seconds, timing.peak_bytes


def _read(text):
    options, context = TableOptions(), Context()
    return build_table(read_file(Upload(text), options, context.limits), options, context)


if __name__ == "__main__":
    main()
