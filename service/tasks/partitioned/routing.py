"""Whether a stored dataset is loaded whole, read in partitions, or refused. No row is read."""

from schemas.limits import GIB, Limits
from schemas.metrics import Precomputed
from schemas.operations.classify import ClassifyOptions
from schemas.operations.cluster import ClusterOptions
from schemas.operations.neighbors import NeighborsOptions
from schemas.operations.predict import PredictOptions
from schemas.options import TABLE_FORMATS, Format, Options
from service.core.errors import TooLargeError
from service.tables.partitions import Partitions

# A task on a whole table holds it about this many times over; vectors are copied less often.
_COPIES, _VECTOR_COPIES = 8, 2.5
_POSSIBLE = (
    "A dataset of any size can be the `data` of /v1/cluster or of a model's predict, and the "
    "`query` of /v1/classify or /v1/neighbors."
)


def streamed_table(options: Options) -> str | None:
    """The name of the table that this operation can read in partitions."""
    if isinstance(options, ClusterOptions | PredictOptions):
        return "data"
    return "query" if isinstance(options, ClassifyOptions | NeighborsOptions) else None


def is_streamed(dataset: Partitions, options: Options, format: Format, limits: Limits) -> bool:
    """For the operation's `streamed_table`. Refuses what can be done in neither way."""
    copies = _VECTOR_COPIES if _has_vectors(dataset) else _COPIES
    if len(dataset.rows) == 1 or _fits(dataset, copies, limits):
        return False
    if (objection := _objection(options, format)) is None:
        return True
    check_loadable(dataset, limits, objection)
    return False


def check_loadable(dataset: Partitions, limits: Limits, remedy: str = _POSSIBLE) -> None:
    if not _fits(dataset, 2, limits):
        raise TooLargeError(
            f"This needs the dataset in one process, and its {dataset.cells:,} cells don't fit: "
            f"the limits are {limits.max_cells:,} cells (NEARKIN_MAX_CELLS) and "
            f"{limits.max_memory_bytes / GIB:.3g} GiB (NEARKIN_MAX_MEMORY_BYTES). {remedy}"
        )


def _objection(options: Options, format: Format) -> str | None:
    if isinstance(getattr(options, "metric", None), Precomputed):
        return "A distance matrix can't be read in partitions. Store the rows themselves."
    if isinstance(getattr(options, "target", None), list) and streamed_table(options) == "data":
        return "To read it in partitions, give `target` as the name of one of its columns."
    if format in TABLE_FORMATS:
        return (
            f"Send store=true in place of format={format}, and download the table from "
            "/v1/datasets/{id}/data."
        )
    return None


def _fits(dataset: Partitions, copies: float, limits: Limits) -> bool:
    size = dataset.cells * (4 if _has_vectors(dataset) else 8)
    return dataset.cells <= limits.max_cells and copies * size <= limits.max_memory_bytes


def _has_vectors(dataset: Partitions) -> bool:
    """Whether it is mostly vectors, or a wide table in float32, which is held as vectors are."""
    width = len(dataset.names)
    is_float32 = all(partition.is_float32 for partition in dataset.partitions)
    return (is_float32 and width >= 32) or dataset.cells > 2 * width * len(dataset)
