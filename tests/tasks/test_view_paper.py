"""Zhang and Li's Table 2, through HTTP, for the datasets that scikit-learn bundles."""

import pytest
from sklearn import datasets


def table(name):
    bundle = getattr(datasets, f"load_{name}")()
    return {"data": bundle.data.tolist(), "target": bundle.target.tolist()}


@pytest.mark.parametrize(
    ("name", "scale", "metric", "accuracy"),
    [
        ("iris", "l2", "euclidean", 0.9667),
        ("iris", "l2", "view", 0.9667),
        ("breast_cancer", "l2", "euclidean", 0.8875),
        ("breast_cancer", "l2", "view", 0.9016),
        ("wine", "none", "euclidean", 0.7022),
        ("wine", "none", "view", 0.7079),
    ],
)
def test_kmeans(post, name, scale, metric, accuracy):
    given = table(name)
    k = len(set(given["target"]))
    result = post("cluster", **given, algorithm="kmeans", k=k, metric=metric, scale=scale)
    assert round(result["scores"]["accuracy"], 4) == accuracy


@pytest.mark.parametrize(
    ("name", "metric", "accuracy"),
    [
        ("iris", "euclidean", 0.98),
        ("iris", "view", 0.98),
        ("breast_cancer", "euclidean", 0.942),
        ("breast_cancer", "view", 0.9508),
    ],
)
def test_knn_on_its_own_training_rows(post, name, metric, accuracy):
    given = table(name)
    rows = [[*row, label] for row, label in zip(given["data"], given["target"], strict=True)]
    target = str(len(rows[0]) - 1)
    result = post("classify", data=rows, query=rows, target=target, metric=metric, scale="l2")
    assert round(result["scores"]["accuracy"], 4) == accuracy
