"""Every picture through HTTP: on ordinary tables, degenerate ones and hostile text."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from schemas.algorithms import ALGORITHMS
from schemas.metrics import METRICS
from schemas.operations.significance import Pair
from service.output.plots.canvas import label
from service.output.plots.ranks import tied_runs

PLOTS = ("scatter", "dendrogram", "silhouette", "heatmap", "confusion")
TREE = {"algorithm": "agglomerative", "k": 3}
RNG = np.random.default_rng(0)
SCORES = {"columns": ["a", "b", "c"], "rows": [[0.9, 0.5, 0.1]] * 8}


def ask(client, operation="cluster", **body):
    return client.post(f"/v1/{operation}", json={"format": "svg"} | body)


def test_the_scatter_names_each_cluster_with_its_size(words, blobs):
    shown = words("cluster", **blobs, **TREE)
    assert {"0  (30)", "1  (20)", "2  (10)"} <= set(shown)


@pytest.mark.parametrize("operation", ["cluster", "classify", "evaluate"])
def test_a_confusion_matrix_has_the_counts(words, blobs, operation):
    own = {"cluster": TREE | {"plot": "confusion"}, "evaluate": {"labels": blobs["target"]}}
    shown = words(operation, **blobs, **own.get(operation, {}))
    assert {"kind 0", "kind 2", "30", "20", "10"} <= set(shown)


def test_evaluate_draws_the_silhouette_that_it_reports(words, post, blobs):
    body = {"data": blobs["data"], "labels": blobs["target"]}
    mean = post("evaluate", **body)["scores"]["silhouette"]
    assert {f"Silhouettes: {mean:.2f} on average", "kind 1"} <= set(words("evaluate", **body))


def test_bars_follow_the_ranking(words, post, blobs):
    body = blobs | {"metrics": ["view", "canberra"], "algorithms": ["kmeans"], "folds": 2}
    ranking, shown = post("compare", **body)["ranking"], words("compare", **body)
    assert [text for text in shown if "/" in text] == [each["name"] for each in ranking]
    assert shown.count(f"{ranking[1]['score']:.3f}") >= 1


def test_the_diagram_has_the_ranks_and_the_critical_difference(words):
    # Demšar's q for three methods is 2.343, and √(3·4 / (6·8)) is a half.
    expected = {"a (1.00)", "b (2.00)", "c (3.00)", "Critical difference: 1.17"}
    assert expected <= set(words("significance", data=SCORES))


def test_only_the_longest_runs_of_tied_methods_are_joined():
    pairs = [
        Pair(better=first, worse=second, difference=2, p_value=0, significant=True)
        for first, second in ["ad", "ae", "be", "ce", "de"]
    ]
    assert tied_runs("abcde", pairs) == [(0, 2), (1, 3)]
    assert tied_runs("abcde", []) == [(0, 4)]


def test_each_metric_gets_a_contour_map(words, blobs):
    metrics = ["view", "cosine", "hamming"]
    assert set(metrics) <= set(words("diagnose", **blobs, metrics=metrics))


@pytest.mark.parametrize(("format", "start"), [("svg", b"<?xml"), ("png", b"\x89PNG")])
def test_the_bytes_depend_on_neither_threads_nor_row_order(client, blobs, format, start):
    # Too many rows for the picture to name them by their places.
    rows = [*blobs["data"], [9, 0, 0, 9]]
    tables = [rows, rows, rows[::-1]]
    with ThreadPoolExecutor(3) as pool:
        answers = set(
            pool.map(lambda t: ask(client, data=t, format=format, **TREE).content, tables)
        )
    assert len(answers) == 1
    assert answers.pop().startswith(start)


def test_a_large_table_is_sampled_and_says_so(words):
    shown = words("cluster", data=RNG.random((3500, 2)).tolist(), algorithm="kmeans", k=2)
    assert "a sample of 3,000 of the 3,500 rows" in " ".join(shown)


@pytest.mark.parametrize(
    ("operation", "options", "fix"),
    [
        ("cluster", {"algorithm": "kmeans", "k": 2, "plot": "dendrogram"}, "agglomerative"),
        ("cluster", {"algorithm": "kmeans", "k": 1, "plot": "silhouette"}, "two clusters"),
        ("cluster", {"algorithm": "kmeans", "k": 2, "plot": "confusion"}, "`target`"),
        ("classify", {"target": ["a", "b"] * 30, "query": [[1, 2, 3, 4]]}, "`query`"),
        ("evaluate", {"labels": [0, 1] * 30, "plot": "confusion"}, "`target`"),
        ("compare", {"metrics": ["view"], "k": 2, "plot": "critical_difference"}, "`datasets`"),
    ],
)
def test_a_picture_that_cannot_be_drawn_names_the_fix(client, blobs, operation, options, fix):
    response = ask(client, operation, data=blobs["data"], **options)
    assert response.status_code == 422
    assert fix in response.json()["detail"]


@pytest.mark.parametrize(
    ("options", "more"),
    [
        ({"data": [[1, 2]] * 5, "algorithm": "agglomerative", "k": 1}, set()),
        ({"algorithm": "agglomerative", "k": 2}, {"dendrogram", "silhouette"}),
        ({"algorithm": "agglomerative", "k": 2, "sample": 20}, {"silhouette"}),
        ({"algorithm": "kmeans", "k": 1, "target": ["a", "b"] * 30}, {"confusion"}),
        ({"data": np.eye(8).tolist(), "algorithm": "kmeans", "k": 1}, {"series"}),
    ],
)
def test_a_clustering_lists_the_pictures_that_it_has(client, post, blobs, options, more):
    body = {"data": blobs["data"]} | options
    plots = post("cluster", **body)["plots"]
    assert set(plots) - {"profile"} == {"scatter", "heatmap"} | more
    assert all(ask(client, **body, plot=plot).status_code == 200 for plot in plots)


@pytest.mark.filterwarnings("ignore:Glyph")
def test_users_text_stays_text(words):
    names = ["<script>x</script>", r"$\frac{a$ & $b$", "身長 طول"]
    table = {"columns": names, "rows": RNG.random((9, 3)).tolist()}
    assert set(names) <= set(words("cluster", data=table, **TREE))
    assert set(names) <= set(words("classify", data=table, target=names * 3, folds=2))
    assert set(names[:2]) <= set(words("diagnose", data=table))
    assert set(names) <= {text.rpartition(" (")[0] for text in words("significance", data=table)}
    named = [{"id": name, "x": x} for x, name in enumerate(names)]
    assert set(names) <= set(words("distances", data=named))
    assert set(names) <= set(words("cluster", data=named, plot="dendrogram", **TREE))


def test_a_label_is_one_short_printable_line():
    assert label("a\0b\nc\u202ed\uffff") == "a b c d "
    assert label("x" * 5000 + "_end", 12) == "xxxxxxx…_end"


AWKWARD = {
    "one row": {"data": [[1, 2, 3, 4]], "k": 1},
    "two rows": {"data": [[1], [2]], "k": 2},
    "identical rows": {"data": [[0, 0]] * 5, "k": 1},
    "all noise": {"data": np.eye(5).tolist(), "algorithm": "dbscan", "eps": 0.1, "min_samples": 3},
    "hundreds of clusters": {"data": RNG.random((400, 4)).tolist(), "k": 300},
    "huge": {"data": [[1e300, 1], [-1e300, 2], [3e299, 5]], "k": 2},
    "tiny": {"data": [[1e-320, 1], [2e-320, 2], [0, 5]], "k": 2},
    "large unscaled": {"data": [[1e130, 0], [-1e130, 2], [3e129, 5]], "k": 2, "scale": "none"},
    "timestamps": {"data": [[1e15 + step, step % 3] for step in range(6)], "k": 2},
    "gaps": {"data": [[1, None], [None, "a"], [3, "b"], [4, "a"]], "k": 2, "metric": "gower"},
    "dates": {"data": [["1001-01-01", "a"], ["2024-05-06", "b"], ["9999-12-31", "c"]], "k": 2},
    "long names": {"data": [{"W" * 900: "M" * 900 + end, "id": "W" * 99} for end in "abc"], "k": 2},
}


@pytest.mark.slow
@pytest.mark.filterwarnings("error::RuntimeWarning", "error:.*layout.*:UserWarning")
@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_tables_get_a_picture_or_a_refusal(client, case):
    body = {"algorithm": "agglomerative"} | AWKWARD[case]
    table = {"data": body["data"], "target": [f"{'W' * 40}{n}" for n in range(len(body["data"]))]}
    for plot in PLOTS:
        response = ask(client, **body | table, plot=plot, format="png")
        refusable = plot in ("dendrogram", "silhouette")
        assert response.status_code in ((200, 422) if refusable else (200,)), response.text
    assert ask(client, **body | table, format="html").status_code == 200
    for operation in ("distances", "classify", "diagnose"):
        assert ask(client, operation, **table).status_code in (200, 422)
    assert ask(client, "significance", data=body["data"]).status_code in (200, 422)


@pytest.mark.slow
@pytest.mark.parametrize(
    "choice",
    [{"metric": name, "algorithm": "agglomerative"} for name in METRICS]
    + [{"algorithm": name} for name in ALGORITHMS],
    ids=lambda choice: "-".join(choice.values()),
)
def test_every_plot_under_every_metric_and_algorithm(client, blobs, choice):
    rows = np.array(blobs["data"])
    special = {"jaccard": 1 * (rows > 1), "precomputed": np.abs(rows[:, None] - rows).sum(axis=2)}
    special["haversine"] = rows[:, :2]
    body = blobs | choice | {"data": special.get(choice.get("metric"), rows).tolist()}
    if "k" in ALGORITHMS[choice["algorithm"]].model_fields:
        body["k"] = 3
    for plot in PLOTS:
        response = ask(client, **body, plot=plot)
        if plot == "dendrogram" and body["algorithm"] not in ("agglomerative", "genie", "hdbscan"):
            assert "builds no hierarchy" in response.json()["detail"]
        else:
            assert response.status_code == 200, response.text


def test_a_row_without_a_longitude_leaves_the_map_a_map(client):
    places = [{"lat": -20 + at % 7, "long": 170 + at % 11 + 20 * (at % 2)} for at in range(60)]
    body = {"data": [*places, {"lat": -20, "long": None}], "k": 2, "format": "svg"}
    picture = client.post("/v1/cluster", json=body).text
    assert (">lat<" in picture, ">long<" in picture, "of the spread" in picture) == (
        True,
        True,
        False,
    )


@pytest.mark.parametrize("plot", ["scatter", "dendrogram"])
def test_a_small_picture_names_its_rows_from_1(words, plot):
    rows = [[0, 0], [3, 9], [9, 4], [7, 7]]
    assert {f"row {n}" for n in (1, 2, 3, 4)} <= set(words("cluster", data=rows, plot=plot, **TREE))
    named = [{"id": f"s{n}", "x": n % 10, "y": n // 10} for n in range(50)]
    assert {row["id"] for row in named} <= set(words("cluster", data=named, plot=plot, **TREE))
