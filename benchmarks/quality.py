"""How well the default clusters: `python -m benchmarks.quality FOLDER...`

Each CSV or Parquet file in the folders has a `class` column, which the service is told to ignore.
Class 0 is noise: it is clustered, but not scored.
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

_GOOD = 0.5


def main(folders):
    with (
        TemporaryDirectory() as state,
        TestClient(
            create_app(Settings(workers=0, data_dir=state, log_level="warning")), "http://localhost"
        ) as client,
    ):
        print(f"{'':32}{'with k':32}without k")
        scores = {
            folder: [_measure(client, path) for path in _tables(folder)] for folder in folders
        }
    scores["all"] = [pair for pairs in scores.values() for pair in pairs]
    for name, results in scores.items():
        aris, weak = np.moveaxis(np.array(results), 2, 0)
        with_k, without = aris.mean(axis=0)
        good = aris > _GOOD
        print(
            f"{name}: {len(aris)} sets, mean ARI {with_k:.3f} with k, {without:.3f} without; "
            f"weak_structure on {weak[good].sum():.0f} of the {good.sum()} answers over {_GOOD}"
        )


def _tables(folder):
    return sorted(path for path in Path(folder).iterdir() if path.suffix in (".csv", ".parquet"))


def _measure(client, path):
    """The ARI, and whether the structure was called weak: with the true k, and without."""
    table = (
        pl.read_csv(path, infer_schema=False) if path.suffix == ".csv" else pl.read_parquet(path)
    )
    classes = table["class"].cast(str).to_numpy()
    scored = classes != "0"
    line, scores = f"{path.stem:32}", []
    for given in ({"k": len(set(classes[scored]))}, {}):
        options = {"ignore": "class", **given}
        response = client.post("/v1/cluster", params=options, content=path.read_bytes())
        result = response.raise_for_status().json()
        ari = adjusted_rand_score(classes[scored], np.array(result["labels"])[scored])
        weak = any(warning["code"] == "weak_structure" for warning in result["warnings"])
        scores.append((ari, weak))
        used = result["used"]
        line += f"{ari:6.3f} {used['algorithm']:13} k={len(result['clusters']):<4}{'weak' * weak:5}"
    print(line.rstrip(), flush=True)
    return scores


if __name__ == "__main__":
    main(sys.argv[1:])
