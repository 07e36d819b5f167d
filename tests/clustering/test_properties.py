"""What every algorithm promises, on small tables full of ties, repeats and gaps."""

import numpy as np
import pytest

from schemas.algorithms import ALGORITHMS, Agglomerative
from schemas.metrics import METRICS
from service.clustering import registry
from service.core.context import Context, Host
from tests.clustering.cases import clustered, lumpy
from tests.support import points_of

CHOICES = [kind() for name, kind in ALGORITHMS.items() if name not in ("kmeans", "njw", "ncut")]
CHOICES += [Agglomerative(linkage=linkage) for linkage in ("single", "complete")]


def named(options):
    return getattr(options, "linkage", None) or options.algorithm


def with_k(options, k):
    return options.model_copy(update={"k": k}) if hasattr(options, "k") else options


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("options", CHOICES, ids=named)
def test_k_is_reached_and_options_and_labeller_give_the_same_labels(options):
    rng = np.random.default_rng(0)
    metrics = ("euclidean", "cosine", "chebyshev", "hamming", "gower")
    metrics = [name for name in metrics if not options.objection(METRICS[name].laws)]
    for trial in range(40):
        metric = metrics[trial % len(metrics)]
        values = rng.integers(0, 4, (rng.integers(2, 90), rng.integers(1, 5))) * 0.1
        if metric == "gower":
            values[1:][rng.random(values[1:].shape) < 0.2] = np.nan
        points, _ = points_of(metric, values)
        k = int(rng.integers(1, len(points) + 1))
        clustering = registry.fit(points, with_k(options, k), Context())
        labels, used = clustering.labels, clustering.options
        assert labels.max() == k - 1 if hasattr(options, "k") else labels.max() >= 0
        assert (clustering.labeller.bind(points.metric)(points.rows, Context()) == labels).all()
        again = type(used).model_validate(used.model_dump())
        assert (registry.fit(points_of(metric, values)[0], again, Context()).labels == labels).all()


class Watcher(Host):
    seen = 0

    def checkpoint(self, progress):
        assert progress is None or 0 <= progress <= 1
        self.seen += 1


@pytest.mark.parametrize("options", CHOICES, ids=named)
def test_a_fit_reports_its_progress(options):
    values, whole = lumpy(1200 if hasattr(options, "k") else 300, 3), Watcher()
    clustered(values, with_k(options, 5), context=Context(host=whole))
    assert whole.seen > 2
