from itertools import combinations

import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform

from schemas.metrics import METRICS
from service.tasks.diagnose import task


def view_norm(vectors):
    return sum(np.hypot(a, b) for a, b in combinations(vectors.T, 2))


def rows_of(seed, count=25, width=4):
    return np.random.default_rng(seed).normal(size=(count, width)) * np.arange(1, width + 1)


@pytest.mark.parametrize("seed", range(4))
def test_the_papers_properties_hold(post, seed):
    rows = rows_of(seed, width=3)
    rows = np.vstack([rows, rows[:4]])
    view, euclidean = post("diagnose", data=rows.tolist())["metrics"]
    expected = np.linalg.eigvalsh(squareform(pdist(rows)))[-1]
    assert view["spectral_radius"] > euclidean["spectral_radius"] == pytest.approx(expected)
    assert (view["positive_eigenvalues"], view["negative_eigenvalues"]) == (1, 24)
    assert all(
        v["alpha"] >= e["alpha"] for v, e in zip(view["gains"], euclidean["gains"], strict=True)
    )


def test_gains_follow_their_definitions(post):
    rows = rows_of(0)
    view, mahalanobis = post("diagnose", data=rows.tolist(), metrics=["view", "mahalanobis"])[
        "metrics"
    ]
    deltas = np.array([a - b for a, b in combinations(rows, 2)])
    for column, others in enumerate(~np.eye(4, dtype=bool)):
        assert view["gains"][column] == {
            "column": str(column),
            "alpha": pytest.approx(np.median(view_norm(deltas) / view_norm(deltas[:, others])) - 1),
            "beta": pytest.approx(np.median(view_norm(deltas) / view_norm(deltas * others)) - 1),
        }
        ratios = pdist(rows, "mahalanobis") / pdist(rows[:, others], "mahalanobis")
        assert mahalanobis["gains"][column]["alpha"] == pytest.approx(np.median(ratios) - 1)


def test_a_contour_map_holds_the_other_columns_at_their_median(post):
    rows = rows_of(1)
    contour = post("diagnose", data=rows.tolist(), axes=["2", "0"])["metrics"][0]["contour"]
    middle = np.median(rows, axis=0)
    assert contour["center"] == pytest.approx(middle[[2, 0]])
    delta = np.array([[contour["y"][5] - middle[0], 0, contour["x"][40] - middle[2], 0]])
    assert contour["distances"][5][40] == pytest.approx(view_norm(delta)[0])


@pytest.mark.parametrize("data", [[[0], [1]], [[1, 1]] * 3, [[0, 1], [1, 0], [1, None]]])
def test_every_metric_copes_with_tiny_tables(post, data):
    found = post(
        "diagnose", data=data, metrics=sorted(METRICS.keys() - {"precomputed", "haversine"})
    )
    assert all(own["spectral_radius"] >= 0 for own in found["metrics"])


def test_a_sample_is_stated_and_ignores_row_order(post, monkeypatch):
    monkeypatch.setattr(task, "_MOST_ROWS", 10)
    first, second = (post("diagnose", data=rows_of(2)[::step].tolist()) for step in (1, -1))
    assert first["metrics"] == second["metrics"]
    assert first["warnings"][0]["code"] == "sampled"


@pytest.mark.parametrize(
    ("options", "hint"),
    [
        ({"axes": ["0", "0"]}, "two different"),
        ({"axes": ["0", "2"]}, "`axes` names `2`"),
        ({"p": 4}, "belongs to minkowski"),
        ({"metrics": ["precomputed", "view"]}, "no other metric"),
    ],
)
def test_refusals_name_the_cause(client, options, hint):
    response = client.post("/v1/diagnose", json={"data": [[0, 1, "a"], [2, 3, "b"]], **options})
    assert (response.status_code, hint in response.json()["detail"]) == (422, True)
