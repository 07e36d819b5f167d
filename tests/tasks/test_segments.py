"""Details, alignment and drift: a clustering that is used month after month."""

import csv
import io

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn import datasets
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

from schemas.algorithms import ALGORITHMS
from schemas.metrics import METRICS
from tests.support import suited

CENTERS = {"a": [0, 0], "b": [12, 0], "c": [0, 12], "d": [60, 70], "e": [12, 12]}
KMEANS = {"algorithm": "kmeans", "scale": "none"}


def month(seed, **sizes):
    """Customers by segment, and each one's segment."""
    rng, segments = np.random.default_rng(seed), np.repeat(list(sizes), list(sizes.values()))
    values = rng.normal([CENTERS[name] for name in segments])
    return [{"visits": x, "spend": y} for x, y in values.tolist()], segments


def with_k(algorithm, k):
    return {"algorithm": algorithm} | (
        {"k": k} if "k" in ALGORITHMS[algorithm].model_fields else {}
    )


def predict(post, fitted, data, **options):
    return post(f"models/{fitted['model']['id']}/predict", data=data, **options)


def numbers(result, segments):
    labels = np.array(result["labels"])
    return {name: int(np.median(labels[segments == name])) for name in set(segments.tolist())}


def codes(result):
    return [warning["code"] for warning in result["warnings"]]


def test_details_of_k_means_are_distances_to_its_centres(post):
    values = datasets.load_iris().data
    result = post("cluster", data=values.tolist(), k=3, details=True, **KMEANS)
    distances = cdist(values, [list(own["center"].values()) for own in result["clusters"]])
    nearest, second = np.sort(distances)[:, :2].T
    details = result["details"]
    np.testing.assert_allclose(details["distance"], nearest)
    np.testing.assert_allclose(details["confidence"], 1 - nearest / second)
    assert details["runner_up"] == np.argsort(distances)[:, 1].tolist()
    np.testing.assert_allclose(details["outlier"], (nearest[:, None] > nearest).mean(1), atol=0.01)


def test_the_confidence_of_a_mixture_is_its_probability(post):
    values = np.random.default_rng(0).normal(np.repeat([[0, 0], [3.5, 1]], 300, axis=0))
    result = post("cluster", data=values.tolist(), algorithm="gmm", k=2, save=True)
    peer = GaussianMixture(2, tol=1e-6, random_state=0).fit(values)
    found = predict(post, result, values.tolist(), details=True)["details"]["confidence"]
    np.testing.assert_allclose(found, peer.predict_proba(values).max(axis=1), atol=0.05)


@pytest.mark.parametrize(
    "choice",
    [
        *({"metric": name} | with_k("kmedoids", 3) for name in METRICS if name != "gower"),
        *({"metric": name} | with_k("genie", 3) for name in METRICS),
        *(with_k(name, 3) for name in ALGORITHMS),
    ],
    ids=lambda choice: "-".join(map(str, choice.values())),
)
def test_a_saved_model_repeats_the_details_of_its_fit(post, choice):
    data = suited(choice.get("metric", "euclidean"), 50)[0].tolist()
    result = post("cluster", data=data, **choice, details=True, save=True, explain=False)
    details, again = result["details"], predict(post, result, data, details=True)["details"]
    for name, values in details.items():
        np.testing.assert_allclose(again[name], values, atol=1e-9)
    assert 0 <= min(details["confidence"]) <= max(details["confidence"]) <= 1
    assert 0 == min(details["outlier"]) <= max(details["outlier"]) < 1
    assert all(
        a != b or a == -1 for a, b in zip(result["labels"], details["runner_up"], strict=True)
    )
    assert all(0 <= own["stability"] <= 1 for own in result["clusters"])


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_planted_outliers_rank_first_even_in_a_cluster_of_their_own(post, algorithm):
    data, _ = month(0, a=100, b=80, c=60)
    planted = [{"visits": 40, "spend": 45}, {"visits": -30, "spend": -25}]
    result = post("cluster", data=planted + data, **with_k(algorithm, 4), details=True, save=True)
    assert set(np.argsort(result["details"]["outlier"])[-2:]) == {0, 1}
    new = predict(post, result, [{"visits": 1e6, "spend": -1e6}, data[0]], details=True)
    assert new["details"]["outlier"][0] > 0.99 > new["details"]["outlier"][1]


@pytest.mark.parametrize("algorithm", ["kmeans", "gmm", "agglomerative", "njw"])
def test_confident_rows_agree_better_with_the_classes(post, algorithm):
    values, classes = datasets.load_wine(return_X_y=True)
    result = post("cluster", data=values.tolist(), algorithm=algorithm, k=3, details=True)
    halves = np.array_split(np.argsort(result["details"]["confidence"]), 2)
    rest, best = (adjusted_rand_score(classes[h], np.take(result["labels"], h)) for h in halves)
    assert 1 - best < (1 - rest) / 2


def test_fresh_rows_are_no_more_unusual_than_the_sampled_members(post):
    fitted, fresh = np.random.default_rng(0).normal(size=(2, 200, 10)).tolist()
    result = post("cluster", data=fitted, algorithm="agglomerative", k=2, save=True)
    assert 0.4 < np.mean(predict(post, result, fresh, details=True)["details"]["outlier"]) < 0.6


@pytest.mark.parametrize("algorithm", ["kmeans", "gmm", "genie"])
@pytest.mark.parametrize("k", [1, 2])
def test_no_label_is_sure_far_from_every_cluster(post, algorithm, k):
    data = month(0, a=200, d=200 * (k - 1))[0]
    result = post("cluster", data=data, algorithm=algorithm, k=k, save=True)
    new = [{"visits": 0, "spend": 0}, {"visits": -12, "spend": -12}]
    central, far = predict(post, result, new, details=True)["details"]["confidence"]
    assert central > 0.9 > 0.2 > far


def test_a_broad_gaussian_is_unsure_of_the_rows_beside_a_narrow_one(post):
    rng = np.random.default_rng(0)
    data = np.vstack([rng.normal(0, 0.1, (300, 2)), rng.normal(4, 1.5, (300, 2))]).tolist()
    result = post("cluster", data=data, algorithm="gmm", k=2, save=True)
    found = predict(post, result, [[0.6, 0.6], [4, 4]], details=True)
    assert found["labels"][0] == found["labels"][1]
    assert found["details"]["confidence"][0] < 0.2 < 0.99 < found["details"]["confidence"][1]


def test_the_distance_to_a_cluster_is_the_mean_to_its_nearest_members(post):
    rng = np.random.default_rng(0)
    # Six groups so small that every row is among the sampled members.
    values = rng.normal(np.repeat(8 * np.eye(6), 20, axis=0))
    new = rng.normal(2, 3, size=(50, 6))
    options = {"algorithm": "agglomerative", "k": 6, "scale": "none", "save": True}
    result = post("cluster", data=values.tolist(), **options)
    members = [values[np.equal(result["labels"], label)] for label in range(6)]
    means = np.array([np.sort(cdist(new, own))[:, :4].mean(axis=1) for own in members])
    found = predict(post, result, new.tolist(), details=True)
    own = found["labels"], np.arange(len(new))
    np.testing.assert_allclose(found["details"]["distance"], means[own])
    means[own] = np.inf
    assert found["details"]["runner_up"] == means.argmin(axis=0).tolist()


def buyers(days_later=0):
    """One cohort with no natural segments, in which half bought only on joining."""
    rng = np.random.default_rng(0)
    orders = np.where(rng.random(1500) < 0.5, 1, 2 + rng.lognormal(0.3, 1.2, 1500).astype(int))
    recency = rng.uniform(365, 455, 1500) * np.where(orders == 1, 1, rng.beta(1, orders / 2))
    spend = orders * rng.lognormal(3.2, 0.6, 1500)
    return np.column_stack([recency.round() + days_later, orders, spend.round(2)])


@pytest.mark.parametrize("k", [None, 4])
def test_the_default_looks_past_a_value_that_fills_half_a_column(post, k):
    result = post("cluster", data=buyers().tolist(), k=k, save=True)
    labels, orders = np.array(result["labels"]), buyers()[:, 1]
    assert len(set(labels[orders > 2])) >= 3
    assert post("cluster", data=buyers().tolist(), **result["used"])["labels"] == result["labels"]
    later = np.array(predict(post, result, buyers(90).tolist())["labels"])
    assert np.mean((later == labels)[orders == 1]) > 0.9


def test_a_pile_that_is_a_group_by_other_columns_too_stays_one(post):
    values = buyers()
    values[values[:, 1] == 1, 0] += 1500
    labels = post("cluster", data=values.tolist())["labels"]
    assert adjusted_rand_score(values[:, 1] == 1, labels) == 1


def test_a_real_group_is_stable_and_a_slice_of_one_is_not(post):
    data, segments = month(0, a=300, d=40)
    result = post("cluster", data=data, k=4, details=True, **KMEANS)
    stability = [own["stability"] for own in result["clusters"]]
    assert stability.pop(numbers(result, segments)["d"]) == 1
    assert max(stability) < 0.9


def test_details_follow_the_answer_in_csv_and_an_empty_row_has_none(client):
    body = {"data": [[0, 0], [0, 1], [9, 9], [9, 8], [None, None]], "k": 2, "details": True}
    text = client.post("/v1/cluster?format=csv", json=body | KMEANS).text
    header, first, *_, empty = (row[2:] for row in csv.reader(io.StringIO(text)))
    assert header == ["cluster", "distance", "confidence", "runner_up", "outlier"]
    assert (first[1], empty) == ("0.5", ["-1", "", "", "-1", ""])


@pytest.mark.parametrize("algorithm", ["kmeans", "gmm", "hdbscan", "agglomerative"])
def test_surviving_segments_keep_their_numbers_month_after_month(post, algorithm):
    def refit(seed, earlier, **sizes):
        data, segments = month(seed, **sizes)
        options = with_k(algorithm, len(sizes)) | {"scale": "none", "details": True, "save": True}
        result = post("cluster", data=data, **options, align_to=earlier and earlier["model"]["id"])
        assert predict(post, result, data)["labels"] == result["labels"]
        assert [own["label"] for own in result["clusters"]] == sorted({*result["labels"]} - {-1})
        assert set(result["details"]["runner_up"]) <= set(result["labels"])
        return result, data, numbers(result, segments)

    march, _, first = refit(0, None, a=90, b=60, c=30)
    assert first == {"a": 0, "b": 1, "c": 2}
    # The sizes change places, c is gone, and the far newcomer d is nearest to c.
    april, data, second = refit(1, march, a=40, b=100, d=60)
    assert second == {"a": 0, "b": 1, "d": 3}
    moves = list(zip(predict(post, march, data)["labels"], april["labels"], strict=True))
    assert {(m["old"], m["new"]): m["rows"] for m in april["migration"]} == {
        move: moves.count(move) for move in moves
    }
    assert post("cluster", data=data, **april["used"])["labels"] == april["labels"]
    # No number is given out twice, even after its cluster has gone.
    may, _, _ = refit(2, april, a=50, b=50)
    assert refit(3, may, a=50, b=50, c=70)[2] == {"a": 0, "b": 1, "c": 4}


@pytest.mark.parametrize("plot", ["scatter", "silhouette", "heatmap", "dendrogram", "confusion"])
def test_pictures_show_the_aligned_numbers(post, client, plot):
    options = {"algorithm": "agglomerative", "scale": "none"}
    saved = post("cluster", data=month(0, a=9, b=8, c=7)[0], k=3, save=True, **options)
    data, segments = month(1, c=20, d=30)
    body = {"data": data, "target": segments.tolist(), "align_to": saved["model"]["id"], "k": 2}
    svg = client.post(f"/v1/cluster?format=svg&plot={plot}", json=body | options).text
    assert ">3<" in svg or ">3  (30)<" in svg
    assert "(0)" not in svg


def test_align_to_names_what_does_not_fit(post, client):
    data, segments = month(0, a=9, b=9)
    classifier = post("classify", data=data, target=segments.tolist(), save=True)["model"]["id"]
    other = post("cluster", data=[{"age": 1}, {"age": 5}], k=2, save=True)["model"]["id"]
    for id, message in ((classifier, "saved clustering"), (other, "`age`"), ("x", "no model")):
        assert message in client.post("/v1/cluster", json={"data": data, "align_to": id}).text


def test_drift_is_seen_when_a_unit_changes_or_a_segment_empties(post):
    result = post("cluster", data=month(0, a=500, b=450, c=50)[0], k=3, save=True, **KMEANS)
    data, _ = month(1, a=500, b=450, c=50)
    assert predict(post, result, data)["drift"] == {"columns": [], "clusters": [], "note": None}

    cents = predict(post, result, [row | {"spend": row["spend"] * 100} for row in data])
    assert [own["column"] for own in cents["drift"]["columns"]] == ["spend"]
    emptied = predict(post, result, data[:950])
    assert emptied["drift"]["clusters"] == [{"label": 2, "fitted_share": 0.05, "share": 0}]
    assert codes(cents) == codes(emptied) == ["drift"]
    assert "at least 20 rows" in predict(post, result, data[:5])["drift"]["note"]


def mixed(rng, rows):
    columns = rng.lognormal(size=rows), rng.poisson(1, rows), rng.choice(list("aabbbc"), rows)
    cells = zip(*(column.tolist() for column in columns), strict=True)
    return [{"spend": spend, "visits": visits, "plan": plan} for spend, visits, plan in cells]


@pytest.mark.parametrize(
    ("change", "told"),
    [
        ({"plan": "z"}, "`plan` has a new category in 50%"),
        ({"spend": None}, "`spend` is missing in 50%"),
    ],
)
def test_a_classifier_sees_new_categories_and_gaps(post, change, told):
    rng = np.random.default_rng(0)
    result = post("classify", data=mixed(rng, 300), target=[0, 1] * 150, save=True)
    data = mixed(rng, 100) + [row | change for row in mixed(rng, 100)]
    (column,) = predict(post, result, data)["drift"]["columns"]
    assert column["summary"].startswith(told)


@pytest.mark.parametrize("algorithm", ["kmeans", "hdbscan"])
def test_fresh_rows_from_the_same_source_seldom_drift(post, algorithm):
    rng, alarms = np.random.default_rng(0), []
    for fitted in (60, 200, 1000):
        result = post("cluster", data=mixed(rng, fitted), **with_k(algorithm, 5), save=True)
        alarms += [
            "drift" in codes(predict(post, result, mixed(rng, n))) for n in (30, 150, 900) * 5
        ]
    assert np.mean(alarms) <= 0.05
