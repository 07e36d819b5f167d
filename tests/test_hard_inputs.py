"""Inputs that other tools get wrong, through HTTP, each with its kind of fault tried elsewhere."""

import numpy as np
import pytest

from schemas.algorithms import ALGORITHMS
from schemas.metrics import METRICS
from tests.clustering.cases import same_partition

TRIPLES = [0, 0, 0, 1, 1, 1]
OFFSET = [1_800_000_000 + step for step in (0, 1, 2, 9, 10, 11)]
NORMS = [name for name, metric in METRICS.items() if metric.laws.scale_dependent]
NUMERIC = [name for name, metric in METRICS.items() if metric.laws.encoding in ("numeric", "mixed")]
COUNTED = [name for name, kind in ALGORITHMS.items() if "k" in kind.model_fields]


def with_k(algorithm, k):
    return {"algorithm": algorithm} | ({"k": k} if algorithm in COUNTED else {})


def records(**columns):
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


@pytest.fixture
def matrix(post):
    return lambda data, metric, **more: np.array(
        post("distances", data=data, metric=metric, scale="none", **more)["matrix"]
    )


@pytest.fixture
def cluster(post):
    return lambda data, **more: post("cluster", data=data, scale="none", **more)


def codes(result):
    return [warning["code"] for warning in result["warnings"]]


@pytest.mark.parametrize("metric", NORMS)
def test_an_offset_costs_distances_no_digits(matrix, metric):
    found = matrix(OFFSET, metric)[0]
    np.testing.assert_allclose(found / found[1], [0, 1, 2, 9, 10, 11], rtol=1e-12)


@pytest.mark.parametrize("metric", [*NORMS, "mahalanobis", "correlation", "gower", "laflin"])
def test_an_offset_changes_no_distance(matrix, metric):
    values = np.random.default_rng(0).integers(0, 20, (12, 3))
    moved = matrix((values + 1_800_000_000).tolist(), metric)
    np.testing.assert_allclose(moved, matrix(values.tolist(), metric), rtol=1e-6)


@pytest.mark.parametrize(
    "options",
    [
        {"algorithm": "dbscan", "eps": 1.5, "min_samples": 2},
        {"algorithm": "auto"},
        *(with_k(name, 2) for name in ALGORITHMS),
    ],
    ids=str,
)
def test_an_offset_hides_no_clusters(cluster, post, options):
    result = cluster(OFFSET, save=True, **options)
    assert result["labels"] == TRIPLES
    assert result["scores"]["silhouette"] == pytest.approx(0.85046, abs=5e-6)
    assert post(f"models/{result['model']['id']}/predict", data=OFFSET)["labels"] == TRIPLES


def test_an_offset_changes_no_score(post):
    plain, moved = (
        post("evaluate", data=data, labels=TRIPLES, scale="none")["scores"]
        for data in ([0, 1, 2, 9, 10, 11], OFFSET)
    )
    assert moved == pytest.approx(plain, rel=1e-9)


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"a": [1, 3, 5], "b": [10, 40, 20]}, [0.75, 2 / 3, 7 / 12]),
        ({"a": [1, 3, 5], "c": ["x", "y", "x"]}, [0.75, 0.5, 0.75]),
        ({"a": [1, None, 5], "c": ["x", "y", "x"]}, [1, 0.5, 1]),
        ({"a": [-8, -2, 0]}, [0.75, 1, 0.25]),
    ],
)
def test_gower_on_plain_types_gaps_and_negative_ranges(matrix, columns, expected):
    np.testing.assert_allclose(matrix(records(**columns), "gower", form="condensed"), expected)


def test_gower_skips_a_missing_category(matrix):
    assert matrix(records(a=[1, 1, 5], c=[None, "y", "x"]), "gower")[0].tolist() == [0, 0, 1]


@pytest.mark.parametrize(
    "algorithm",
    [name for name, kind in ALGORITHMS.items() if not kind().objection(METRICS["gower"].laws)],
)
@pytest.mark.parametrize("k", [2, 6])
def test_different_rows_at_distance_zero(cluster, post, algorithm, k):
    data = records(a=[1, 1, None, 5, 5, None], c=[None, "y", "y", "x", None, "x"])
    result = cluster(data, metric="gower", save=True, **with_k(algorithm, k))
    if k == 6 and algorithm in COUNTED:
        assert sorted(result["labels"]) == list(range(6))
    else:
        assert same_partition(result["labels"], TRIPLES)
    assert post(f"models/{result['model']['id']}/predict", data=data)["labels"] == result["labels"]


@pytest.mark.parametrize("others", [[], [[90, 0]]])
def test_mahalanobis_ignores_other_query_rows(matrix, others):
    found = matrix([[0, 0], [2, 1], [1, 3], [5, 4]], "mahalanobis", query=[[2, 2], *others])
    np.testing.assert_allclose(found[0], [1.10469, 0.84372, 1.46137, 1.39004], atol=5e-6)


@pytest.mark.parametrize("scale", ["none", "standard", "minmax", "robust"])
@pytest.mark.parametrize("metric", NUMERIC)
def test_no_distance_depends_on_other_query_rows(post, metric, scale):
    body = {"data": [[0, 0, 1], [2, 1, 7], [1, 3, 2], [5, 4, 4]], "metric": metric, "scale": scale}
    alone = post("distances", query=[[2, None, 3]], **body)["matrix"]
    assert post("distances", query=[[2, None, 3], [90, 0, -9]], **body)["matrix"][:1] == alone


COLLINEAR = [[a, b, a + b] for a, b in zip([1, 2, 4, 7, 9], [3, 1, 5, 2, 8], strict=True)]


def test_collinear_columns(post):
    result = post("distances", data=COLLINEAR, metric="mahalanobis", scale="none")
    expected = [1.21059, 0.91497, 2.62357, 2.41047]
    np.testing.assert_allclose(result["matrix"][0][1:], expected, atol=5e-6)
    assert "singular_covariance" in codes(result)


def test_gmm_copes_with_collinear_and_constant_columns(cluster):
    data = [[step, 2 * step, 7] for step in (0, 1, 2, 9, 10, 11)]
    assert cluster(data, algorithm="gmm", k=2)["labels"] == TRIPLES


def test_zero_rows(matrix):
    found = matrix([[0, 0], [3, 4], [4, 3], [0, 0]], "cosine")
    np.testing.assert_allclose([found[1, 2], found[0, 1], found[0, 3]], [0.04, 1, 0])
    assert not found.diagonal().any()


@pytest.mark.parametrize("metric", sorted(METRICS.keys() - {"precomputed", "haversine"}))
def test_zero_rows_are_at_zero_from_each_other_under_every_metric(matrix, metric):
    found = matrix([[0, 0, 0], [1, 0, 1], [1, 1, 0], [0, 0, 0]], metric)
    assert found[0, 3] == 0 < found[0, 1] < np.inf
    assert not found.diagonal().any()


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_zero_rows_form_a_cluster_under_cosine(cluster, algorithm):
    data = [[0, 0]] * 3 + [[9, 1], [9, 1.1], [9, 1.2]]
    labels = cluster(data, metric="cosine", **with_k(algorithm, 2))["labels"]
    assert same_partition(labels, TRIPLES)


def test_a_large_exponent_neither_overflows_nor_underflows(matrix):
    found = matrix([[0, 0], [3000, 4000], [0.0003, 0.0004]], "minkowski", p=100)
    np.testing.assert_allclose(found[0, 1:], [4000, 0.0004], rtol=1e-12)


@pytest.mark.parametrize("factor", [1e-200, 1e200])
@pytest.mark.parametrize("metric", [name for name in NUMERIC if name != "dtw"])
def test_extreme_values_neither_overflow_nor_underflow(matrix, metric, factor):
    values = np.random.default_rng(0).normal(size=(8, 3))
    expected = matrix(values.tolist(), metric) * (factor if metric in NORMS else 1)
    np.testing.assert_allclose(matrix((values * factor).tolist(), metric), expected, rtol=1e-9)


@pytest.mark.parametrize("algorithm", [*COUNTED, "auto"])
def test_more_clusters_than_distinct_rows(client, algorithm):
    body = {"data": [2, 2, 2, 6, 6, 6], "algorithm": algorithm, "k": 3, "scale": "none"}
    response = client.post("/v1/cluster", json=body)
    assert response.status_code == 422
    assert "there are 2 distinct rows" in response.json()["detail"]


@pytest.mark.parametrize(
    "data",
    [
        [100, 130, 160, 900, 930, 960],
        [1, 1.1, 1.2, 8, 8.1, 8.2],
        [0.01, 0.02, 0.03, 0.41, 0.42, 0.43],
        [2, 2, 2, 6, 6, 6],
        [step * 1e-130 for step in (0, 1, 2, 9, 10, 11)],
        [step * 1e130 for step in (0, 1, 2, 9, 10, 11)],
    ],
    ids=lambda data: f"{data[-1]:g}",
)
@pytest.mark.parametrize(
    "options",
    [with_k(name, 2) for name in ALGORITHMS]
    + [{"algorithm": name, "k": 2, "affinity": "gaussian"} for name in ("njw", "ncut")],
    ids=str,
)
def test_defaults_follow_the_size_and_units_of_the_data(cluster, data, options):
    assert cluster(data, **options)["labels"] == TRIPLES


@pytest.mark.parametrize("value", [5e-324, 1.7e308])
@pytest.mark.parametrize(
    ("algorithm", "option"),
    [
        ("dbscan", "eps"),
        ("mean_shift", "bandwidth"),
        ("agglomerative", "threshold"),
        ("birch", "threshold"),
        ("affinity_propagation", "preference"),
    ],
)
def test_extreme_lengths_give_an_answer(cluster, algorithm, option, value):
    assert len(cluster([0, 1, 2, 9, 10, 11], algorithm=algorithm, **{option: value})["labels"]) == 6


def test_stopping_early_says_so_and_still_gives_clusters(cluster):
    result = cluster([0, 1, 2, 10, 11, 12], algorithm="affinity_propagation", max_iter=3)
    assert result["converged"] is False
    assert "not_converged" in codes(result)
    assert -1 not in result["labels"]


def test_kmeans_that_stops_early_says_so(cluster):
    data = np.random.default_rng(0).random((500, 2)).tolist()
    assert cluster(data, algorithm="kmeans", k=9, max_iter=1)["converged"] is False


@pytest.mark.parametrize("near", ["a", "b"])
def test_class_names_settle_no_tie(post, near):
    far = "b" if near == "a" else "a"
    result = post("classify", data=[1, 9], target=[near, far], query=[2], k=2, scale="none")
    assert result["predictions"] == [near]


def test_noise_is_not_scored_as_a_cluster(post):
    body = {"data": [0, 1, 10, 11, -40, 60], "labels": [0, 0, 1, 1, -1, -1], "scale": "none"}
    scores = post("evaluate", **body)["scores"]
    assert scores["silhouette"] == pytest.approx(0.89975, abs=5e-6)
    clean = post("evaluate", data=[0, 1, 10, 11], labels=[0, 0, 1, 1], scale="none")["scores"]
    assert scores == pytest.approx(clean | {"noise_share": 1 / 3})


def test_text_that_looks_like_something_else(client):
    text = "id,country,size\n007,NA,1\n7,DE,NA\n07,FR,3\n8,NA,4\n"
    result = client.post("/v1/cluster?algorithm=kmeans&k=2", content=text).json()
    assert result["ids"] == ["007", "7", "07", "8"]
    assert [column["missing"] for column in result["columns"]] == [0, 0, 1]


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        ({"algorithm": "agglomerative", "linkage": "average", "k": 2}, "algorithm=genie"),
        ({"algorithm": "affinity_propagation"}, "algorithm=hdbscan"),
        ({"algorithm": "njw", "affinity": "gaussian", "k": 2}, "affinity=neighbors"),
    ],
)
def test_a_method_that_needs_the_whole_matrix_says_so_first(client, options, remedy):
    response = client.post("/v1/cluster", json={"data": list(range(50_000)), **options})
    assert response.status_code == 413
    assert "GiB" in response.json()["detail"]
    assert remedy in response.json()["detail"]
