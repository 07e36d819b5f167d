from typing import get_args

import pytest
from pydantic import ValidationError

from schemas.operations.cluster import ClusterOptions
from schemas.operations.compare import RankingScore
from schemas.scores import LabelFreeScore


@pytest.fixture(scope="module")
def catalog(client):
    document = client.get("/v1/catalog").json()
    return document | {
        part: {entry["name"]: entry for entry in document[part]}
        for part in ("metrics", "algorithms", "operations")
    }


def is_valid(**options):
    try:
        ClusterOptions.model_validate(options)
    except ValidationError:
        return False
    return True


def test_the_listed_pairs_are_those_that_validate(catalog):
    for algorithm, entry in catalog["algorithms"].items():
        for metric, other in catalog["metrics"].items():
            valid = is_valid(algorithm=algorithm, metric=metric)
            assert (metric in entry["metrics"]) is (algorithm in other["algorithms"]) is valid
        for refusal in entry["refusals"]:
            for metric in refusal["metrics"]:
                assert not is_valid(algorithm=algorithm, metric=metric, **refusal["when"])


def test_a_refusal_says_when_and_why(catalog):
    [ward] = catalog["algorithms"]["agglomerative"]["refusals"]
    assert ward["when"] == {"linkage": "ward"}
    assert "view" in ward["metrics"]
    assert "Euclidean space" in ward["reason"]


def test_a_form_can_be_built_from_it(catalog):
    minkowski = catalog["metrics"]["minkowski"]
    assert minkowski["laws"]["triangle"] is True
    assert {"default": 3, "minimum": 1}.items() <= minkowski["options"]["p"].items()
    cluster = catalog["operations"]["cluster"]
    assert cluster["options"]["algorithm"]["enum"] == ["auto", *catalog["algorithms"]]
    assert {catalog["formats"][format] for format in cluster["formats"]} > {"text/csv"}
    assert all(name.startswith(("max_", "time_limit")) for name in catalog["limits"])


def test_every_score_of_a_clustering_or_a_comparison_has_its_words(catalog):
    assert set(catalog["scores"]) == {*get_args(RankingScore), *get_args(LabelFreeScore)}
