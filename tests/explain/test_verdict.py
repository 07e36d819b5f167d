"""`summary`, `weak_structure` and `dominant_column`."""

import numpy as np
import pytest

KINDS = {
    "correlated": lambda z: z,
    "skewed": lambda z: np.exp(z / 2),
    "heavy tailed": lambda z: np.exp(1.5 * z),
    "ratings": lambda z: np.clip(np.round(3 + z), 1, 5),
    "yes and no": lambda z: 1.0 * (z > 0.3),
}


def messages(result):
    return {warning["code"]: warning["message"] for warning in result["warnings"]}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("given", [{}, {"algorithm": "kmeans", "k": 4}])
def test_one_group_is_called_slices(post, kind, given):
    rng = np.random.default_rng(0)
    values = KINDS[kind](0.7 * rng.normal(size=(500, 1)) + 0.7 * rng.normal(size=(500, 10)))
    result = post("cluster", data=values.tolist(), **given)
    assert "weak_structure" in messages(result)
    assert "convenient slices" in result["summary"]


def test_the_summary_names_the_columns_that_the_groups_rest_on(post):
    rng, classes = np.random.default_rng(0), np.repeat(range(3), 80)
    age, spend, noise = rng.normal(size=(3, 240)) + np.outer([20, 0, 0], classes)
    spend += 9 * (classes == 1)
    data = [{"age": a, "noise": n, "spend": s} for a, n, s in zip(age, noise, spend, strict=True)]
    summary = "The rows fall into 3 natural groups, which differ most in age and spend."
    assert post("cluster", data=data)["summary"] == summary
    assert post("cluster", data=data, explain=False)["summary"] is None


def test_a_copy_of_a_few_codes_is_reported_and_described_by_shares(post):
    rng = np.random.default_rng(0)
    codes = np.column_stack([rng.integers(1, 3, 400), rng.integers(1, 4, 400)])
    data = np.column_stack([codes, rng.normal(size=(400, 3))]).tolist()
    result = post("cluster", data=data, algorithm="kmeans", k=6, weights={"0": 20, "1": 20})
    advice = messages(result)["dominant_column"]
    assert all(name in advice for name in ("`0`", "`1`"))
    assert "scale" not in advice
    assert "little more than follow" in result["summary"]
    traits = [trait for own in result["clusters"] for trait in own["traits"]]
    assert {trait["statistic"] for trait in traits if trait["column"] in "01"} == {"share"}


def test_independent_flags_are_not_passed_off_as_groups(post):
    rng = np.random.default_rng(0)
    data = np.column_stack([rng.normal(size=(500, 2)), rng.random((500, 2)) < 0.5]).tolist()
    assert messages(post("cluster", data=data)).keys() & {"weak_structure", "dominant_column"}


def test_a_mixed_table_without_groups_is_sliced_by_k_means(post):
    rng = np.random.default_rng(0)
    numbers, kinds = rng.normal(size=(300, 6)).tolist(), rng.choice(list("abc"), 300).tolist()
    result = post("cluster", data=[[*row, kind] for row, kind in zip(numbers, kinds, strict=True)])
    assert result["used"]["algorithm"] == "kmeans"
    assert "weak_structure" in messages(result)


def test_slices_of_natural_groups_are_not_each_called_natural(post):
    values = np.random.default_rng(0).normal(size=(600, 3)) + 10 * np.eye(3)[np.arange(600) % 3]
    kmeans = {"data": values.tolist(), "algorithm": "kmeans"}
    three, twelve = (post("cluster", **kmeans, k=k) for k in (3, 12))
    assert "3 natural groups" in three["summary"]
    assert "12 touching clusters" in twelve["summary"]
    joined = post("cluster", data=values.tolist(), algorithm="kmeans", k=3, min_size=250)
    assert "only one cluster" in messages(joined)["weak_structure"]
