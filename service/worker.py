"""The one way into computation: a submission in, a reply out.

`plan` parses the request and refuses what can't be done; `Work.run` computes and renders. Both
block, so they belong on a thread or in a worker process, never on the event loop.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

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
from schemas.results import ModelLink
from service import intake
from service.core.context import Context, Host
from service.core.cost import Cost
from service.core.messages import Reply, Submission
from service.output import formats
from service.storage.library import Library
from service.tasks import classify, cluster, distances, evaluate, neighbors, predict, significance
from service.tasks.compare import task as compare
from service.tasks.diagnose import task as diagnose
from service.tasks.plan import Inputs, Plan


@dataclass(frozen=True)
class Work:
    cost: Cost
    run: Callable[[], Reply]


def plan(submission: Submission, library: Library, limits: Limits, host: Host) -> Work:
    options, inputs = intake.parse(submission, library, limits)
    context = Context(seed=options.seed, limits=limits, host=host)
    task = plan_task(inputs, options, context)
    cost = task.cost + formats.cost(inputs.format)
    cost.check(limits)

    def run() -> Reply:
        outcome = task.run()
        context.checkpoint()
        if outcome.model is not None:
            link = ModelLink(id=library.save_model(submission.owner, outcome.model))
            outcome = replace(outcome, result=outcome.result.model_copy(update={"model": link}))
        return formats.render(outcome, options, inputs.format, context)

    return Work(cost, run)


def plan_task(inputs: Inputs, options: Options, context: Context) -> Plan:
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
