"""How well the default clusters: `python -m benchmarks.quality FOLDER...`

Each CSV in the folders has a `class` column, which the service is told to ignore. Class 0 is
noise: it is clustered, but not scored.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from fastapi.testclient import TestClient
from sklearn.metrics import adjusted_rand_score

from api.app import create_app
from service.core.settings import Settings


def main(folders):
    with (
        TemporaryDirectory() as state,
        TestClient(
            create_app(Settings(workers=0, data_dir=state, log_level="warning")), "http://localhost"
        ) as client,
    ):
        print(f"{'':32}{'with k':32}without k")
        scores = {
            folder: [_measure(client, path) for path in sorted(Path(folder).glob("*.csv"))]
            for folder in folders
        }
    scores["all"] = [pair for pairs in scores.values() for pair in pairs]
    for name, pairs in scores.items():
        with_k, without = np.mean(pairs, axis=0)
        print(f"{name}: {len(pairs)} sets, mean ARI {with_k:.3f} with k, {without:.3f} without")


def _measure(client, path):
    """The ARI with the true k, and without."""
    classes = pl.read_csv(path, columns=["class"], infer_schema=False)["class"].to_numpy()
    scored = classes != "0"
    line, scores = f"{path.stem:32}", []
    for given in ({"k": len(set(classes[scored]))}, {}):
        options = {"ignore": "class", "explain": False, **given}
        response = client.post("/v1/cluster", params=options, content=path.read_bytes())
        result = response.raise_for_status().json()
        scores.append(adjusted_rand_score(classes[scored], np.array(result["labels"])[scored]))
        used = result["used"]
        line += f"{scores[-1]:6.3f} {used['algorithm']:13} k={used['k']:<9}"
    print(line.rstrip(), flush=True)
    return scores


if __name__ == "__main__":
    main(sys.argv[1:])
