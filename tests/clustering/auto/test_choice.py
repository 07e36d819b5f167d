"""The default, as a caller meets it."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn import datasets
from sklearn.metrics import adjusted_rand_score

from schemas.limits import Limits
from schemas.metrics import METRICS
from service.clustering import registry
from service.clustering.auto import sample
from service.clustering.auto.algorithms import contenders
from service.clustering.auto.search import choose_k
from service.clustering.sampling import fit_sample
from service.core.context import Context
from tests.support import fitted, matrix_of, points_of


def blobs(sizes, columns=2, seed=0):
    """Round groups at least eight deviations apart."""
    rng, side = np.random.default_rng(seed), int(np.ceil(np.sqrt(len(sizes))))
    centers = np.zeros((len(sizes), columns))
    centers[:, :2] = 9 * np.column_stack(np.divmod(np.arange(len(sizes)), side))
    turn = np.linalg.qr(rng.normal(size=(columns, columns)))[0]
    classes = np.repeat(np.arange(len(sizes)), sizes)
    return (centers[classes] + rng.normal(size=(len(classes), columns))) @ turn, classes


SETS = {
    "moons": datasets.make_moons(500, noise=0.05, random_state=0),
    "rings": datasets.make_circles(600, noise=0.03, factor=0.5, random_state=0),
    "many": blobs([40] * 20),
    "unequal": blobs([400, 120, 40, 30]),
    "wide": blobs([60] * 5, columns=40),
    "wine": datasets.load_wine(return_X_y=True),
}


@pytest.mark.parametrize("with_k", [True, False])
@pytest.mark.parametrize("name", SETS)
def test_finds_the_groups_and_used_repeats_them(post, name, with_k):
    values, classes = SETS[name]
    result = post("cluster", data=values.tolist(), k=len(set(classes)) if with_k else None)
    assert adjusted_rand_score(classes, result["labels"]) > 0.85
    assert "weak_structure" not in [warning["code"] for warning in result["warnings"]]
    assert post("cluster", data=values.tolist(), **result["used"])["labels"] == result["labels"]
    winner, *losers = result["candidates"]
    assert winner["chosen"]
    assert all(winner[option] == result["used"][option] for option in ("algorithm", "metric", "k"))
    assert not any(each["chosen"] for each in losers)
    assert (result["by_k"] is None) == with_k


def test_neither_the_target_nor_row_order_has_a_say(post):
    values, classes = SETS["wine"]
    plain = post("cluster", data=values.tolist())
    misled = post("cluster", data=values[::-1].tolist(), target=(classes % 2).tolist())
    assert misled["labels"][::-1] == plain["labels"]
    assert misled["candidates"] == plain["candidates"]


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        ([7], [0]),
        ([7, 7, 7], [0, 0, 0]),
        ([1, 1, 5], [0, 0, 1]),
        ([1, 2, 9], [0, 0, 1]),
        ([1, 1.1, 1.2, 8, 8.1, 8.2], [0, 0, 0, 1, 1, 1]),
        ([[1, 2], [1, 4], [1, 0], [10, 2], [10, 4], [10, 0]], [0, 0, 0, 1, 1, 1]),
        ([[0, 0], [0, 1], [9, 9], [9, 10], [20, 0], [20, 1]], [0, 0, 1, 1, 2, 2]),
        (
            [[22, "a"], [25, "a"], [24, "a"], [61, "b"], [58, "b"], [66, "b"]],
            [0, 0, 0, 1, 1, 1],
        ),
    ],
)
def test_tiny_tables(post, values, labels):
    assert post("cluster", data=values)["labels"] == labels


def test_a_few_outliers_are_not_a_cluster(post):
    values, classes = blobs([150, 150])
    labels = post("cluster", data=[*values.tolist(), [40, 40], [41, 40]], k=2)["labels"]
    assert adjusted_rand_score(classes, labels[:-2]) > 0.95


@pytest.mark.parametrize("metric", METRICS)
def test_works_under_every_metric(post, metric):
    rng, classes = np.random.default_rng(0), np.repeat(range(3), 30)
    values = np.repeat(np.eye(3), 10, axis=1)[classes]
    if metric in ("hamming", "jaccard"):
        values = np.abs(values - (rng.random(values.shape) < 0.08))
    elif metric in ("mahalanobis", "haversine"):
        values = values[:, [0, 10]] + rng.normal(0, 0.05, (90, 2))
    elif metric == "dtw":
        values = classes[:, None] + rng.normal(0, 0.05, values.shape)
    else:
        values = 1 + values + rng.normal(0, 0.05, values.shape)
    values = matrix_of("euclidean", values) if metric == "precomputed" else values
    result = post("cluster", data=values.tolist(), metric=metric)
    assert adjusted_rand_score(classes, result["labels"]) == 1


@pytest.mark.parametrize(
    "algorithm", ["kmeans", "kmedoids", "njw", "ncut", "agglomerative", "genie", "birch", "gmm"]
)
def test_any_algorithm_gets_a_k(post, algorithm):
    result = post("cluster", data=blobs([40] * 4)[0].tolist(), algorithm=algorithm)
    assert result["used"]["k"] == 4
    assert {each["algorithm"] for each in result["candidates"]} == {algorithm}


def test_choose_k():
    assert choose_k(points_of("manhattan", blobs([30] * 7)[0])[0], Context()) == 7


def test_a_large_table_is_judged_on_a_sample_and_fitted_once(post, monkeypatch):
    values, classes = blobs([sample.SAMPLE_ROWS // 2] * 3)
    sizes, fit = [], registry.fit

    def counted(points, *rest):
        sizes.append(len(points))
        return fit(points, *rest)

    monkeypatch.setattr(registry, "fit", counted)
    result = post("cluster", data=values.tolist(), explain=False)
    assert adjusted_rand_score(classes, result["labels"]) > 0.99
    assert [size for size in sizes if size > sample.SAMPLE_ROWS] == [len(values)]
    assert "sample" in result["candidates"][0]["reason"]


def test_more_clusters_than_the_sample_has_rows(post):
    values = np.random.default_rng(0).random(sample.SAMPLE_ROWS + 20)
    result = post("cluster", data=values.tolist(), k=sample.SAMPLE_ROWS + 10, explain=False)
    assert len(set(result["labels"])) == sample.SAMPLE_ROWS + 10


def test_algorithms_that_cannot_fit_the_whole_table_are_not_tried():
    def names(metric, columns, rows):
        metric = fitted(metric, np.eye(columns))[0]
        return [
            each.algorithm for each in contenders(metric, rows, min(rows, 30_000), None, Limits())
        ]

    assert names("euclidean", 10, 2000) == ["gmm", "njw", "agglomerative", "genie"]
    assert names("manhattan", 10, 100_000) == ["kmeans", "njw", "genie"]
    assert names("euclidean", 20, 2_000_000) == ["gmm"]


@pytest.mark.parametrize("rows", [300, 2100])
@pytest.mark.parametrize("metric", ["gower", "euclidean"])
def test_a_mixed_table_gets_the_metric_that_sees_its_groups(post, metric, rows):
    rng = np.random.default_rng(0)
    classes = rng.integers(0, 3, rows)
    numbers, codes = rng.normal(size=(rows, 60)), rng.integers(0, 2, (rows, 3))
    if metric == "gower":
        codes = np.tile(classes[:, None], 3)
    else:
        numbers += 4 * rng.normal(size=(3, 60))[classes]
    data = [
        [*row, *(f"c{code}" for code in more)] for row, more in zip(numbers, codes, strict=True)
    ]
    result = post("cluster", data=data)
    assert result["used"]["metric"] == metric
    assert adjusted_rand_score(classes, result["labels"]) > 0.95
    codes = [warning["code"] for warning in result["warnings"]]
    assert "one_hot" not in codes
    assert post("cluster", data=data, **result["used"])["labels"] == result["labels"]


def test_by_k_holds_the_evidence_for_each_k(post):
    values, _ = blobs([50] * 4)
    result = post("cluster", data=values.tolist())
    by_k = {each["k"]: each for each in result["by_k"]}
    assert set(range(2, 11)) <= set(by_k)
    assert max(by_k, key=lambda k: by_k[k]["score"]) == result["used"]["k"] == 4
    assert by_k[4]["silhouette"] == pytest.approx(result["scores"]["silhouette"], abs=1e-3)


@pytest.mark.parametrize("algorithm", ["auto", "kmeans"])
@pytest.mark.parametrize(
    ("least", "most"), [(6, None), (None, 3), (12, 14), (5, 5), (1, 1), (60, 70)]
)
def test_k_stays_within_its_bounds(post, algorithm, least, most):
    data = blobs([50] * 4)[0].tolist()
    result = post("cluster", data=data, algorithm=algorithm, k_min=least, k_max=most)
    counts = [result["used"]["k"], *(each["k"] for each in result["by_k"])]
    assert (least or 2) <= min(counts) <= max(counts) <= (most or 200)
    assert post("cluster", data=data, **result["used"])["labels"] == result["labels"]


@pytest.mark.parametrize(
    "given",
    [
        {"k_min": 4, "k_max": 3},
        {"k": 5, "k_max": 3},
        {"k_min": 41},
        {"algorithm": "dbscan", "k_max": 3},
        {"algorithm": "agglomerative", "threshold": 1, "k_min": 3},
        {"min_size": 41},
        {"sample": 3, "k": 4},
    ],
)
def test_impossible_wishes_are_refused_by_name(client, given):
    response = client.post("/v1/cluster", json={"data": blobs([20, 20])[0].tolist(), **given})
    assert response.status_code == 422
    assert any(name in response.json()["detail"] for name in given.keys() - {"k", "algorithm"})


def test_more_than_fifty_clusters(post):
    assert post("cluster", data=blobs([15] * 70)[0].tolist(), explain=False)["used"]["k"] == 70


def test_many_round_groups_that_touch(post):
    classes = np.repeat(range(16), 60)
    noise = np.random.default_rng(0).normal(size=(len(classes), 2))
    result = post("cluster", data=(4.5 * np.column_stack(np.divmod(classes, 4)) + noise).tolist())
    assert result["used"]["k"] == 16


@pytest.mark.parametrize("turns", [1, 1.5, 2])
def test_thin_interleaved_spirals(post, turns):
    classes, radii = np.repeat(range(3), 100), np.tile(np.linspace(0.2, 1, 100), 3)
    angles = 2 * np.pi * (turns * radii + classes / 3)
    values = radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    result = post("cluster", data=values.tolist(), k=3)
    assert adjusted_rand_score(classes, result["labels"]) == 1
    assert "natural groups," in result["summary"]


def test_parallel_bands(post):
    rng, classes = np.random.default_rng(0), np.repeat(range(3), 150)
    along, across = rng.normal(0, 4, 450), 0.5 * classes + rng.normal(0, 0.06, 450)
    data = np.column_stack([along + across, along - across]).tolist()
    result = post("cluster", data=data, k=3)
    assert adjusted_rand_score(classes, result["labels"]) > 0.95
    assert post("cluster", data=data, **result["used"])["labels"] == result["labels"]
    assert post("cluster", data=data, k=3, metric="euclidean")["used"]["metric"] == "euclidean"


@pytest.mark.parametrize("share", [0.015, 0.3])
def test_flags_do_not_win_over_real_groups(post, share):
    rng, (values, classes) = np.random.default_rng(0), blobs([200] * 3, columns=6)
    flags = rng.random((600, 2)) < share
    result = post("cluster", data=np.column_stack([values, flags]).tolist())
    assert adjusted_rand_score(classes, result["labels"]) > 0.9


def test_a_table_of_yes_and_no_is_not_just_cut_in_two(post):
    rng, classes = np.random.default_rng(0), np.repeat(range(5), [40, 20, 15, 15, 10])
    answers = (rng.random((5, 16)) < 0.5)[classes] != (rng.random((100, 16)) < 0.05)
    assert adjusted_rand_score(classes, post("cluster", data=answers.tolist())["labels"]) > 0.85


@pytest.mark.parametrize(
    "given", [{}, {"algorithm": "kmedoids", "k": 4}, {"algorithm": "dbscan", "eps": 2}]
)
def test_small_clusters_join_their_nearest(client, post, given):
    centers, sizes = [[0, 0], [40, 0], [0, 15], [40, 15]], [90, 60, 20, 12]
    classes = np.repeat(range(4), sizes)
    data = (np.array(centers)[classes] + np.random.default_rng(0).random((182, 2))).tolist()
    result = post("cluster", data=data, min_size=30, scale="none", save=True, **given)
    assert result["labels"] == (classes % 2).tolist()
    assert post("cluster", data=data, **result["used"])["labels"] == result["labels"]
    predicted = client.post(f"/v1/models/{result['model']['id']}/predict", json={"data": data})
    assert predicted.json()["labels"] == result["labels"]


@pytest.mark.parametrize("algorithm", ["auto", "kmedoids", "genie"])
def test_a_sample_is_fitted_and_every_row_labelled(post, algorithm):
    values, classes = blobs([200] * 3)
    result = post("cluster", data=values.tolist(), algorithm=algorithm, k=3, sample=100)
    assert adjusted_rand_score(classes, result["labels"]) == 1
    again = post("cluster", data=values[::-1].tolist(), **result["used"])
    assert again["labels"][::-1] == result["labels"]


def test_a_winner_that_collapses_on_all_the_rows_is_fitted_on_the_sample(post, monkeypatch):
    def splits_off_strays(points, options, sample, context):
        clustering = fit_sample(points, options, sample, context)
        strays = np.minimum(np.arange(len(points))[::-1], 2)
        return clustering if sample else replace(clustering, labels=2 - strays)

    monkeypatch.setattr("service.tasks.fit.fit_sample", splits_off_strays)
    values = np.random.default_rng(0).normal(size=(2400, 3)) + 10 * np.eye(3)[np.arange(2400) % 3]
    result = post("cluster", data=values.tolist(), k=3, explain=False)
    assert (np.bincount(result["labels"]).tolist(), result["used"]["sample"]) == ([800] * 3, 2000)
