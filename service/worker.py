"""The one way into computation: a submission in, a reply out.

`plan` parses the request and refuses what can't be done; `Work.run` computes and renders. Both run
in a compute process (see `service.execution`), never in the API's own.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

from schemas.catalog import MEDIA_TYPES
from schemas.limits import Limits
from schemas.operations.classify import ClassifyOptions
from schemas.operations.cluster import ClusterOptions
from schemas.operations.compare import CompareOptions
from schemas.operations.diagnose import DiagnoseOptions
from schemas.operations.distances import DistancesOptions
from schemas.operations.evaluate import EvaluateOptions
from schemas.operations.neighbors import NeighborsOptions
from schemas.operations.predict import PredictOptions
from schemas.operations.significance import SignificanceOptions
from schemas.options import Options
from schemas.resources import Download, Resource
from schemas.results import ModelLink
from service.core.context import Context, Host
from service.core.cost import Cost
from service.core.messages import IMPORT_MODEL, READ_DATASET, STORE_DATASET, Reply, Submission
from service.intake.request import parse, parse_model
from service.intake.storing import plan_storing
from service.intake.uploads import with_body
from service.output import download, formats
from service.storage.library import Library
from service.storage.spool import Spool
from service.tasks import classify, cluster, distances, evaluate, neighbors, predict, significance
from service.tasks.compare import task as compare
from service.tasks.diagnose import task as diagnose
from service.tasks.partitioned import cluster as partitioned_cluster
from service.tasks.partitioned import queries as partitioned_queries
from service.tasks.plan import Inputs, Plan
from service.tasks.storing import store


@dataclass(frozen=True)
class Work:
    cost: Cost
    run: Callable[[], Reply]


def plan(submission: Submission, library: Library, limits: Limits, host: Host) -> Work:
    if submission.operation == STORE_DATASET:
        cost, save = plan_storing(submission, library, Context(limits=limits, host=host))
        return Work(cost, lambda: _created(save(), "datasets"))
    library = library.as_of(submission.added_parts)
    if submission.operation == READ_DATASET:
        return _plan_download(submission, library, Context(limits=limits, host=host))
    if submission.operation == IMPORT_MODEL:
        return _plan_import(submission, library, Context(limits=limits, host=host))
    submission = with_body(submission, Spool(library.store))
    options, inputs = parse(submission, library, limits)
    owner = submission.owner
    del submission  # Which frees its body, unless a table is a view of it.
    context = Context(seed=options.seed, limits=limits, host=host)
    task = plan_task(inputs, options, context)
    cost = task.cost + formats.cost(inputs.format, task.extent)
    cost.check(limits)

    def run() -> Reply:
        outcome = task.run()
        context.checkpoint()
        if inputs.writer is not None and inputs.partitioned is None:
            outcome = store(outcome, inputs.writer, limits.max_partition_cells)
        if outcome.model is not None:
            link = ModelLink(id=library.save_model(owner, outcome.model).id)
            outcome = replace(outcome, result=outcome.result.model_copy(update={"model": link}))
        return formats.render(outcome, options, inputs.format, context)

    return Work(cost, run)


def _plan_download(submission: Submission, library: Library, context: Context) -> Work:
    id, format = submission.dataset_id, Download.model_validate(dict(submission.params)).format
    dataset = library.open_dataset(submission.owner, id)

    def run() -> Reply:
        with library.new_download() as write:
            (download.write_csv if format == "csv" else download.write_parquet)(
                dataset, write, context
            )
        name = ("Content-Disposition", f'attachment; filename="{id}.{format}"')
        return Reply(b"", MEDIA_TYPES[format], (name,), is_download=True)

    return Work(Cost(seconds=dataset.cells / 1e6), run)


def _plan_import(submission: Submission, library: Library, context: Context) -> Work:
    model, owner = parse_model(submission, context), submission.owner
    return Work(Cost(), lambda: _created(library.save_model(owner, model), "models"))


def _created(info: Resource, folder: str) -> Reply:
    location = ("Location", f"/v1/{folder}/{info.id}")
    return Reply(info.model_dump_json().encode(), "application/json", (location,))


def plan_task(inputs: Inputs, options: Options, context: Context) -> Plan:
    if inputs.partitioned is not None:
        if isinstance(options, ClusterOptions):
            return partitioned_cluster.plan(inputs, options, context)
        return partitioned_queries.plan(inputs, options, plan_task, context)
    match options:
        case DistancesOptions():
            return distances.plan(inputs, options, context)
        case NeighborsOptions():
            return neighbors.plan(inputs, options, context)
        case ClusterOptions():
            return cluster.plan(inputs, options, context)
        case ClassifyOptions():
            return classify.plan(inputs, options, context)
        case EvaluateOptions():
            return evaluate.plan(inputs, options, context)
        case CompareOptions():
            return compare.plan(inputs, options, context)
        case SignificanceOptions():
            return significance.plan(inputs, options, context)
        case DiagnoseOptions():
            return diagnose.plan(inputs, options, context)
        case PredictOptions():
            return predict.plan(inputs, options, context)
    raise TypeError(f"No task takes {type(options).__name__}")
