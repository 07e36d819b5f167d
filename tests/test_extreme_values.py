"""Every metric under every operation, on values at the edges of what floats can hold.

Each request is answered with finite numbers or refused. Real compute processes run them, so that a
crash or an endless loop fails the test and no more.
"""

import numpy as np
import pytest

from schemas.algorithms import ALGORITHMS
from schemas.metrics import METRICS

# A null stands for NaN or infinity in these fields, and for an undefined figure in some others.
NUMBERS = ("matrix", "distances", "indices", "labels", "probabilities", "predictions")


def tables(seed):
    rng = np.random.default_rng(seed)
    plain = rng.integers(-4, 5, (12, 3)).astype(float)
    one_cell = np.arange(36).reshape(12, 3) == rng.integers(36)
    return {
        "denormal": plain * 5e-324,
        "tiny": plain * 1e-300,
        "squares underflow": plain * 1e-170,
        "squares overflow": plain * 1e170,
        "huge": plain * 1e289,
        "1e300": plain * 1e300,
        "largest": plain / 4 * np.finfo(float).max,
        "a denormal column": plain * [1, 1, 5e-324],
        "a denormal cell": np.where(one_cell, 5e-324, plain * [1, 0, 0]),
        "a huge cell": np.where(one_cell, 1e289, plain),
        "far apart in size": plain * [1e-300, 1, 1e280],
        "any size": plain * 10.0 ** rng.integers(-323, 289, plain.shape),
        "constant": np.full((12, 3), 7.0),
        "zeros": np.zeros((12, 3)),
        "one row": plain[:1],
        "two rows": plain[:2],
    }


def requests(metric, values, others, rng):
    def suited(rows):
        if metric == "precomputed":
            with np.errstate(over="ignore"):
                rows = np.nan_to_num(np.abs(rows[:, -1:] - np.resize(values[:, -1], len(values))))
        return (rows > 0 if metric == "jaccard" else rows).tolist()

    classes = (np.arange(len(values)) % 2).tolist()
    several = {"data": suited(values), "metrics": [metric]}
    one, query = {"data": suited(values), "metric": metric}, {"query": suited(others)}
    yield "distances", one
    yield "distances", one | query
    yield "distances", one | {"output": "similarity"}
    yield "neighbors", one | {"k": 1}
    yield "neighbors", one | query | {"k": 1}
    yield "classify", one | {"target": classes, "k": 1, "folds": 2}
    yield "classify", one | query | {"target": classes, "vote": "distance", "save": True}
    yield "evaluate", one | {"labels": classes}
    yield "diagnose", several
    yield "compare", several | {"algorithms": ["kmedoids"], "target": classes}
    yield "cluster", one | {"save": True}
    for name, algorithm in ALGORITHMS.items():
        counted = {"k": int(rng.integers(2, 4))} if "k" in algorithm.model_fields else {}
        if name == "agglomerative":
            counted["linkage"] = str(rng.choice(["single", "complete", "average", "ward"]))
        scale = {"scale": str(rng.choice(["none", "standard"]))} if rng.random() < 0.6 else {}
        yield "cluster", one | {"algorithm": name, "save": True} | counted | scale


def fault_in(response):
    if response.status_code != 200:
        is_refusal = response.status_code == 422 and "time limit" not in response.text
        return None if is_refusal else response.json()["detail"]
    answer = response.json()
    for field in NUMBERS:
        if answer.get(field) is not None and not np.isfinite(np.array(answer[field], float)).all():
            return f"`{field}` is not finite"
    return "a neighbour is missing" if np.min(answer.get("indices") or 0) < 0 else None


@pytest.mark.slow
@pytest.mark.parametrize("metric", [name for name in METRICS if name != "haversine"])
def test_extreme_values_get_a_finite_answer_or_a_refusal(make_rigged, metric):
    client, faults, answered = make_rigged(time_limit_seconds=30), [], 0
    seed = list(METRICS).index(metric)
    rng, kinds = np.random.default_rng(seed), tables(seed)
    for kind, values in kinds.items():
        others = kinds[rng.choice(list(kinds))]
        for operation, body in requests(metric, values, others, rng):
            responses = [client.post(f"/v1/{operation}", json=body)]
            if model := responses[0].headers.get("nearkin-model"):
                rows = {"data": body["data"] if metric == "precomputed" else others.tolist()}
                responses.append(client.post(f"/v1/models/{model}/predict", json=rows))
            answered += responses[0].is_success
            options = {name: value for name, value in body.items() if not isinstance(value, list)}
            faults += [(kind, operation, options, f) for f in map(fault_in, responses) if f]
    assert faults == []
    assert answered > 100


def test_whitening_that_overflows_is_refused(client):
    rows = [[1, 0], [2, 0], [4, 0], [7, 0], [9, 5e-324]]
    response = client.post("/v1/neighbors", json={"data": rows, "metric": "mahalanobis"})
    assert (response.status_code, "other units" in response.json()["detail"]) == (422, True)
