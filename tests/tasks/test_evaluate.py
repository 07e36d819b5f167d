import numpy as np
import pytest
from sklearn import metrics


def test_lists_need_no_table(post):
    result = post("evaluate", labels=[7, 7, 3, -1, None], target=["a", "a", "b", "b", "b"])
    assert result["scores"]["accuracy"] == 0.6
    assert "silhouette" not in result["scores"]
    assert result["confusion"] == {
        "classes": ["a", "b"],
        "labels": [3, 7, -1],
        "matrix": [[0, 2, 0], [1, 0, 2]],
    }


def test_minus_one_is_no_noise_where_it_is_a_class(post):
    result = post("evaluate", labels=[-1, 1, -1, 1], target=[-1, 1, -1, 1])
    assert (result["scores"]["accuracy"], result["scores"]["ari"]) == (1, 1)


def test_noise_is_not_scored_as_a_cluster(post):
    result = post("evaluate", data=[0, 1, 10, 11, -40, 60], labels=[0, 0, 1, 1, -1, -1])
    assert result["scores"]["silhouette"] == pytest.approx(0.89975, abs=1e-5)
    assert result["scores"]["noise_share"] == pytest.approx(1 / 3)


def test_identical_rows_may_have_different_labels(post):
    rng = np.random.default_rng(0)
    rows, labels = rng.integers(0, 3, (60, 2)), rng.integers(0, 3, 60)
    body = {
        "data": rows.tolist(),
        "labels": labels.tolist(),
        "metric": "manhattan",
        "scale": "none",
    }
    expected = metrics.silhouette_score(rows, labels, metric="manhattan")
    assert post("evaluate", **body)["scores"]["silhouette"] == pytest.approx(expected)


def test_a_clustered_file_scores_as_it_did_when_clustered(client, iris_csv):
    url = "/v1/cluster?algorithm=kmeans&k=3&target=class"
    labelled = client.post(url + "&format=csv", content=iris_csv).content
    result = client.post("/v1/evaluate?labels=cluster&target=class", content=labelled).json()
    assert result["scores"] == pytest.approx(client.post(url, content=iris_csv).json()["scores"])


def test_predictions_are_matched_to_classes_by_name(post):
    body = {"labels": ["b", "B", "c", None], "target": ["a", "b", "b", "a"]}
    result = post("evaluate", kind="classification", **body)
    assert result["scores"]["accuracy"] == 0.25
    assert result["confusion"]["matrix"] == [[0, 1, 0, 1], [0, 1, 1, 0], [0, 0, 0, 0]]


@pytest.mark.parametrize(
    ("body", "hint"),
    [
        ({"data": [1, 2]}, "`labels` is required"),
        ({"labels": [0, 1]}, "Send `data`"),
        ({"labels": [0, 1], "target": [0]}, "`target` has 1"),
        ({"labels": [], "target": []}, "at least one"),
        ({"data": [1, 2, 3], "labels": [0, 1]}, "`labels` has 2"),
        ({"data": [1, 2], "labels": "cluster"}, "no column"),
        ({"data": [1, 2], "labels": [0, 1], "kind": "classification"}, "needs a `target`"),
    ],
)
def test_refusals_name_the_cause(client, body, hint):
    response = client.post("/v1/evaluate", json=body)
    assert (response.status_code, hint in response.json()["detail"]) == (422, True)
