"""Two clients of one store: `roomy` loads a dataset whole, and `tight` reads it in partitions."""

import io

import numpy as np
import polars as pl

from service.storage.library import Library

ROWS, CENTERS = 24_000, np.array([[0, 0, 0, 0], [9, 0, 0, 9], [0, 9, 0, 9], [9, 9, 9, 0]])
LIMITS = {"max_partition_cells": 8_000, "max_cells": 40_000}


def blobs(rows=ROWS, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.choice(len(CENTERS), rows, p=[0.4, 0.3, 0.2, 0.1])
    return CENTERS[truth] + rng.normal(size=(rows, 4)), truth


class Service:
    def __init__(self, make_client, folder):
        self.roomy = make_client(data_dir=folder, max_partition_cells=LIMITS["max_partition_cells"])
        self.tight, self.folder = make_client(data_dir=folder, **LIMITS), folder
        self.make_client = make_client

    def store(self, table, after=None):
        frame = table if isinstance(table, pl.DataFrame) else pl.DataFrame(table, list("abcd"))
        frame.write_parquet(file := io.BytesIO())
        path = f"/v1/datasets/{after['dataset']}/parts" if after else "/v1/datasets"
        return {"dataset": self.roomy.post(path, content=file.getvalue()).json()["id"]}

    def send(self, path, client=None, **body):
        return (client or self.tight).post(f"/v1/{path}", json=body)

    def post(self, path, client=None, **body):
        response = self.send(path, client, **body)
        assert response.status_code == 200, response.text
        return response.json()

    def download(self, result):
        raw = (
            Library(str(self.folder / "storage"))
            .open_dataset("local", result["dataset"]["id"])
            .whole()
        )
        return pl.DataFrame({name: raw.values(at) for at, name in enumerate(raw.names)})


def codes(result):
    return {warning["code"]: warning["message"] for warning in result["warnings"]}
