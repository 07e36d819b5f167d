"""How a default server behaves idle, with every worker busy, and under many clients."""

import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import numpy as np
import typer

from benchmarks.processes import Api, npy, wait_for

IRIS = (Path(__file__).parents[1] / "examples" / "iris.csv").read_bytes()
SMALL = "/v1/cluster?algorithm=kmeans&k=3&explain=false"


def main(clients: int = 64, seconds: float = 60, rows: int = 200_000) -> None:
    """ROWS sizes the neighbour searches that keep the workers busy."""
    with tempfile.TemporaryDirectory() as folder:
        with Api(Path(folder)) as api:
            api.ready()  # Compiles the kernels if need be.
        started = time.perf_counter()
        with Api(Path(folder)) as api:
            api.ready()
            print(f"Warm start to ready: {time.perf_counter() - started:.2f} s")
            idle(api, seconds / 3)
            beside_heavy_work(api, rows, seconds / 6)
            crowd(api, clients, seconds)


def idle(api: Api, seconds: float) -> None:
    wait_for(lambda: api.busy_share(2) < 0.2, 600)  # It loads its kernels after it is ready.
    share = api.busy_share(seconds)
    print(f"Idle: {share:.1%} of a core, {megabytes(api):.0f} MB in all processes")


def beside_heavy_work(api: Api, rows: int, seconds: float) -> None:
    http, table = api.http, np.random.default_rng(0).normal(size=(rows, 32))
    heavy = f"/v1/neighbors?metric=canberra&dataset={api.store(table)}"
    http.post(SMALL, content=IRIS).raise_for_status()
    for _ in range(9):  # One more than a default server ever has workers.
        http.post(heavy, headers={"Prefer": "respond-async"}).raise_for_status()

    def jobs(status: str) -> list[str]:
        return [
            job["id"] for job in http.get("/v1/jobs").json()["items"] if job["status"] == status
        ]

    wait_for(lambda: len(jobs("running")) > 1 or not jobs("queued"))
    times, end = [], time.perf_counter() + seconds
    while (started := time.perf_counter()) < end:
        http.post(SMALL, content=IRIS).raise_for_status()
        times.append(1000 * (time.perf_counter() - started))
    state = "all workers busy" if jobs("queued") else "workers NOT kept busy; raise --rows"
    median, tail, worst = np.percentile(times, [50, 99, 100])
    print(f"k-means on iris, {state}: median {median:.1f} ms, p99 {tail:.1f}, worst {worst:.1f}")
    for id in jobs("queued") + jobs("running"):
        http.delete(f"/v1/jobs/{id}")


def crowd(api: Api, clients: int, seconds: float) -> None:
    """Of every ten requests, eight are small, one is heavy and one is a job."""
    heavy = npy(np.random.default_rng(0).normal(size=(5_000, 16)))
    end = time.monotonic() + seconds

    def keep_asking(turn: int) -> Counter[int]:
        statuses = Counter[int]()
        with httpx.Client(base_url=api.url, timeout=600, trust_env=False) as http:
            while time.monotonic() < end:
                turn += 1
                body = heavy if turn % 10 == 0 else IRIS
                headers = {"Prefer": "respond-async"} if turn % 10 == 5 else {}
                statuses[http.post(SMALL, content=body, headers=headers).status_code] += 1
        return statuses

    with ThreadPoolExecutor(clients) as threads:
        answers, memory = threads.map(keep_asking, range(clients)), []
        for _ in range(6):
            time.sleep(seconds / 6)
            memory.append(f"{megabytes(api):.0f}")
        statuses = sum(answers, Counter[int]())
    print(
        f"{clients} clients for {seconds:g} s: answers by status {dict(sorted(statuses.items()))}"
    )
    print(f"Memory of all processes at each sixth of that time: {', '.join(memory)} MB")


def megabytes(api: Api) -> float:
    return api.measure(lambda process: process.memory_info().rss) / 1e6


if __name__ == "__main__":
    typer.run(main)
