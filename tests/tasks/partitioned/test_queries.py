"""Predict, classify and neighbours for a large table of queries."""

import io

import numpy as np
import polars as pl
import pytest
from scipy.spatial.distance import cdist

from tests.tasks.partitioned.rig import LIMITS, ROWS, blobs, codes


def test_many_neighbours_of_each_row_are_stored_in_pieces(service):
    known, values = blobs(5, seed=2)[0], blobs(11_000)[0]
    small = service.make_client(data_dir=service.folder, max_result_cells=13_000, **LIMITS)
    request = {"data": known.tolist(), "query": service.store(values), "k": 4}
    pairs = service.download(service.post("neighbors", small, store=True, **request))
    assert pairs["row"].to_list() == np.arange(11_000).repeat(4).tolist()
    assert np.array_equal(pairs["neighbor"], np.argsort(cdist(values, known))[:, :4].ravel())
    few = service.make_client(data_dir=service.folder, max_partitions=12, **LIMITS)
    assert (
        "The stored answer would have" in service.send("neighbors", few, store=True, **request).text
    )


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
    array = service.send("classify", format="npy", **request).content
    assert np.load(io.BytesIO(array)).tolist() == whole["predictions"]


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
