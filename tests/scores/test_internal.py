import numpy as np
import pytest
from sklearn import metrics

from schemas.metrics import METRICS
from service.core.context import Context
from service.scores.internal import internal_scores, silhouettes
from tests.support import Threads, matrix_of, points_of, suited


def scored(values, labels, name="euclidean", context=None, **more):
    points, positions = points_of(name, values)
    own = np.empty(len(points), np.int64)
    own[positions] = labels
    return internal_scores(points, own, context or Context(), **more)


@pytest.mark.parametrize("name", METRICS)
@pytest.mark.parametrize("clusters", [3, 50])
def test_silhouettes_match_scikit_learn_under_every_metric(name, clusters):
    values, options = suited(name, 90)
    if name != "precomputed":
        values = np.vstack([values, values[:20]])
    points, positions = points_of(name, values, **options)
    labels = np.random.default_rng(1).integers(-1, clusters, len(points))
    kept = labels[positions] >= 0
    matrix = matrix_of(name, values, **options)[np.ix_(kept, kept)]
    expected = metrics.silhouette_samples(matrix, labels[positions][kept], metric="precomputed")
    found = silhouettes(points, labels, Context())[positions]
    assert found[kept] == pytest.approx(expected, abs=1e-12)
    assert np.isnan(found[~kept]).all()


@pytest.mark.parametrize("factor", [1, 1e200, 1e-200])
def test_scores_match_scikit_learn_in_any_unit(factor):
    values = np.random.default_rng(0).integers(0, 5, (300, 3)).astype(float)
    labels = (values[:, 0] + values[:, 1]).astype(int) // 3
    assert scored(values * factor, labels) == pytest.approx(
        {
            "silhouette": metrics.silhouette_score(values, labels),
            "davies_bouldin": metrics.davies_bouldin_score(values, labels),
            "calinski_harabasz": metrics.calinski_harabasz_score(values, labels),
            "noise_share": 0,
        }
    )


def test_a_large_offset_changes_nothing():
    values, labels = np.array([0, 1, 2, 9, 10, 11.0]), [0, 0, 0, 1, 1, 1]
    scores = scored(1_800_000_000 + values, labels)
    assert scores["silhouette"] == pytest.approx(0.85046, abs=1e-5)
    assert scores == pytest.approx(scored(values, labels), rel=1e-13)


@pytest.mark.parametrize(
    ("values", "labels", "name", "undefined"),
    [
        ([1, 2, 3], [0, 0, 0], "euclidean", {"silhouette", "davies_bouldin", "calinski_harabasz"}),
        ([1, 2], [0, 1], "euclidean", {"silhouette", "davies_bouldin", "calinski_harabasz"}),
        ([1, 2], [-1, -1], "euclidean", {"silhouette", "davies_bouldin", "calinski_harabasz"}),
        ([0.1, 0.1, 0.1, 7, 7], [0, 0, 0, 1, 1], "euclidean", {"calinski_harabasz"}),
        ([0.1, 0.7, 0.3, 0.5], [0, 0, 1, 1], "euclidean", {"davies_bouldin"}),
    ],
)
def test_an_undefined_score_is_null_with_a_warning(values, labels, name, undefined):
    context = Context()
    scores = scored(values, labels, name, context)
    assert {score for score, value in scores.items() if value is None} == undefined
    assert all(score in context.warnings[0].message for score in undefined)


def test_a_score_that_the_metric_never_has_is_null_without_a_warning():
    context = Context()
    scores = scored([1, 2, 8, 9], [0, 0, 1, 1], "gower", context)
    assert (scores["davies_bouldin"], scores["calinski_harabasz"]) == (None, None)
    assert not context.warnings


@pytest.mark.parametrize("clusters", [3, 600])
def test_a_sample_is_stated_and_close_even_for_small_clusters(clusters):
    rng = np.random.default_rng(0)
    labels = rng.integers(0, clusters, 3000)
    values = 8 * rng.normal(size=(clusters, 4))[labels] + rng.normal(size=(3000, 4))
    # One row that occurs very often must not be missed.
    values[:600], labels[:600] = values[0], labels[0]
    context, exact = Context(), scored(values, labels)
    estimate = scored(values, labels, context=context, seconds=1e-4)
    assert estimate == pytest.approx(exact, rel=0.05)
    assert context.warnings[0].code == "sampled"
    assert scored(values, labels, context=Context(host=Threads(1)), seconds=1e-4) == estimate
