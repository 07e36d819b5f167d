"""Which algorithms the automatic choice may try: one per kind of cluster, if it is affordable."""

from schemas.algorithms import GMM, NJW, Agglomerative, AlgorithmOptions, Genie, KMeans
from schemas.limits import Limits
from service.clustering import registry
from service.clustering.auto.sample import SAMPLE_ROWS
from service.geometry.search.nearest import search_cost
from service.metrics.base import Metric

# The planned time on one core that a fit may take: a fixed part, and a part for each row.
_SECONDS, _ROW_SECONDS = 0.5, 4e-4
# The same for labelling the rows outside a fitted sample by their nearest row in it.
_LABELLING_SECONDS = 4.0
# With so few columns the index prunes nearly every pair, which the planned time leaves out.
_INDEXED_COLUMNS = 4
# Past this k, the eigenvectors take longer than the search does.
_FEW_CLUSTERS = 100


def contenders(
    metric: Metric, rows: int, fitted: int, k: int | None, limits: Limits
) -> list[AlgorithmOptions]:
    """The algorithms to try on `rows` distinct rows, if the winner is fitted on `fitted` of them.

    Among equal scores the earlier one wins. The first, a mixture or k-means, is always there.
    """
    indexed = metric.monotone and len(metric.layout.names) <= _INDEXED_COLUMNS

    def affordable(options: AlgorithmOptions) -> bool:
        cost = registry.cost(options, metric, fitted)
        quick = cost.seconds <= _SECONDS + _ROW_SECONDS * fitted
        searches = isinstance(options, NJW | Genie) and (k or 0) <= _FEW_CLUSTERS
        return cost.memory <= limits.max_memory_bytes and (
            quick or (searches and (indexed or fitted <= SAMPLE_ROWS))
        )

    mixture = GMM(k=k, covariance="shrunk")
    model = mixture if metric.laws.euclidean_space and affordable(mixture) else KMeans(k=k)
    shapes: list[AlgorithmOptions] = [NJW(k=k), Agglomerative(k=k), Genie(k=k)]
    if not indexed and search_cost(metric, rows - fitted, fitted, 1).seconds > _LABELLING_SECONDS:
        shapes = []
    return [model, *filter(affordable, shapes)]
