"""Datasets that are read in partitions, here because `max_cells` is low."""

import io
import re
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

from schemas.algorithms import ALGORITHMS
from service.numerics.moments import Moments
from service.storage.library import Library

ROWS, CENTERS = 24_000, np.array([[0, 0, 0, 0], [9, 0, 0, 9], [0, 9, 0, 9], [9, 9, 9, 0]])
LIMITS = {"max_partition_cells": 8_000, "max_cells": 40_000}


def blobs(rows=ROWS, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.choice(len(CENTERS), rows, p=[0.4, 0.3, 0.2, 0.1])
    return CENTERS[truth] + rng.normal(size=(rows, 4)), truth


class Service:
    def __init__(self, make_client, folder):
        self.roomy = make_client(data_dir=folder, max_partition_cells=LIMITS["max_partition_cells"])
        self.tight, self.folder = make_client(data_dir=folder, **LIMITS), folder
        self.make_client = make_client

    def store(self, table, after=None):
        frame = table if isinstance(table, pl.DataFrame) else pl.DataFrame(table, list("abcd"))
        frame.write_parquet(file := io.BytesIO())
        path = f"/v1/datasets/{after['dataset']}/parts" if after else "/v1/datasets"
        return {"dataset": self.roomy.post(path, content=file.getvalue()).json()["id"]}

    def send(self, path, client=None, **body):
        return (client or self.tight).post(f"/v1/{path}", json=body)

    def post(self, path, client=None, **body):
        response = self.send(path, client, **body)
        assert response.status_code == 200, response.text
        return response.json()

    def download(self, result):
        raw = (
            Library(str(self.folder / "storage"))
            .open_dataset("local", result["dataset"]["id"])
            .whole()
        )
        return pl.DataFrame({name: raw.values(at) for at, name in enumerate(raw.names)})


@pytest.fixture
def service(make_client, tmp_path):
    return Service(make_client, tmp_path)


def codes(result):
    return {warning["code"]: warning["message"] for warning in result["warnings"]}


def named_row(message):
    """Its number in the dataset."""
    found = re.match(r"In rows (\d+) .* here from 1: .*?[Rr]ow (\d+)", message.replace(",", ""))
    return int(found[1]) + int(found[2]) - 1


def test_moments_merge_to_those_of_all_the_rows():
    rng = np.random.default_rng(0)
    values, groups = 1e9 + rng.normal(size=1000), rng.integers(0, 3, 1000)
    values[::7] = np.nan
    parts = [Moments.of(values[at], groups[at], 4) for at in np.split(np.arange(1000), [1, 400])]
    counts, means, squares = merged = Moments.merged(parts)
    for group in range(3):
        own = values[(groups == group) & ~np.isnan(values)]
        assert (counts[group], means[group]) == (len(own), pytest.approx(own.mean(), abs=1e-5))
        assert squares[group] == pytest.approx(len(own) * own.var(), rel=1e-5)
    assert merged.overall()[2] == pytest.approx(np.nanstd(values), rel=1e-5)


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


def customers():
    rng, (values, truth) = np.random.default_rng(1), blobs()
    values[::50, 1], values[20_000] = np.nan, np.nan
    values[15_000, 2] = 1e9
    return pl.DataFrame(values, list("abcd"), nan_to_null=True).with_columns(
        index=np.arange(ROWS),
        spend=np.exp(truth + rng.normal(size=ROWS)),
        plan=np.array(["basic", "plus", "pro", "pro"])[truth],
        flag=(rng.random(ROWS) < 0.1 + 0.25 * truth).astype(int),
    )


def test_scaling_and_profiles_come_from_all_the_rows(service):
    table, columns = customers(), list("abcd")
    request = {"algorithm": "kmeans", "k": 4, "columns": columns, "store": True, "save": True}
    result = service.post("cluster", data=service.store(table), details=True, **request)
    assert result.keys().isdisjoint({"labels", "ids", "details"})
    stored = service.download(result)
    assert stored.columns == [
        *table.columns,
        "cluster",
        "distance",
        "confidence",
        "runner_up",
        "outlier",
    ]
    assert stored.select(table.columns).equals(table)
    assert stored["cluster"][20_000] == -1

    model = Library(str(service.folder / "storage")).load_model("local", result["model"]["id"])
    assert model.spec.encoder.offsets[:2] == pytest.approx([table["a"].mean(), table["b"].mean()])
    assert model.spec.encoder.divisors[2] < 5, "the wild cell is pulled in, though not sampled"
    assert {own["name"]: own["missing"] for own in result["columns"]}["b"] == table[
        "b"
    ].null_count()
    assert {"outlier", "empty_rows", "imputed"} <= codes(result).keys()
    assert named_row(codes(result)["empty_rows"]) == 20_001

    lines = {(line["column"], line["category"]): line for line in result["profile"]["columns"]}
    for cluster in result["clusters"]:
        at, own = cluster["label"], stored.filter(cluster=cluster["label"])
        assert cluster["size"] == len(own)
        assert stored["cluster"][cluster["typical_row"]["index"]] == at
        assert lines["a", None]["values"][at] == pytest.approx(own["a"].mean())
        assert lines["c", None]["statistic"] == "median"
        assert lines["c", None]["values"][at] == pytest.approx(own["c"].median(), abs=0.05)
        assert lines["flag", 1]["values"][at] == pytest.approx(own["flag"].mean())
        assert lines["plan", "pro"]["values"][at] == pytest.approx((own["plan"] == "pro").mean())


def test_used_gives_the_same_labels_and_align_to_counts_every_row(service):
    data = service.store(customers())
    first = service.post("cluster", data=data, save=True)
    assert first["ids"] == list(range(ROWS))
    again = service.post("cluster", data=data, **first["used"], align_to=first["model"]["id"])
    assert again["labels"] == first["labels"]
    assert sum(move["rows"] for move in again["migration"] if move["old"] == move["new"]) == ROWS


def test_the_answer_does_not_depend_on_the_threads(service, monkeypatch):
    data, results = service.store(customers()), []
    for threads in (1, 3):
        monkeypatch.setattr("tests.execution.threads.CORES", threads)
        results.append(service.post("cluster", data=data, algorithm="kmeans", k=6))
    assert results[0] == results[1]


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


def test_many_neighbours_of_each_row_are_stored_in_pieces(service):
    known, values = blobs(5, seed=2)[0], blobs(11_000)[0]
    small = service.make_client(data_dir=service.folder, max_result_cells=13_000, **LIMITS)
    request = {"data": known.tolist(), "query": service.store(values), "k": 4}
    pairs = service.download(service.post("neighbors", small, store=True, **request))
    assert pairs["row"].to_list() == np.arange(11_000).repeat(4).tolist()
    assert np.array_equal(pairs["neighbor"], np.argsort(cdist(values, known))[:, :4].ravel())


@pytest.mark.parametrize("algorithm", ["kmeans", "birch"])
def test_min_size_holds_over_all_the_rows(service, algorithm):
    data = service.store(blobs(12_000)[0])
    request = {"data": data, "algorithm": algorithm, "k": 30, "min_size": 400, "explain": False}
    sizes = np.bincount(service.post("cluster", **request)["labels"])
    assert sizes.min() >= 400
    assert (np.diff(sizes) <= 0).all()


@pytest.mark.parametrize("center", ["mean", "medoid"])
def test_typical_rows_and_medoids_are_those_of_the_finished_clusters(service, center):
    request = {"algorithm": "kmeans", "k": 150, "center": center, "details": center == "medoid"}
    result = service.post("cluster", data=service.store(blobs(12_000)[0]), **request)
    rows = [cluster["typical_row"]["index"] for cluster in result["clusters"]]
    assert [result["labels"][row] for row in rows] == list(range(150))
    if center == "medoid":
        assert [result["details"]["distance"][row] for row in rows] == [0] * 150


def test_the_objective_on_the_globe_has_the_units_it_has_in_memory(service):
    places = pl.DataFrame(blobs()[0][:, :2] * 5, ["latitude", "longitude"])
    request = {"data": service.store(places), "algorithm": "kmeans", "k": 4, "explain": False}
    parted, whole = (service.post("cluster", own, **request) for own in (None, service.roomy))
    assert parted["objective"] == pytest.approx(whole["objective"], rel=1e-3)


def test_dates_are_profiled_where_a_partition_alone_leaves_their_order_open(service):
    values, truth = blobs(12_000)
    order = np.argsort(truth)
    days = [date(2021, 3, 2) + timedelta(20 * int(group == 0)) for group in truth[order]]
    table = pl.DataFrame(values[order], list("abcd")).with_columns(
        joined=pl.Series([f"{day:%d/%m/%Y}" for day in days])
    )
    request = {"algorithm": "kmeans", "k": 4, "columns": list("abcd")}
    result = service.post("cluster", data=service.store(table), **request)
    [line] = [own for own in result["profile"]["columns"] if own["column"] == "joined"]
    assert line["values"] == ["2021-03-22", *["2021-03-02"] * 3]


def test_a_counter_is_no_feature_though_the_first_part_is_one_row(service):
    table = pl.DataFrame(blobs(9000)[0], list("abcd")).with_columns(index=np.arange(9000))
    data = service.store(table[1:], after=service.store(table[:1]))
    result = service.post("cluster", data=data, algorithm="kmeans", k=4, explain=False)
    assert result["ids"] == list(range(9000))


def test_a_large_query_is_classified_as_in_memory(service):
    (known, classes), (values, truth) = blobs(300, seed=2), blobs()
    request = {
        "data": {"columns": [*"abcd", "kind"], "rows": np.c_[known, classes].tolist()},
        "query": service.store(pl.DataFrame(values, list("abcd")).with_columns(kind=truth)),
        "target": "kind",
    }
    parted, whole = (service.post("classify", own, **request) for own in (None, service.roomy))
    for field in ("predictions", "probabilities", "classes", "rows", "columns", "used"):
        assert parted[field] == whole[field]
    assert parted["scores"]["accuracy"] == pytest.approx(whole["scores"]["accuracy"], abs=0.01)
    assert "scores" in codes(parted)["sampled"]
    stored = service.download(service.post("classify", store=True, **request))
    assert stored["prediction"].to_list() == whole["predictions"]


def test_a_large_query_finds_its_true_neighbours(service):
    known, values = blobs(50, seed=2)[0], blobs()[0]
    request = {"data": known.tolist(), "query": service.store(values), "k": 2}
    nearest = np.argsort(cdist(values, known))[:, :2]
    assert service.post("neighbors", **request)["indices"] == nearest.tolist()
    pairs = service.download(service.post("neighbors", store=True, **request))
    assert pairs["row"].to_list() == np.arange(ROWS).repeat(2).tolist()
    assert pairs["neighbor"].to_list() == nearest.ravel().tolist()


def test_predict_sees_drift_in_any_partition_order(service):
    values, truth = blobs()
    saved = service.post("cluster", data=blobs(500, seed=2)[0].tolist(), k=4, save=True)
    path = f"models/{saved['model']['id']}/predict"
    assert "drift" not in codes(service.post(path, data=service.store(values[np.argsort(truth)])))
    assert "drift" in codes(service.post(path, data=service.store(values * [1, 1, 1, 100])))


def test_a_bad_cell_is_named_with_its_partition(service):
    values = blobs()[0]
    values[23_004, 2] = np.nan
    reply = service.send("cluster", data=service.store(values), k=4, missing="error")
    assert reply.status_code == 422
    assert named_row(reply.json()["detail"]) == 23_005


@pytest.mark.parametrize(
    ("path", "options", "remedy"),
    [
        ("distances", {}, "/v1/cluster"),
        ("neighbors", {}, "`query`"),
        ("compare", {}, "/v1/cluster"),
        ("cluster", {"sample": 20_000}, "Lower `sample`"),
        ("cluster", {"format": "csv"}, "store=true"),
        ("cluster", {"metric": "precomputed"}, "rows themselves"),
    ],
)
def test_what_cannot_be_done_is_refused_unread(service, monkeypatch, path, options, remedy):
    data = service.store(blobs()[0])
    monkeypatch.delattr("service.tables.partitions._StoredCells")
    reply = service.send(path, data=data, **options)
    assert (reply.status_code, remedy in reply.json()["detail"]) == (413, True)


@pytest.mark.parametrize("format", ["npy", "svg", "html"])
def test_labels_and_pictures_come_in_their_formats(service, format):
    reply = service.send("cluster", data=service.store(blobs()[0]), k=4, format=format)
    assert reply.status_code == 200, reply.text
    if format == "npy":
        assert np.load(io.BytesIO(reply.content)).shape == (ROWS,)
    else:
        assert "<svg" in reply.text or "image/" in reply.text


def test_vectors_are_clustered_in_partitions(service):
    rng = np.random.default_rng(0)
    truth = rng.integers(0, 5, 4000)
    vectors = (rng.normal(size=(5, 40))[truth] + 0.2 * rng.normal(size=(4000, 40))).astype("f4")
    result = service.post("cluster", data=service.store(pl.DataFrame({"vector": vectors})), k=5)
    assert (result["used"]["metric"], adjusted_rand_score(truth, result["labels"])) == ("cosine", 1)
    assert "sampled" in codes(result)


def test_a_small_table_is_stored_with_its_labels(service):
    values = blobs(100)[0]
    request = {"data": {"columns": list("abcd"), "rows": values.tolist()}, "k": 4}
    stored = service.download(service.post("cluster", store=True, **request))
    assert stored["cluster"].to_list() == service.post("cluster", **request)["labels"]
    assert np.array_equal(stored.drop("cluster"), values)
    assert service.send("cluster", store=True, format="csv", **request).status_code == 422
