import pickle

import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform
from sklearn.datasets import load_iris, make_moons

from schemas.algorithms import ALGORITHMS
from schemas.operations.compare import CompareOptions
from service.clustering import registry
from service.core.context import Context, Host
from service.tables.read.files import read_json
from service.tasks.compare import task
from service.tasks.plan import Inputs

QUICK = {"metrics": ["euclidean", "cosine"], "algorithms": ["kmeans"], "folds": 3}


def records(rows, classes):
    return [
        {f"x{at}": value for at, value in enumerate(row)} | {"class": kind}
        for row, kind in zip(np.asarray(rows).tolist(), np.asarray(classes).tolist(), strict=True)
    ]


IRIS = records(*load_iris(return_X_y=True))
MOONS = records(*make_moons(200, noise=0.04, random_state=0))


def rays(seed):
    """Groups that differ in direction alone."""
    rng, classes = np.random.default_rng(seed), np.arange(48) % 2
    directions = np.array([[1, 1.3, 1], [1.3, 1, 1]])[classes] + rng.normal(0, 0.01, (48, 3))
    return records(directions * rng.uniform(1, 50, (48, 1)), classes)


def untimed(results):
    return [{**cell, "seconds": None} for cell in results]


def run(host, **options):
    context = Context(host=host)
    inputs = Inputs({"data": read_json(IRIS, context.limits)})
    return task.plan(inputs, CompareOptions(target="class", **options), context).run().result


@pytest.mark.parametrize("classes", [{"target": "class"}, {"ignore": ["class"], "k": 2}])
def test_the_recommendation_finds_the_moons(post, classes):
    body = {"metrics": ["euclidean"], "algorithms": ["kmeans", "njw"], **classes}
    result = post("compare", data=MOONS, **body)
    assert [(own["algorithm"], own["within_noise"]) for own in result["ranking"]] == [
        ("njw", True),
        ("kmeans", False),
    ]
    labels = post("cluster", data=MOONS, **result["recommendation"])["labels"]
    assert len({(label, row["class"]) for label, row in zip(labels, MOONS, strict=True)}) == 2


def test_knn_scores_as_classify_does_and_leaves_a_postable_recommendation(post):
    body = {"data": IRIS, "target": "class"}
    result = post("compare", metrics=["minkowski"], p=4, algorithms=["knn"], neighbors=3, **body)
    alone = post("classify", metric="minkowski", p=4, k=3, **body)
    assert result["results"][0]["score"] == pytest.approx(alone["scores"]["accuracy"])
    used = post("cluster", data=IRIS, **result["recommendation"])["used"]
    assert (used["p"], used["k"]) == (4, 3)


@pytest.mark.parametrize("classes", [{"target": "class"}, {"ignore": ["class"]}])
def test_every_algorithm_runs(post, classes):
    body = {"metrics": ["euclidean"], "algorithms": list(ALGORITHMS), "folds": 2, **classes}
    assert {cell["reason"] for cell in post("compare", data=IRIS, **body)["results"]} == {None}


def test_several_datasets_get_friedmans_test(post):
    datasets = {f"set {seed}": rays(seed) for seed in range(5)}
    datasets["set 0"] = [row | {"extra": 1} for row in datasets["set 0"]]
    result = post("compare", datasets=datasets, target="class", ignore=["extra"], **QUICK)
    scores = np.reshape([cell["score"] for cell in result["results"]], (5, 2))
    alone = post("significance", data=scores.tolist())
    assert result["friedman"] == alone["friedman"]
    assert result["critical_difference"] == alone["critical_difference"]
    assert [(pair["better"], pair["significant"]) for pair in result["pairs"]] == [
        ("cosine/kmeans", True)
    ]
    assert post("cluster", data=rays(9), **result["recommendation"])["scores"]["ari"] == 1


def test_equal_methods_are_said_to_be_within_noise(post):
    # With two columns, view-distance is Euclidean.
    result = post(
        "compare", data=MOONS, target="class", **QUICK | {"metrics": ["view", "euclidean"]}
    )
    assert "within noise" in result["summary"]
    assert [warning["code"] for warning in result["warnings"]] == ["within_noise"]


def test_uniform_noise_has_no_clear_structure(post):
    result = post("compare", data=np.random.default_rng(0).random((300, 5)).tolist(), **QUICK)
    assert "no clear structure" in result["summary"]
    assert "weak_structure" in [warning["code"] for warning in result["warnings"]]


def test_a_tuned_width_is_declared_and_recommended(post):
    body = QUICK | {
        "metrics": ["cosine"],
        "algorithms": ["ncut"],
        "sigma": "tuned",
        "split": "zero",
    }
    result = post("compare", data=IRIS, target="class", score="f_measure", **body)
    assert result["ranking"][0]["score"] > 0.9
    assert result["warnings"][0]["code"] == "target_used"
    scores = post("cluster", data=IRIS, **result["recommendation"])["scores"]
    assert scores["f_measure"] == pytest.approx(0.973, abs=0.01)


def test_boundary_rows_have_a_neighbour_of_another_class(post):
    rng = np.random.default_rng(0)
    classes = (np.arange(80) < 20).astype(int)
    rows = rng.normal(size=(80, 2)) + 2.5 * classes[:, None]
    body = QUICK | {"metrics": ["euclidean"], "scale": "none"}
    result = post("compare", data=records(rows, classes), target="class", **body)
    own = classes[squareform(pdist(rows)).argsort()[:, 1:6]] == classes[:, None]
    (boundary,) = result["boundary"]
    assert boundary["rows"] == np.flatnonzero(~own.all(axis=1)).tolist()
    assert boundary["metrics"][0]["agreement"] == pytest.approx(own[boundary["rows"]].mean())
    assert 0 < boundary["metrics"][0]["accuracy"] < result["results"][0]["scores"]["accuracy"]
    assert result["datasets"][0]["imbalance"] == 0.5


def test_row_order_changes_nothing_even_on_a_sample(post):
    first, second = (
        post("compare", data=IRIS[::step], target="class", sample=60, **QUICK) for step in (1, -1)
    )
    assert untimed(first["results"]) == untimed(second["results"])
    assert first["datasets"][0]["rows_used"] == 60


def test_used_gives_the_same_result(post):
    first = post("compare", data=MOONS, ignore=["class"], algorithms=["genie"])
    assert untimed(post("compare", data=MOONS, **first["used"])["results"]) == untimed(
        first["results"]
    )


def test_a_distance_matrix_scores_as_its_rows_do(post):
    rows, classes = load_iris(return_X_y=True)
    body = {"target": classes.tolist(), "algorithms": ["knn", "kmedoids"], "folds": 3}
    matrix = squareform(pdist(rows)).tolist()
    result = post("compare", data=matrix, metrics=["precomputed"], **body)
    assert [cell["score"] for cell in result["results"]] == pytest.approx([0.96, 0.89], abs=0.04)
    assert post("cluster", data=matrix, **result["recommendation"])["scores"]["accuracy"] > 0.85


def test_a_length_keeps_the_callers_units(post):
    body = {"metrics": ["euclidean"], "algorithms": ["dbscan"], "eps": 0.2, "target": "class"}
    recommended = post("compare", data=MOONS, **body)["recommendation"]
    assert (recommended["eps"], recommended["scale"]) == (0.2, "none")


def test_impossible_and_failing_cells_spare_the_rest(monkeypatch):
    fit = registry.fit

    def broken(points, options, context):
        return 1 / 0 if options.algorithm == "genie" else fit(points, options, context)

    monkeypatch.setattr(registry, "fit", broken)
    result = run(
        Host(), metrics=["view", "jaccard"], algorithms=["kmeans", "gmm", "genie"], folds=2
    )
    assert [cell.status for cell in result.results] == ["ok", "impossible", "failed"] + 3 * [
        "impossible"
    ]
    assert [standing.name for standing in result.ranking] == ["view/kmeans"]


def test_several_workers_give_the_answer_of_one():
    class Workers(Host):
        parts = 0

        def workers(self):
            return 2

        def spread(self, function, shared, parts, context):
            self.parts += len(parts)
            return [function(pickle.loads(pickle.dumps(shared)), part, Context()) for part in parts]

    workers = Workers()
    assert run(workers, **QUICK).ranking == run(Host(), **QUICK).ranking
    assert workers.parts == 6


def test_csv_has_a_line_per_cell(client):
    body = {"data": IRIS, "target": "class", "format": "csv", **QUICK}
    header, *lines = client.post("/v1/compare", json=body).text.splitlines()
    assert (header.startswith("dataset,metric,algorithm,status"), len(lines)) == (True, 2)


@pytest.mark.parametrize(
    ("options", "hint"),
    [
        ({"algorithms": ["knn"]}, "knn needs a `target`"),
        ({"score": "ari"}, "needs a `target`"),
        ({"target": "class", "score": "f1"}, "only knn"),
        ({"eps": 1}, "belongs to dbscan"),
        ({"sigma": 1, "affinity": "neighbors"}, "takes no `sigma`"),
        ({"metric": "view"}, "use `metrics`"),
        ({"k": 500}, "No cell could run"),
        ({"data": [1, 2, 3]}, "at least 4 rows"),
        ({"data": [1, 2, 3, 4], "target": [1, 2, 3, 4]}, "repeat them"),
        ({"data": None, "datasets": {"a": IRIS, "b": [1, 2]}, "target": "class"}, "In `b`"),
    ],
)
def test_refusals_name_the_cause(client, options, hint):
    response = client.post("/v1/compare", json={"data": IRIS, **options})
    assert (response.status_code, hint in response.json()["detail"]) == (422, True)
