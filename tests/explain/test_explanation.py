import numpy as np
import pytest

from service.explain import profiles


def codes(result):
    return {warning["code"] for warning in result["warnings"]}


def people():
    rng = np.random.default_rng(0)
    return [
        {
            "id": f"{row:03}",
            "age": int(rng.normal(27 if young else 58, 3)),
            "income": round(rng.normal(21_000 if young else 64_000, 3000)),
            "status": "single" if rng.random() < (0.9 if young else 0.1) else "married",
            "joined": f"{2023 if young else 2015}-03-{rng.integers(10, 28)}",
            "visits": int(rng.poisson(9 if young else 2)),
            "luck": rng.random(),
            "order_id": row,
        }
        for row, young in enumerate([True] * 30 + [False] * 70)
    ]


def test_a_profile_is_in_the_tables_own_units(post):
    rows = people()
    result = post("cluster", data=rows, algorithm="kmeans", k=2, ignore=["visits", "luck"])
    young, members = result["clusters"][1], rows[:30]
    ages, single = [row["age"] for row in members], [row["status"] == "single" for row in rows]
    assert (young["size"], young["share"], young["center_kind"]) == (30, 0.3, "mean")
    assert young["center"]["age"] == pytest.approx(np.mean(ages))
    assert young["center"]["status"] == "single"
    assert young["center"]["joined"][:-2] == "2023-03-"
    typical = young["typical_row"]
    assert typical["index"] < 30
    assert {"id": typical["id"], **typical["values"]}.items() <= rows[typical["index"]].items()

    traits = {trait["column"]: trait for trait in young["traits"]}
    assert set(traits) == {"age", "income", "status", "joined", "visits"}
    assert not traits["visits"]["feature"]
    # The table's median lies among the old, and would hide how they differ.
    own, overall = np.mean(ages), np.mean([row["age"] for row in rows])
    assert (traits["age"]["value"], traits["age"]["overall"]) == pytest.approx((own, overall))
    status = traits["status"]["value"], traits["status"]["overall"]
    assert status == pytest.approx((np.mean(single[:30]), np.mean(single)))
    assert young["summary"].startswith("30 rows (30%): ")
    assert f"low age, mean {own:.3g} against {overall:.3g}" in young["summary"]
    assert "not used in clustering, high visits" in young["summary"]
    assert not codes(result) & {"weak_structure", "dominant_column", "tiny_cluster"}


@pytest.mark.parametrize(
    ("options", "kind", "center"),
    [
        ({"algorithm": "kmeans"}, "mean", 4),
        ({"algorithm": "kmeans", "metric": "manhattan"}, "median", 2),
        ({"algorithm": "kmedoids"}, "medoid", 2),
    ],
)
def test_the_centre_is_of_the_metrics_kind(post, options, kind, center):
    first = post("cluster", data=[0, 1, 2, 3, 14, 90, 91], k=2, **options)["clusters"][0]
    assert (first["center_kind"], first["center"]) == (kind, {"0": pytest.approx(center)})
    assert first["typical_row"]["index"] == 2


def test_an_imputed_row_is_not_typical(post):
    rows = [[None, None], [0, 0], [0, 2], [2, 0], [2, 2]]
    assert post("cluster", data=rows, algorithm="kmeans", k=1)["clusters"][0]["typical_row"][
        "index"
    ]


def test_a_mean_stands_in_where_the_medians_are_equal(post):
    rows = [[0, 0]] * 10 + [[50, 0]] * 4 + [[50, 9]] * 3
    small = post("cluster", data=rows, algorithm="kmeans", k=2, scale="none")["clusters"][1]
    assert "high column 1, mean 3.86 against 1.59" in small["summary"]


@pytest.mark.parametrize("size", [1e280, 1e-300])
def test_extreme_units_are_profiled(post, size):
    data = (np.array([-10, -9, -8, 9, 10]) * size).tolist()
    first = post("cluster", data=data, algorithm="kmeans", k=2)["clusters"][0]
    assert first["center"]["0"] / size == pytest.approx(-9)
    assert first["traits"][0]["value"] / size == pytest.approx(-9)


def test_a_distance_matrix_has_typical_rows_but_no_columns(post):
    line = np.array([0, 1, 2, 10, 11])
    matrix = np.abs(line - line[:, None]).tolist()
    first = post("cluster", data=matrix, metric="precomputed", algorithm="genie", k=2)["clusters"][
        0
    ]
    assert (first["typical_row"]["index"], first["traits"]) == (1, [])


def test_a_column_with_large_units_is_reported_as_dominant(post):
    rows = [[row["age"], row["income"]] for row in people()]
    result = post("cluster", data=rows, algorithm="kmeans", k=2, scale="none")
    assert "`1`" in next(w["message"] for w in result["warnings"] if w["code"] == "dominant_column")


def test_outliers_are_reported_as_a_tiny_cluster(post):
    result = post("cluster", data=[*range(99), 9e3], algorithm="kmeans", k=2, scale="standard")
    assert "tiny_cluster" in codes(result)


def test_uniform_noise_has_weak_structure(post):
    rows = np.random.default_rng(0).random((400, 3)).tolist()
    assert "weak_structure" in codes(post("cluster", data=rows, algorithm="kmeans", k=3))


def test_all_noise_has_no_profiles(post):
    result = post("cluster", data=[0, 5, 10], algorithm="dbscan", eps=1, min_samples=2)
    assert (result["clusters"], result["scores"]["noise_share"]) == ([], 1)


def test_only_the_largest_of_many_clusters_are_profiled(post, monkeypatch):
    monkeypatch.setattr(profiles, "_MOST_PROFILES", 3)
    rows = [{"x": x, "kind": "ab"[x % 2]} for x in range(40)]
    result = post("cluster", data=rows, algorithm="kmeans", k=8)
    assert [cluster["summary"] is None for cluster in result["clusters"]] == [False] * 3 + [
        True
    ] * 5
    assert "truncated" in codes(result)


def test_one_rows_name_is_no_trait(post):
    ages = {"Ann": 23, "Bob": 25, "Cy": 24, "Di": 61, "Ed": 64, "Flo": 60}
    rows = [{"name": name, "age": age} for name, age in ages.items()]
    for cluster in post("cluster", data=rows, algorithm="kmeans", k=2)["clusters"]:
        assert [trait["column"] for trait in cluster["traits"]] == ["age"]
