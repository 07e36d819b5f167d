"""The clusters of a dataset that is read in partitions."""

import numpy as np
import polars as pl
import pytest
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

from schemas.algorithms import ALGORITHMS
from tests.tasks.partitioned.rig import CENTERS, ROWS, blobs, codes


@pytest.mark.parametrize("is_sorted", [False, True])
def test_kmeans_reaches_the_objective_of_a_fit_on_all_the_rows(service, is_sorted):
    values, truth = blobs()
    values = values[np.argsort(truth)] if is_sorted else values
    data = service.store(values)
    result = service.post("cluster", data=data, algorithm="kmeans", k=4, scale="none", save=True)
    best = KMeans(4, n_init=3, random_state=0).fit(values)
    assert result["objective"] == pytest.approx(best.inertia_, rel=1e-6)
    assert adjusted_rand_score(best.labels_, result["labels"]) == 1
    assert "finished on all" in codes(result)["sampled"]
    assert result["rows"] == ROWS
    predicted = service.post(f"models/{result['model']['id']}/predict", data=data)
    assert (predicted["labels"], predicted["warnings"]) == (result["labels"], [])


@pytest.mark.parametrize("metric", ["manhattan", "cosine", "view", "gower", "mahalanobis"])
def test_kmeans_under_other_metrics_is_as_good_as_in_memory(service, metric):
    request = {
        "data": service.store(blobs()[0] - 4),
        "algorithm": "kmeans",
        "k": 4,
        "metric": metric,
    }
    parted, whole = (service.post("cluster", own, **request) for own in (None, service.roomy))
    assert adjusted_rand_score(whole["labels"], parted["labels"]) > 0.99
    # Gower's ranges and the covariance come from the sample.
    tolerance = 0.1 if metric in ("gower", "mahalanobis") else 2e-3
    assert parted["objective"] == pytest.approx(whole["objective"], rel=tolerance)


@pytest.mark.parametrize("algorithm", ["auto", *ALGORITHMS])
def test_every_algorithm_labels_every_row(service, algorithm):
    values, truth = blobs()
    counted = algorithm in ALGORITHMS and "k" in ALGORITHMS[algorithm].model_fields
    options = {"algorithm": algorithm, **({"k": 4} if counted else {})}
    if algorithm == "affinity_propagation":
        options["sample"] = 100
    result = service.post("cluster", data=service.store(values), explain=False, **options)
    assert adjusted_rand_score(truth, result["labels"]) > 0.75
    assert "24,000 rows" in codes(result)["sampled"]
    sizes = np.bincount(np.array(result["labels"]) + 1)[1:]
    assert [cluster["size"] for cluster in result["clusters"]] == sizes.tolist()


@pytest.mark.parametrize("is_sorted", [False, True])
def test_a_group_too_small_for_a_plain_sample_survives(service, is_sorted):
    values, truth = blobs(4 * ROWS)
    values[:60], truth[:60] = values[:60] - CENTERS[truth[:60]] - 9, 4
    order = np.argsort(truth) if is_sorted else np.random.default_rng(1).permutation(len(truth))
    result = service.post("cluster", data=service.store(values[order]))
    assert result["clusters"][-1]["size"] == pytest.approx(60, abs=5)
    assert adjusted_rand_score(truth[order], result["labels"]) > 0.99


def test_rows_that_widen_past_the_limit_are_read_in_pieces(service):
    values, truth = blobs(9000)
    table = pl.DataFrame(values, list("abcd")).with_columns(
        city=pl.Series([f"city {at % 12}" for at in range(9000)])
    )
    # A sample of 16 columns fits the limit, but a partition of that width doesn't.
    service.roomy = service.make_client(data_dir=service.folder, max_partition_cells=20_000)
    data = service.store(table)
    result = service.post("cluster", data=data, algorithm="kmeans", k=4, store=True, save=True)
    stored = service.download(result)
    assert stored.drop("cluster").equals(table)
    assert adjusted_rand_score(truth, stored["cluster"]) > 0.99
    predicted = service.post(f"models/{result['model']['id']}/predict", data=data)
    assert predicted["labels"] == stored["cluster"].to_list()


@pytest.mark.parametrize("algorithm", ["kmeans", "birch"])
def test_min_size_holds_over_all_the_rows(service, algorithm):
    data = service.store(blobs(12_000)[0])
    request = {"data": data, "algorithm": algorithm, "k": 30, "min_size": 400, "explain": False}
    sizes = np.bincount(service.post("cluster", **request)["labels"])
    assert sizes.min() >= 400
    assert (np.diff(sizes) <= 0).all()


def test_the_objective_on_the_globe_has_the_units_it_has_in_memory(service):
    places = pl.DataFrame(blobs()[0][:, :2] * 5, ["latitude", "longitude"])
    request = {"data": service.store(places), "algorithm": "kmeans", "k": 4, "explain": False}
    parted, whole = (service.post("cluster", own, **request) for own in (None, service.roomy))
    assert parted["objective"] == pytest.approx(whole["objective"], rel=1e-3)


@pytest.mark.parametrize("as_text", [False, True])
def test_vectors_are_clustered_in_partitions(service, as_text):
    rng = np.random.default_rng(0)
    truth = rng.integers(0, 5, 4000)
    vectors = (rng.normal(size=(5, 40))[truth] + 0.2 * rng.normal(size=(4000, 40))).astype("f4")
    table = pl.DataFrame({"vector": [*map(str, vectors.tolist())] if as_text else vectors})
    result = service.post("cluster", data=service.store(table), k=5)
    assert (result["used"]["metric"], adjusted_rand_score(truth, result["labels"])) == ("cosine", 1)
    assert "sampled" in codes(result)
