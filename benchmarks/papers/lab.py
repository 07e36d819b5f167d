"""A Nearkin server with the papers' datasets stored on it."""

import json
from pathlib import Path
from typing import Any

import httpx
from sklearn import datasets

_BUNDLED = {
    "iris": datasets.load_iris,
    "wine": datasets.load_wine,
    "wdbc": datasets.load_breast_cancer,
}


class Lab:
    """`folder` has NAME.csv files with a `class` column, and may have column-types.json."""

    def __init__(self, http: httpx.Client, folder: Path | None = None) -> None:
        self.http = http
        files = sorted(folder.glob("*.csv")) if folder else []
        bodies: dict[str, Any] = {path.stem: {"content": path.read_bytes()} for path in files}
        if folder is None:
            bodies = {name: {"json": _records(load())} for name, load in _BUNDLED.items()}
        self.tables = {
            name: {"dataset": http.post("/v1/datasets", **body).raise_for_status().json()["id"]}
            for name, body in bodies.items()
        }
        typed = folder and folder / "column-types.json"
        self.types = json.loads(typed.read_text()) if typed and typed.exists() else {}

    def send(self, operation: str, **body: Any) -> httpx.Response:
        return self.http.post(f"/v1/{operation}", json=body)

    def post(self, operation: str, **body: Any) -> Any:
        return _result(self.send(operation, **body))

    def on(self, name: str, operation: str, **options: Any) -> Any:
        """The result for a stored dataset, or None where the service refuses the request."""
        table = {"data": self.tables[name], "target": "class", "types": self.types.get(name)}
        response = self.send(operation, **table, **options)
        return None if response.status_code == 422 else _result(response)

    def class_count(self, name: str) -> int:
        return len(self.on(name, "classify", k=1, folds="loo")["classes"])


def _result(response: httpx.Response) -> Any:
    if response.is_error:
        raise RuntimeError(response.text)
    return response.json()


def _records(bunch: Any) -> dict[str, Any]:
    rows = [
        [*row, kind] for row, kind in zip(bunch.data.tolist(), bunch.target.tolist(), strict=True)
    ]
    return {"data": {"columns": [*map(str, bunch.feature_names), "class"], "rows": rows}}
