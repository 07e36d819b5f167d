"""Azam and Viktor's protocol, through HTTP."""

import pytest
from scipy.spatial.distance import pdist
from sklearn.datasets import load_iris

VALUES, CLASSES = load_iris(return_X_y=True)
IRIS = {"data": VALUES.tolist(), "target": CLASSES.tolist()}


@pytest.mark.parametrize(
    ("metric", "f_measure"), [("cosine", 0.973), ("correlation", 0.960), ("canberra", 0.940)]
)
def test_tuned_ncut_on_iris(post, metric, f_measure):
    options = {"algorithm": "ncut", "split": "zero", "k": 3, "metric": metric}
    result = post("cluster", **IRIS, **options, sigma="tuned")
    assert result["scores"]["f_measure"] == pytest.approx(f_measure, abs=0.01)
    assert "target_used" in [warning["code"] for warning in result["warnings"]]
    again = post("cluster", data=IRIS["data"], **options, sigma=result["used"]["sigma"])
    assert again["labels"] == result["labels"]


def test_the_default_width_is_a_share_of_the_largest_distance(post):
    used = post("cluster", **IRIS, algorithm="njw", affinity="gaussian", scale="none", k=3)["used"]
    assert used["sigma"] == pytest.approx(0.15 * pdist(VALUES).max())


def test_the_target_tunes_the_width_but_not_k(post):
    options = {"algorithm": "njw", "affinity": "gaussian"}
    tuned = post("cluster", **IRIS, **options, sigma="tuned")
    assert tuned["candidates"] == post("cluster", data=IRIS["data"], **options)["candidates"]
    assert isinstance(tuned["used"]["sigma"], float)
