"""`scale=auto` and `transform`, as a caller meets them."""

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from scipy.stats import rankdata, zscore
from sklearn.metrics import adjusted_rand_score

KMEANS = {"algorithm": "kmeans", "k": 3}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def groups(rng, size=100):
    classes = np.repeat(range(3), size)
    return np.array([[0, 0], [7, 0], [3, 7]])[classes] + rng.normal(size=(3 * size, 2)), classes


def cells(values):
    return np.ma.masked_invalid(values).tolist()


def messages(result):
    return {warning["code"]: warning["message"] for warning in result["warnings"]}


def untidy(rng):
    """A heavy tail, a wild cell, a flag, rounding noise and gaps."""
    values = groups(rng)[0] * [1, 50]
    noise = np.where(rng.random(300) < 0.5, 0.3, 0.1 + 0.2)
    values = np.column_stack([values, rng.lognormal(5, 1.5, 300), rng.random(300) < 0.1, noise])
    values[7, 0] = 1e6
    values[:, 1:][rng.random((300, 4)) < 0.1] = np.nan
    return values


def test_plain_columns_are_standardised_and_two_values_are_one_apart(post, rng):
    numbers, flags = rng.normal([5, 900], [1, 40], (60, 2)), rng.random((60, 2)) < [0.05, 0.5]
    data = np.column_stack([numbers, 3 + flags * [1, 70]]).tolist()
    found = post("distances", data=data, scale="auto", form="condensed")["matrix"]
    np.testing.assert_allclose(found, pdist(np.column_stack([zscore(numbers), flags])), atol=1e-9)


@pytest.mark.parametrize("kind", ["log", "rank"])
def test_transforms_follow_their_formulas(post, rng, kind):
    values = np.append(rng.lognormal(size=50), [0, 0, -2])
    knee = np.sort(values[:50])[5]
    logs = np.sign(values) * np.log1p(np.abs(values) / knee)
    expected = logs if kind == "log" else rankdata(values) / len(values)
    found = post("distances", data=values.tolist(), transform={"0": kind}, form="condensed")
    np.testing.assert_allclose(found["matrix"], pdist(expected[:, None]), atol=1e-12)


def test_a_category_takes_no_transform(client):
    body = {"data": [[1, "a"], [2, "b"], [3, "c"]], "transform": {"1": "log"}}
    response = client.post("/v1/cluster", json=body)
    assert response.status_code == 422
    assert "`transform`" in response.json()["detail"]


@pytest.mark.parametrize("pair", [(0.3, 0.1 + 0.2), (0, 0.1 + 0.2 - 0.3), (1e9, 1e9 + 2e-7)])
@pytest.mark.parametrize("given", [{}, {"scale": "standard"}, {"metric": "gower"}])
def test_rounding_noise_is_constant(post, rng, pair, given):
    values = groups(rng)[0]
    noisy, clean = (
        post("cluster", data=np.column_stack([values, extra]).tolist(), **KMEANS, **given)
        for extra in (rng.choice(pair, 300), np.zeros(300))
    )
    assert noisy["labels"] == clean["labels"]


@pytest.mark.parametrize("values", [[1e-19, 2e-19, 9e-19], [2.0**52, 2.0**52 + 1, 2.0**52 + 8]])
def test_tiny_units_and_close_integers_are_not_noise(post, values):
    assert post("cluster", data=values, algorithm="kmeans", k=2)["labels"] == [0, 0, 1]


@pytest.mark.parametrize("size", [8, 100])
def test_a_wild_cell_is_named_and_flattens_nothing(post, rng, size):
    values, classes = groups(rng, size)
    values[4, 1] = -9999
    result = post("cluster", data=values.tolist(), **KMEANS)
    assert adjusted_rand_score(classes, result["labels"]) > 0.95
    assert "row 5, column `1` is `-9999`" in messages(result)["outlier"]
    assert "1" in [trait["column"] for own in result["clusters"] for trait in own["traits"]]


def test_a_wild_cell_is_still_noise_to_dbscan(post, rng):
    values = groups(rng)[0]
    values[4, 1] = -9999
    assert post("cluster", data=values.tolist(), algorithm="dbscan")["labels"][4] == -1


def test_heavy_tails_get_a_logarithm_unless_told_otherwise(post, rng):
    data = rng.lognormal(5, 1.5, (600, 2)).tolist()
    result = post("cluster", data=data, **KMEANS)
    assert result["used"]["transform"] == {"0": "log", "1": "log"}
    assert result["clusters"][-1]["share"] > 0.2
    members = np.array(data)[np.equal(result["labels"], 0)]
    assert list(result["clusters"][0]["center"].values()) == pytest.approx(members.mean(axis=0))
    told = post("cluster", data=data, transform={"0": "none"}, **KMEANS)
    assert told["used"]["transform"] == {"0": "none", "1": "log"}


def test_a_far_group_is_neither_a_tail_nor_wild(post, rng):
    values = np.append(rng.normal(10, 1, 285), rng.normal(500, 1, 15))
    result = post("cluster", data=values.tolist(), algorithm="kmeans", k=2)
    assert "transform" not in result["used"]
    assert "outlier" not in messages(result)


def test_component_scores_keep_their_spread(post, rng):
    classes = rng.integers(0, 3, 300)
    values = 3 * rng.normal(size=(3, 60))[classes] + rng.normal(size=(300, 60))
    directions, spreads, _ = np.linalg.svd(values - values.mean(axis=0), full_matrices=False)
    result = post("cluster", data=(directions * spreads).tolist(), **KMEANS)
    assert result["used"]["shared_unit"]
    assert adjusted_rand_score(classes, result["labels"]) == 1


def test_pixels_share_a_unit_and_a_rating_beside_percentages_does_not(post, rng):
    pixels = 255 * rng.random((100, 40)) * (rng.random((100, 40)) < np.linspace(0.02, 1, 40))
    assert post("cluster", data=pixels.tolist(), **KMEANS)["used"]["shared_unit"]
    mixed = rng.random((100, 6)) * [100, 100, 100, 100, 100, 5]
    assert not post("cluster", data=mixed.tolist(), **KMEANS)["used"]["shared_unit"]


def test_gaps_make_no_clusters(post, rng):
    classes = np.repeat([0, 1], 200)
    values = 5 * classes[:, None] + rng.normal(size=(400, 4))
    values[rng.random(400) < 0.3, 2:] = np.nan
    result = post("cluster", data=cells(values))
    assert adjusted_rand_score(classes, result["labels"]) > 0.95


def test_no_trait_rests_on_a_few_known_cells(post, rng):
    values = np.column_stack([groups(rng)[0], np.full(300, np.nan)])
    values[[0, 1, 100, 101, 200], 2] = 50, 51, 1, 2, 3
    result = post("cluster", data=cells(values), **KMEANS)
    assert {trait["column"] for own in result["clusters"] for trait in own["traits"]} == {"0", "1"}


def test_empty_rows_join_no_cluster(client, post, rng):
    values, classes = groups(rng)
    data = [[f"r{at}", *row] for at, row in enumerate([[None, None], *values.tolist()])]
    result = post("cluster", data=data, save=True)
    assert result["labels"][0] == -1
    assert adjusted_rand_score(classes, result["labels"][1:]) > 0.95
    assert sum(cluster["size"] for cluster in result["clusters"]) == 300
    assert "row 1." in messages(result)["empty_rows"]
    again = client.post(f"/v1/models/{result['model']['id']}/predict", json={"data": data})
    assert again.json()["labels"] == result["labels"]
    assert "imputed" not in messages(result) | messages(again.json())
    data[1][1] = None
    assert messages(post("cluster", data=data))["imputed"].startswith("1 missing cell was")
    assert messages(post("neighbors", data=data))["imputed"].startswith("3 missing cells were")


def test_used_a_model_other_units_and_another_row_order_give_the_same_labels(client, post, rng):
    values = untidy(rng)
    given = {"transform": {"1": "rank"}, **KMEANS}
    result = post("cluster", data=cells(values), save=True, **given)
    labels = result["labels"]
    assert result["used"]["transform"] == {"1": "rank", "2": "log"}
    assert post("cluster", data=cells(values), **result["used"])["labels"] == labels
    assert post("cluster", data=cells(values[::-1]), **given)["labels"] == labels[::-1]
    assert (
        post("cluster", data=cells(values * [1, 1e200, 1e-200, 9, 1]), **given)["labels"] == labels
    )
    path = f"/v1/models/{result['model']['id']}/predict"
    assert client.post(path, json={"data": cells(values[:40])}).json()["labels"] == labels[:40]


def test_neighbours_vote_on_prepared_columns(post, rng):
    values, classes = groups(rng)
    values[0, 0] = 1e6
    values = np.column_stack([values, rng.normal(size=300) * 100])
    assert (
        post("classify", data=values.tolist(), target=classes.tolist())["scores"]["accuracy"] > 0.97
    )
