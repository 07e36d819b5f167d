"""Which algorithms the automatic choice may try: one per kind of cluster, if it is affordable."""

from schemas.algorithms import GMM, NJW, Agglomerative, AlgorithmOptions, Genie, KMeans
from schemas.limits import Limits
from service.clustering import registry
from service.clustering.auto.sample import SAMPLE_ROWS
from service.metrics.base import Metric

# The planned time on one core that a fit may take: a fixed part, and a part for each row.
_SECONDS, _ROW_SECONDS = 0.5, 4e-4
# With so few columns the index prunes nearly every pair, which the planned time leaves out.
_INDEXED_COLUMNS = 4
# Past this k, the eigenvectors take longer than the search does.
_FEW_CLUSTERS = 100


def contenders(metric: Metric, rows: int, k: int | None, limits: Limits) -> list[AlgorithmOptions]:
    """For a table of `rows` distinct rows. The first, a model, is there whatever it costs."""
    indexed = metric.monotone and len(metric.layout.names) <= _INDEXED_COLUMNS

    def affordable(options: AlgorithmOptions) -> bool:
        cost = registry.cost(options, metric, rows)
        quick = cost.seconds <= _SECONDS + _ROW_SECONDS * rows
        searches = isinstance(options, NJW | Genie) and (k or 0) <= _FEW_CLUSTERS
        return cost.memory <= limits.max_memory_bytes and (
            quick or (searches and (indexed or rows <= SAMPLE_ROWS))
        )

    model = GMM(k=k) if metric.laws.euclidean_space and affordable(GMM(k=k)) else KMeans(k=k)
    others: list[AlgorithmOptions] = [NJW(k=k), Agglomerative(k=k), Genie(k=k)]
    return [model, *filter(affordable, others)]
