"""What is drawn is right: checked on the figures' own data, against SciPy and scikit-learn."""

import numpy as np
import pytest
from matplotlib.text import Text
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn.decomposition import PCA
from sklearn.metrics import silhouette_samples

from schemas.limits import Limits
from schemas.registry import OPERATIONS
from service.core.context import Context
from service.output.plots import palette
from service.output.plots.canvas import Canvas
from service.output.plots.figures import draw
from service.output.plots.sample import sample_rows
from service.tables.read.files import read_json
from service.tasks.plan import Inputs
from service.worker import plan_task

RNG = np.random.default_rng(0)
WIDE = RNG.normal(size=(90, 5)) * [5, 3, 1, 1, 1]


def run(operation, raw_tables, **given):
    options = OPERATIONS[operation].options.model_validate(given | {"scale": "none"})
    inputs = Inputs({name: read_json(rows.tolist(), Limits()) for name, rows in raw_tables.items()})
    return plan_task(inputs, options, Context()).run()


def drawn(rows, **given):
    outcome = run("cluster", {"data": rows}, **{"algorithm": "kmeans", "k": 3} | given)
    return draw(Canvas(), outcome, given.get("plot"), Context()).axes[0], outcome.result.labels


def marks(axes):
    return np.vstack([collection.get_offsets() for collection in axes.collections])


def test_the_euclidean_view_is_the_first_two_principal_components():
    axes, _ = drawn(WIDE)
    pca = PCA(2).fit(WIDE)
    expected = np.sort(pdist(pca.transform(WIDE))) / pdist(WIDE).max()
    np.testing.assert_allclose(np.sort(pdist(marks(axes))), expected, atol=1e-7)
    assert f"{pca.explained_variance_ratio_[0]:.0%}" in axes.get_xlabel()


def test_the_view_follows_the_metric():
    axes, _ = drawn(WIDE, metric="manhattan")
    squares, centring = squareform(pdist(WIDE, "cityblock")) ** 2, np.eye(90) - 1 / 90
    values, vectors = np.linalg.eigh(-centring @ squares @ centring / 2)
    expected = pdist(vectors[:, -2:] * np.sqrt(values[-2:] / squares.max()))
    np.testing.assert_allclose(np.sort(pdist(marks(axes))), np.sort(expected), atol=1e-7)


def test_rows_beyond_the_landmarks_keep_their_distances_on_a_plane():
    rows = RNG.normal(size=(700, 2)) @ RNG.normal(size=(2, 6))
    seen, expected = np.sort(pdist(marks(drawn(rows)[0]))), np.sort(pdist(rows))
    np.testing.assert_allclose(seen / seen[-1], expected / expected[-1], atol=1e-7)


def test_two_columns_are_drawn_as_they_are_and_three_in_space():
    axes, labels = drawn(WIDE[:, :2])
    for cluster, collection in enumerate(axes.collections):
        expected = np.unique(WIDE[labels == cluster, :2], axis=0)
        np.testing.assert_array_equal(collection.get_offsets(), expected)
    assert drawn(WIDE[:, :3])[0].name == "3d"


def test_silhouettes_match_scikit_learn_with_repeated_rows():
    rows = np.vstack([WIDE, WIDE[:20]])
    axes, labels = drawn(rows, plot="silhouette", metric="manhattan")
    expected = silhouette_samples(rows, labels, metric="manhattan")
    assert len(axes.patches) == 3
    for cluster, patch in enumerate(axes.patches):
        np.testing.assert_allclose(patch.get_data()[0], -np.sort(-expected[labels == cluster]))


def test_the_dendrogram_shows_the_last_merges_and_every_row_once():
    axes, _ = drawn(WIDE, algorithm="agglomerative", linkage="average", plot="dendrogram")
    heights = {line.get_xdata()[-1] for line in axes.lines} - {0}
    np.testing.assert_allclose(sorted(heights), linkage(WIDE, "average")[-35:, 2])
    leaves = [tick.get_text().split() for tick in axes.get_yticklabels()]
    assert sum(1 if first == "row" else int(first) for first, _ in leaves) == 90


def test_merges_that_tie_are_drawn_in_their_order():
    evenly = np.arange(12.0)[:, None]
    axes, _ = drawn(evenly, algorithm="agglomerative", linkage="single", plot="dendrogram")
    assert {line.get_xdata()[-1] for line in axes.lines} == set(range(12))
    assert axes.get_xlabel().startswith("Order")


def test_the_heat_map_has_a_block_for_each_cluster():
    axes, labels = drawn(WIDE, plot="heatmap")
    cells, start = axes.images[0].get_array(), 0
    for cluster, size in enumerate(np.bincount(labels)):
        block = cells[start : start + size, start : start + size]
        assert block.sum() == pytest.approx(2 * pdist(WIDE[labels == cluster]).sum())
        start += size


@pytest.mark.parametrize("form", ["square", "condensed"])
def test_a_sampled_matrix_is_symmetric_and_holds_true_distances(form):
    rows = RNG.normal(size=(350, 2))
    figure = draw(Canvas(), run("distances", {"data": rows}, form=form), None, Context())
    cells = np.asarray(figure.axes[0].images[0].get_array())
    assert cells.shape == (300, 300)
    assert np.isin(squareform(cells).round(9), pdist(rows).round(9)).all()


def test_a_query_is_drawn_against_the_data():
    figure = draw(
        Canvas(), run("distances", {"data": WIDE[:9], "query": WIDE[9:13]}), None, Context()
    )
    axes = figure.axes[0]
    rows, columns = (
        [int(tick.get_text().removeprefix("row ")) - 1 for tick in ticks]
        for ticks in (axes.get_yticklabels(), axes.get_xticklabels())
    )
    np.testing.assert_allclose(axes.images[0].get_array(), cdist(WIDE[9:13][rows], WIDE[columns]))


def test_a_sample_is_proportional_and_misses_no_cluster():
    rows = RNG.normal(size=(4002, 2)) + np.repeat([0, 100, 5000], [3000, 1000, 2])[:, None]
    fitted = run("cluster", {"data": rows}, algorithm="kmeans", k=3).subject
    counts = np.bincount(fitted.labels[sample_rows(fitted, 101, Context())])
    assert counts.sum() == 101
    assert counts.min() > 0
    assert np.abs(counts - [75, 25, 1]).max() <= 1


def test_many_clusters_each_have_a_look_of_their_own():
    looks = {(palette.color(cluster), palette.marker(cluster)) for cluster in range(-1, 56)}
    assert len(looks) == 57


def test_a_heavy_tail_gets_a_logarithmic_axis_with_a_place_for_zero():
    rows = np.column_stack([[0, 1, 10, 100, 1000, 10_000], np.arange(6)])
    options = OPERATIONS["cluster"].options(algorithm="kmeans", k=1, transform={"0": "log"})
    outcome = plan_task(
        Inputs({"data": read_json(rows.tolist(), Limits())}), options, Context()
    ).run()
    axes = draw(Canvas(), outcome, None, Context()).axes[0]
    assert [t.get_text() for t in axes.get_xticklabels()] == [
        "0",
        "1",
        "10",
        "100",
        "1000",
        "10,000",
    ]
    np.testing.assert_allclose(np.sort(marks(axes)[:, 0]), axes.get_xticks())


@pytest.mark.parametrize(
    "plot", ["scatter", "series", "profile", "dendrogram", "silhouette", "heatmap", "confusion"]
)
def test_at_phone_width_text_is_legible_and_inside_the_picture(plot):
    classes = [f"A class with a long name, {n % 9}" for n in range(90)]
    outcome = run("cluster", {"data": WIDE}, algorithm="agglomerative", k=12, target=classes)
    figure = draw(Canvas.shown_at(360), outcome, plot, Context())
    figure.draw_without_rendering()
    width, height = figure.get_size_inches()
    smallest = min(text.get_size() for text in figure.findobj(Text) if text.get_text())
    assert smallest / 72 * 360 / width >= 9.5
    left, bottom, right, top = figure.get_tightbbox().extents
    assert min(left, bottom, width - right, height - top) >= 0
