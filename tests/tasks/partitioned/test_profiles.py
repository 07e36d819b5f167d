"""What a result says about all the rows, and the forms that it comes in."""

import io
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from service.numerics.moments import Moments
from service.storage.library import Library
from tests.tasks.partitioned.rig import ROWS, blobs, codes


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
    assert codes(result)["empty_rows"].endswith("row 20,001.")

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


@pytest.mark.parametrize(("center", "k"), [("mean", 150), ("medoid", 4)])
def test_typical_rows_and_medoids_are_those_of_the_finished_clusters(service, center, k):
    request = {"algorithm": "kmeans", "k": k, "center": center, "details": center == "medoid"}
    result = service.post("cluster", data=service.store(blobs(12_000)[0]), **request)
    rows = [cluster["typical_row"]["index"] for cluster in result["clusters"]]
    assert [result["labels"][row] for row in rows] == list(range(k))
    if center == "medoid":
        assert [result["details"]["distance"][row] for row in rows] == [0] * k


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


@pytest.mark.parametrize("format", ["npy", "svg", "html"])
def test_labels_and_pictures_come_in_their_formats(service, format):
    reply = service.send("cluster", data=service.store(blobs()[0]), k=4, format=format)
    assert reply.status_code == 200, reply.text
    if format == "npy":
        assert np.load(io.BytesIO(reply.content)).shape == (ROWS,)
    else:
        assert "<svg" in reply.text or "image/" in reply.text


def test_a_small_table_is_stored_with_its_labels(service):
    values = blobs(100)[0]
    request = {"data": {"columns": list("abcd"), "rows": values.tolist()}, "k": 4}
    stored = service.download(service.post("cluster", store=True, **request))
    assert stored["cluster"].to_list() == service.post("cluster", **request)["labels"]
    assert np.array_equal(stored.drop("cluster"), values)
    assert service.send("cluster", store=True, format="csv", **request).status_code == 422
