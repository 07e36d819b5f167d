import tracemalloc

import numpy as np
import pytest
from sklearn import datasets, metrics
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from service.core.context import Context
from service.knn.folds import draw_copies, split_folds
from service.tasks import classify
from tests.support import points_of

VALUES, CLASSES = datasets.load_wine(return_X_y=True)
WINE = {"data": VALUES.tolist(), "target": CLASSES.tolist()}


def test_each_fold_fits_its_own_scaling(post):
    folds = split_folds(points_of("euclidean", VALUES)[1], CLASSES, 10, Context().rng())
    peer = make_pipeline(StandardScaler(), KNeighborsClassifier(weights="distance"))
    expected = cross_val_predict(peer, VALUES, CLASSES, cv=folds, method="predict_proba")
    np.testing.assert_allclose(post("classify", **WINE, vote="distance")["probabilities"], expected)


def test_leave_one_out(post):
    expected = cross_val_predict(KNeighborsClassifier(1), VALUES, CLASSES, cv=LeaveOneOut())
    result = post("classify", **WINE, k=1, folds="loo", scale="none")
    assert result["predictions"] == expected.tolist()
    assert result["scores"]["accuracy"] == pytest.approx((expected == CLASSES).mean())


def test_a_distance_matrix_classifies_as_its_rows_do(post):
    matrix = post("distances", data=WINE["data"], metric="view")["matrix"]
    options = {"target": WINE["target"], "folds": "loo"}
    from_rows = post("classify", data=WINE["data"], metric="view", scale="none", **options)
    from_matrix = post("classify", data=matrix, metric="precomputed", **options)
    assert from_matrix["predictions"] == from_rows["predictions"]


def test_rows_without_a_class_get_one_but_give_no_vote(post):
    result = post("classify", data=[0, 1, 2, 8, 9], target=["a", "a", None, "b", "b"], k=1)
    assert result["predictions"] == ["a", "a", "a", "b", "b"]
    assert result["scores"]["accuracy"] == 1


def test_query_may_hold_a_class_that_data_lacks(post):
    data = [{"x": 0, "kind": "b"}, {"x": 9, "kind": "c"}]
    query = [{"kind": "a", "x": 1}, {"kind": "c", "x": 8}]
    result = post("classify", data=data, query=query, target="kind", k=1)
    assert result["predictions"] == ["b", "c"]
    assert result["scores"]["accuracy"] == 0.5


def test_a_saved_classifier_votes_as_the_request_did(post):
    query = (VALUES[::9] * 1.05).tolist()
    result = post("classify", **WINE, query=query, metric="mahalanobis", vote="distance", save=True)
    again = post(f"models/{result['model']['id']}/predict", data=query)
    assert again["predictions"] == result["predictions"]
    assert again["probabilities"] == result["probabilities"]


def test_rows_without_a_class_leave_no_fold_without_voters(post):
    result = post("classify", data=[1, 2, 4], target=["a", None, "b"], folds=2, k=1)
    assert result["predictions"][::2] == ["b", "a"]


def test_k_is_limited_by_the_rows_outside_a_fold(post, client):
    body = {"data": [1, 2, 3, 4, 5, 6], "target": [0, 0, 0, 1, 1, 1], "folds": 2}
    assert post("classify", **body)["used"]["k"] == 3
    assert client.post("/v1/classify", json=body | {"k": 4}).status_code == 422


@pytest.mark.parametrize("metric", ["euclidean", "view", "manhattan"])
def test_rounding_settles_no_tied_vote(post, metric):
    rng = np.random.default_rng(0)
    values, target = rng.integers(0, 15, (200, 2)), rng.integers(0, 3, 200).tolist()
    options = {"target": target, "metric": metric, "k": 2, "folds": "loo", "scale": "none"}
    whole, scaled = (post("classify", data=(values * by).tolist(), **options) for by in (1, 0.73))
    assert whole["predictions"] == scaled["predictions"]


@pytest.mark.parametrize(
    ("known", "given"), [([1, 0], [True, False]), (["Cat", "ox"], ["cat", "OX"])]
)
def test_classes_match_however_they_are_spelt(post, known, given):
    data, query = ([{"x": x, "c": c} for x, c in enumerate(side)] for side in (known, given))
    assert post("classify", data=data, query=query, target="c", k=1)["scores"]["accuracy"] == 1
    scored = post("evaluate", labels=given, target=known, kind="classification")
    assert scored["scores"]["accuracy"] == 1


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "gower"])
@pytest.mark.parametrize("types", [{}, {"0": "nominal"}])
def test_row_order_decides_no_prediction_of_a_copy(post, metric, types):
    rng = np.random.default_rng(1)
    values, classes = rng.integers(1, 5, (120, 2)).astype(object), rng.integers(0, 3, 120)
    values[::7, 0], classes = None, np.where(np.arange(len(classes)) % 11, classes, None)

    def answers(order):
        table = {"data": values[order].tolist(), "target": classes[order].tolist()}
        result = post("classify", **table, metric=metric, types=types)
        pairs = zip(result["predictions"], result["probabilities"], strict=True)
        return {
            (*values[row], classes[row], prediction, *shares)
            for row, (prediction, shares) in zip(order, pairs, strict=True)
        }

    given = answers(np.arange(len(values)))
    assert len(given) == len({(*row, kind) for row, kind in zip(values, classes, strict=True)})
    assert answers(rng.permutation(len(values))) == given


def test_every_copy_is_as_likely_to_answer_for_its_like():
    positions, classes = np.array([0, 1, 0, 0, 0, 1]), np.array([0, 0, 1, 0, 0, 0])
    rng = np.random.default_rng(0)
    drawn = np.array([draw_copies(positions, classes, rng) for _ in range(3000)])
    assert (positions[drawn] == positions).all()
    assert (classes[drawn] == classes).all()
    np.testing.assert_allclose(np.bincount(drawn.ravel()) / len(drawn), 1, atol=0.1)


def test_a_row_never_votes_on_itself_through_a_twin_of_another_class(post):
    data, target = [x for x in range(20) for _ in "ab"], ["a", "b"] * 20
    assert post("classify", data=data, target=target, k=1, folds=40)["scores"]["accuracy"] == 0


@pytest.mark.parametrize("query", [None, [[1]]])
@pytest.mark.parametrize("folds", [2, "loo"])
def test_saving_enrols_the_whole_table_once(post, monkeypatch, query, folds):
    sizes, collect_voters = [], classify.collect_voters
    monkeypatch.setattr(
        classify,
        "collect_voters",
        lambda *args: sizes.append(len(args[1])) or collect_voters(*args),
    )
    table = {"data": [0, 1, 8, 9], "target": ["a", "a", "b", "b"], "query": query}
    model = post("classify", **table, k=1, folds=folds, save=True)["model"]["id"]
    assert sizes.count(4) == 1
    assert post(f"models/{model}/predict", data=[2, 7])["predictions"] == ["a", "b"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": [None, None]}, "a class to no row"),
        ({"target": [None, None], "query": [1]}, "a class to no row"),
        ({"target": ["a", None]}, "a class to only one row"),
        ({"target": ["a", "b"], "metric": "mahalanobis"}, "without the rows of fold 1"),
    ],
)
def test_a_refusal_names_what_is_short(client, options, message):
    response = client.post("/v1/classify", json={"data": [1, 2], **options})
    assert response.status_code == 422
    assert message in response.json()["detail"]


def test_a_measurement_as_the_target_is_pointed_out(post):
    for target, warned in ((VALUES[:, 0], True), (CLASSES, False)):
        warnings = post("classify", data=VALUES.tolist(), target=target.tolist())["warnings"]
        assert ("rare_classes" in [warning["code"] for warning in warnings]) == warned


def rare_class(rows=600):
    rng = np.random.default_rng(0)
    rare = rng.random(rows) < 0.1
    values = rng.normal(size=(rows, 3)) + rare[:, None] * 0.7
    return {"data": values.tolist(), "target": np.where(rare, "yes", "no").tolist()}


@pytest.mark.parametrize("table", [WINE, rare_class()])
def test_scores_by_class_match_scikit_learn(post, table):
    result, truth = post("classify", **table), table["target"]
    shares = np.array(result["probabilities"])
    report = metrics.classification_report(truth, result["predictions"], output_dict=True)
    for name, own in result["per_class"].items():
        assert list(own.values()) == pytest.approx(list(report[name].values()))
    area = metrics.roc_auc_score(
        truth, shares[:, 1] if shares.shape[1] == 2 else shares, multi_class="ovr"
    )
    assert result["scores"]["auc"] == pytest.approx(area, abs=1e-3)
    assert result["scores"]["baseline"] == max(map(truth.count, truth)) / len(truth)


def test_balanced_votes_find_the_rare_class_and_are_kept_in_the_model(post):
    table = rare_class()
    plain = post("classify", **table, k=15)
    balanced = post("classify", **table, k=15, class_weight="balanced")
    assert [warning["code"] for warning in plain["warnings"]] == ["imbalanced"]
    assert not balanced["warnings"]
    assert plain["per_class"]["yes"]["recall"] < 0.2 < 0.5 < balanced["per_class"]["yes"]["recall"]

    query, options = table["data"][:50], {"class_weight": "balanced", "scale": "none"}
    saved = post("classify", **table, **options, query=query, save=True)
    shares = KNeighborsClassifier().fit(table["data"], table["target"]).predict_proba(query)
    shares /= np.unique(table["target"], return_counts=True)[1]
    again = post(f"models/{saved['model']['id']}/predict", data=query)
    np.testing.assert_allclose(again["probabilities"], shares / shares.sum(axis=1, keepdims=True))


@pytest.mark.parametrize("folds", [5, "loo"])
def test_a_chosen_k_is_reported_so_that_it_can_be_sent_back(post, folds):
    result = post("classify", **WINE, k="auto", folds=folds)
    assert result["scores"]["accuracy"] > 0.93
    again = post("classify", **WINE | result["used"])
    assert (again["probabilities"], again["used"]) == (result["probabilities"], result["used"])


def test_each_fold_chooses_k_without_its_own_rows(post):
    rng = np.random.default_rng(0)
    values, classes = rng.normal(size=(90, 2)), rng.integers(0, 2, 90)
    options = {"k": "auto", "scale": "none"}
    result = post("classify", data=values.tolist(), target=classes.tolist(), folds=3, **options)
    folds = split_folds(points_of("euclidean", values)[1], classes, 3, Context().rng())
    for k, (training, held_out) in zip(result["used"]["fold_k"], folds, strict=True):
        table = {"data": values[training].tolist(), "target": classes[training].tolist()}
        alone = post("classify", **table, query=values[held_out].tolist(), **options)
        assert alone["used"]["k"] == k
        assert alone["predictions"] == [result["predictions"][row] for row in held_out]


def test_details_add_the_probabilities_to_the_csv(client):
    body = {"data": [0, 1, 9], "target": ["a", "a", "b"], "query": [2], "k": 3, "details": True}
    header, row = client.post("/v1/classify?format=csv", json=body).text.splitlines()
    assert header.endswith(",prediction,probability_a,probability_b")
    assert list(map(float, row.split(",")[-2:])) == pytest.approx([2 / 3, 1 / 3])


def test_a_long_class_name_costs_memory_only_where_the_reply_repeats_it(make_client):
    client = make_client(max_memory_bytes=100_000_000)
    body = {"data": [*range(999), 1e6], "target": ["a"] * 999 + ["b" * 20_000], "k": 1}

    def status(value, format):
        query = {"query": [value] * 12_000, "format": format}
        return client.post("/v1/classify", json=body | query).status_code

    tracemalloc.start()
    assert [status(1, format) for format in ("json", "csv", "npy")] == [200, 200, 413]
    assert [status(1e6, format) for format in ("json", "csv", "npy")] == [413, 413, 413]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100_000_000
