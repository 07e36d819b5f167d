"""What holds for every pair of metric and algorithm that the schemas allow, through HTTP.

Each pair gets a table that suits its metric, and no option but k where the algorithm takes one.
"""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from schemas.algorithms import ALGORITHMS
from schemas.metrics import METRICS
from service.core import context
from service.core.context import Context
from service.geometry import blocks
from tests.clustering.cases import same_partition
from tests.support import Threads, task_result

VARIANTS = [{"algorithm": name} for name in ALGORITHMS] + [
    {"algorithm": "agglomerative", "linkage": linkage} for linkage in ("single", "complete")
]


def pairs(allowed, quick=1):
    """One pair in `quick` is in the quick suite, along diagonals that reach each row and column."""
    return [
        pytest.param(
            {"metric": name, **variant},
            id="-".join([name, *variant.values()]),
            marks=[pytest.mark.slow] if (row + column) % quick else [],
        )
        for row, (name, metric) in enumerate(METRICS.items())
        for column, variant in enumerate(VARIANTS)
        if allowed == (not ALGORITHMS[variant["algorithm"]](**variant).objection(metric.laws))
    ]


every_pair = pytest.mark.parametrize("pair", pairs(allowed=True, quick=7))


def groups(metric, truth):
    """A row per entry of `truth`, in plain groups as this metric sees them."""
    rng, count, encoding = np.random.default_rng(0), len(truth), METRICS[metric].laws.encoding
    if encoding in ("categories", "flags"):
        # Each group has its own 12 of the columns, and each row one more of its own.
        return np.hstack([np.arange(36) % 3 == truth[:, None], np.eye(count)]).astype(float)
    if metric == "mahalanobis":
        # Whitening stretches every direction of pure noise, so the groups span all there are.
        middles = np.array([[2.0, 1], [9, 3], [4, 9]])[:, : truth.max()]
    else:
        middles = np.array([[9.0, 2, 4, 2], [2, 9, 2, 4], [4, 4, 9, 9]])
    return middles[truth] + rng.uniform(-0.15, 0.15, (count, middles.shape[1]))


def table(metric, values, fitted=None):
    """The values as this metric takes them. New rows are measured against the `fitted` ones."""
    match METRICS[metric].laws.encoding:
        case "distances":
            return cdist(values, values if fitted is None else fitted).tolist()
        case "degrees":
            return values[:, :2].tolist()
        case "mixed":
            return [[*row, "abcd"[int(np.argmax(row[:3]))]] for row in values.tolist()]
    return values.tolist()


def options(pair, k):
    counted = "k" in ALGORITHMS[pair["algorithm"]].model_fields
    return {**pair, "explain": False} | ({"k": k} if counted else {})


@pytest.fixture
def cluster(post, pair):
    def cluster(values, k, **more):
        return post("cluster", data=table(pair["metric"], values), **options(pair, k), **more)

    return cluster


TRUTH = np.repeat([0, 1, 2], [16, 14, 12])


@pytest.mark.parametrize("pair", pairs(allowed=True))
def test_plain_groups_are_found_again_by_used_and_by_the_saved_model(pair, cluster, post):
    metric = pair["metric"]
    values = groups(metric, TRUTH)
    result, data = cluster(values, 3, save=True), table(metric, values)
    assert result["labels"] == TRUTH.tolist()
    assert result["converged"]
    again = post("cluster", data=data, **result["used"] | {"save": False})
    assert again["labels"] == result["labels"]
    assert again["used"] == result["used"] | {"save": False}
    # No row lies between two others in a table of flags, so there the new rows are repeats.
    discrete = METRICS[metric].laws.encoding in ("categories", "flags")
    new = values[[1, 17, 31]] if discrete else 0.8 * values[[1, 17, 31]] + 0.2 * values[[2, 18, 32]]
    predicted = post(
        f"models/{result['model']['id']}/predict", data=data + table(metric, new, values)
    )
    assert predicted["labels"] == [*result["labels"], 0, 1, 2]


@every_pair
def test_six_rows_are_two_triples(pair, cluster):
    truth = np.repeat([0, 1], 3)
    assert same_partition(cluster(groups(pair["metric"], truth), 2)["labels"], truth)


def shapeless(metric):
    """No groups and some repeats, so that anything that could sway the answer does."""
    rng = np.random.default_rng(1)
    discrete = METRICS[metric].laws.encoding in ("categories", "flags")
    values = (rng.random((50, 12)) < 0.4) * 1.0 if discrete else rng.lognormal(size=(50, 4))
    return np.vstack([values, values[:10]])


@every_pair
def test_order_and_units_decide_nothing_and_repeats_share_a_label(pair, cluster, post):
    metric = pair["metric"]
    values = shapeless(metric)
    result = cluster(values, 4, save=True)
    labels, order = np.array(result["labels"]), np.random.default_rng(2).permutation(len(values))
    assert (labels[:10] == labels[50:]).all()
    assert cluster(values[order], 4)["labels"] == labels[order].tolist()
    predicted = post(f"models/{result['model']['id']}/predict", data=table(metric, values))
    assert predicted["labels"] == result["labels"]
    # Flags and degrees have no other units.
    if METRICS[metric].laws.encoding not in ("flags", "degrees"):
        unscaled = cluster(values, 4, scale="none")["labels"]
        for factor in (3e-7, 7e6):
            assert same_partition(cluster(values * factor, 4, scale="none")["labels"], unscaled)


@every_pair
def test_thread_count_changes_nothing(pair, monkeypatch):
    # Blocks as short as they can be, so that even this small table is shared out.
    monkeypatch.setattr(blocks, "_LONGEST_SECONDS", 0)
    metric, rng = pair["metric"], np.random.default_rng(3)
    values = np.column_stack([rng.choice(column, 150) for column in shapeless(metric).T])
    data, shared = table(metric, values), []
    submit = context._POOL.submit
    monkeypatch.setattr(context._POOL, "submit", lambda work: shared.append(work) or submit(work))
    # With `explain`, the scores are shared out even where the algorithm itself is serial.
    chosen = options(pair, 4) | {"explain": True}
    one = task_result("cluster", data, chosen, Context(host=Threads(1)))
    assert not shared
    other = task_result("cluster", data, chosen, Context(host=Threads(3)))
    assert shared
    assert (one.labels == other.labels).all()
    assert (one.objective, one.scores) == (other.objective, other.scores)


@every_pair
def test_the_smallest_tables_and_the_extremes_of_k(pair, cluster, post):
    values = groups(pair["metric"], np.arange(5) % 3)
    for rows, k in ([0], 1), ([0, 0, 0], 1), ([0, 1], 2), (range(5), 1), (range(5), 5):
        if len(rows) == 1 and pair["metric"] == "mahalanobis":
            continue  # One row has no covariance, which the metric refuses.
        result = cluster(values[list(rows)], k)
        found = set(result["labels"])
        # An algorithm that takes no k must still find some cluster.
        assert found == set(range(k)) if "k" in result["used"] else 0 in found
        again = post("cluster", data=table(pair["metric"], values[list(rows)]), **result["used"])
        assert again["labels"] == result["labels"]


@pytest.mark.parametrize("pair", pairs(allowed=False))
def test_an_impossible_pair_is_refused_with_one_that_works(pair, client):
    data = table(pair["metric"], groups(pair["metric"], TRUTH))
    response = client.post("/v1/cluster", json={"data": data, **options(pair, 3)})
    assert response.status_code == 422
    assert f"algorithm=kmedoids with {pair['metric']}" in response.json()["detail"]
