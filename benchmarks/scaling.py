"""One request on one single-thread worker, and then on two."""

import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import typer

from benchmarks.cases import partitions
from benchmarks.processes import NEARKIN, Api, Process, free_port, wait_for


def main(
    search_rows: int = 40_000,
    compare_rows: int = 5_000,
    stored_rows: int = 20_000_000,
    repeats: int = 2,
) -> None:
    rng = np.random.default_rng(0)
    env = {"NEARKIN_SCHEDULER": f"127.0.0.1:{free_port()}"}
    env |= dict.fromkeys(("NUMBA_NUM_THREADS", "POLARS_MAX_THREADS"), "1")
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        folder = Path(name)
        env["NEARKIN_STORAGE_URL"] = str(folder / "storage")

        def start(command: str) -> Process:
            return stack.enter_context(Process([*NEARKIN, command], folder / "log", env))

        start("scheduler")
        api = stack.enter_context(Api(folder, env))
        wait_for(lambda: api.http.get("/healthz"), 1800)  # It may have kernels to compile.
        workers = [start("worker")]
        api.ready()
        blobs = rng.normal(size=(compare_rows, 16)) + 3 * rng.integers(0, 5, (compare_rows, 1))
        requests: dict[str, dict[str, Any]] = {
            "neighbors, view": {
                "dataset": api.store(rng.normal(size=(search_rows, 32))),
                "metric": "view",
                "format": "npy",
            },
            "neighbors, Euclidean": {
                "dataset": api.store(rng.normal(size=(4 * search_rows, 32))),
                "format": "npy",
            },
            "compare": {"dataset": api.store(blobs), "k": 5},
            "cluster, k-means in partitions": {
                "dataset": partitions.store(api, stored_rows),
                "store": True,
                **partitions.KMEANS,
            },
        }

        def seconds(operation: str) -> float:
            started = time.perf_counter()
            api.http.post(
                f"/v1/{operation.partition(',')[0]}", params=requests[operation]
            ).raise_for_status()
            return time.perf_counter() - started

        def is_quiet() -> bool:
            return all(process.busy_share(1) < 0.2 for process in (api, *workers))

        def best_times() -> list[float]:
            wait_for(is_quiet, 600)  # Every process has joined and loaded its kernels.
            return [min(seconds(operation) for _ in range(repeats)) for operation in requests]

        alone = best_times()
        workers.append(start("worker"))
        for operation, one, two in zip(requests, alone, best_times(), strict=True):
            print(f"{operation}: one worker {one:.2f} s, two {two:.2f} s, {one / two:.2f} times")


if __name__ == "__main__":
    typer.run(main)
