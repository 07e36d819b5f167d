"""Datasets past a worker's memory, limited to 1 GiB: whole requests that store their labels.

Nearkin starts from a stored dataset, and a peer from uncompressed Parquet files. Settings:

    BENCH_ROWS     in place of 20,000,000
    BENCH_SLOW=1   adds five times as many rows, and a tenth of those; that needs 13 GB of disk
    BENCH_SPARK=1  adds Spark MLlib, which needs Java and `pip install pyspark`
"""

import os
import sys
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from sklearn.cluster import MiniBatchKMeans
from sklearn.metrics import pairwise_distances_argmin_min

from benchmarks.harness import Case
from benchmarks.processes import Api, npy, wait_for

ROWS = int(os.environ.get("BENCH_ROWS", 20_000_000))
SLOW, SPARK = (bool(os.environ.get(f"BENCH_{name}")) for name in ("SLOW", "SPARK"))
COLUMNS, GROUPS, PART_ROWS, BATCH_ROWS = 16, 20, 1_000_000, 65_536
KMEANS = {"algorithm": "kmeans", "k": GROUPS, "scale": "none"}


def parts(rows):
    """Round groups whose best objective is 144 a row."""
    rng = np.random.default_rng(0)
    centers = rng.uniform(-10, 10, (GROUPS, COLUMNS))
    for start in range(0, rows, PART_ROWS):
        count = min(PART_ROWS, rows - start)
        yield centers[rng.integers(0, GROUPS, count)] + rng.normal(0, 3, (count, COLUMNS))


def store(api, rows):
    first = next(each := parts(rows))
    dataset = api.store(first)
    for part in each:
        api.http.post(f"/v1/datasets/{dataset}/parts", content=npy(part)).raise_for_status()
    return dataset


def cases():
    with TemporaryDirectory() as name, Api(Path(name), {"NEARKIN_MAX_MEMORY_BYTES": 2**30}) as api:
        folder, stored = Path(name), cache(partial(store, api.ready()))
        wait_for(lambda: api.busy_share(2) < 0.2)

        def cluster(rows, **options):
            params = {"dataset": stored(rows), "store": True, **options}
            result = api.http.post("/v1/cluster", params=params).raise_for_status().json()
            return result | {"objective": (result["objective"] or 0) / rows}

        def noted(result):
            found = f"{len(result['clusters'])} clusters"
            return f"{found}, objective {result['objective']:.3f}" if result["objective"] else found

        @cache
        def files():
            paths = []
            for at, part in enumerate(parts(ROWS)):
                paths.append(folder / f"rows-{at}.parquet")
                pl.DataFrame(part).write_parquet(paths[-1], compression="uncompressed")
            return paths

        peers = [
            ("MiniBatchKMeans, labelled table", lambda: _mini_batches(files(), True), 2),
            ("MiniBatchKMeans, labels alone", lambda: _mini_batches(files(), False), 2),
            *[("Spark MLlib", lambda: _spark(files()), 20)] * SPARK,
        ]
        for peer, run, target in peers:
            yield Case(
                "k-means",
                f"groups {ROWS:,}x{COLUMNS}",
                partial(cluster, ROWS, **KMEANS),
                {peer: run},
                lambda ours, theirs: ours["objective"] <= _objective(theirs, files()),
                target,
                note=noted,
                warm_up=files,
            )
        for rows in (ROWS, *(ROWS // 2, 5 * ROWS) * SLOW):
            data = f"groups {rows:,}x{COLUMNS}"
            yield Case("default", data, partial(cluster, rows), note=noted)
            if rows != ROWS:
                yield Case("k-means", data, partial(cluster, rows, **KMEANS), note=noted)


def _mini_batches(files, with_rows):
    """One pass to fit, and one to label and write. Gives the centres."""
    model = MiniBatchKMeans(GROUPS, compute_labels=False, random_state=0)
    for file in files:
        for batch in pl.read_parquet(file).iter_slices(BATCH_ROWS):
            model.partial_fit(batch.to_numpy(order="c"))
    for file in files:
        values = (frame := pl.read_parquet(file)).to_numpy(order="c")
        labels = pl.DataFrame({"cluster": model.predict(values)})
        table = frame.hstack(labels) if with_rows else labels
        table.write_parquet(file.with_suffix(".labelled"), compression="uncompressed")
    return model.cluster_centers_


def _spark(files):
    from pyspark.ml.clustering import KMeans
    from pyspark.ml.feature import VectorAssembler
    from pyspark.sql import SparkSession

    builder = SparkSession.builder.master("local[*]").config("spark.driver.memory", "8g")
    local = {"spark.ui.enabled": "false", "spark.driver.bindAddress": "127.0.0.1"}
    with builder.config(map=local | {"spark.driver.host": "127.0.0.1"}).getOrCreate() as spark:
        table = spark.read.parquet(*map(str, files))
        rows = VectorAssembler(inputCols=table.columns, outputCol="features").transform(table)
        model = KMeans(k=GROUPS, seed=0).fit(rows)
        labelled = model.transform(rows).drop("features")
        labelled.write.parquet(str(files[0].with_name("spark")), "overwrite", compression="none")
        return np.array(model.clusterCenters())


def _objective(centers, files):
    """Per row. It is printed, as the table has no place for a peer's."""
    tables = (pl.read_parquet(file).to_numpy(order="c") for file in files)
    total = sum(np.square(pairwise_distances_argmin_min(own, centers)[1]).sum() for own in tables)
    print(f"The peer's objective is {total / ROWS:.3f}.", file=sys.stderr)
    return total / ROWS
