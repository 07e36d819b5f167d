"""Calling Nearkin from Python: a file in and JSON out, then NumPy arrays both ways."""

import io
import os
from pathlib import Path

import httpx
import numpy as np


def explain_errors(response: httpx.Response) -> None:
    if response.is_error:
        response.read()
        raise SystemExit(f"{response.status_code}: {response.json()['detail']}")


with httpx.Client(
    base_url=os.environ.get("NEARKIN_URL", "http://localhost:8000"),
    event_hooks={"response": [explain_errors]},
    timeout=None,
) as nearkin:
    result = nearkin.post(
        "/v1/cluster",
        files={"data": ("iris.csv", Path(__file__).with_name("iris.csv").read_bytes())},
        data={"target": "class", "algorithm": "kmeans", "metric": "view", "k": 3},
    ).json()
    print("Cluster sizes:", [cluster["size"] for cluster in result["clusters"]])
    print("Agreement with the species (ARI):", round(result["scores"]["ari"], 3))

    points = io.BytesIO()
    np.save(points, np.random.default_rng(0).normal(size=(500, 16)))
    response = nearkin.post(
        "/v1/distances", content=points.getvalue(), params={"metric": "view", "format": "npy"}
    )
    print("Distance matrix:", np.load(io.BytesIO(response.content)).shape)
