"""Large tables fit in memory, each measured in a process of its own."""

import subprocess
import sys

import pytest

CLUSTER = """
import resource, sys, numpy as np
from schemas.operations.cluster import ClusterOptions
from service.core.context import Context
from service.scores.external import adjusted_rand
from service.tables.read.files import read_json
from service.tasks.plan import Inputs
from service.worker import plan_task

rng, context, (metric, algorithm) = np.random.default_rng(0), Context(), sys.argv[1:]
truth = rng.integers(0, 20, 100_000)
values = rng.normal(size=(20, 10))[truth] * 8 + rng.normal(size=(100_000, 10))
counted = {} if "dbscan" in algorithm else {"k": 20}
options = ClusterOptions.model_validate({"metric": metric, "algorithm": algorithm, **counted})
plan = plan_task(Inputs({"data": read_json(values.tolist(), context.limits)}), options, context)
assert plan.cost.memory < 2e9
assert adjusted_rand(truth, plan.run().result.labels) > 0.9
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="ru_maxrss is in kilobytes only on Linux")
@pytest.mark.parametrize("algorithm", ["njw", "ncut", "genie", "dbscan", "hdbscan"])
@pytest.mark.parametrize("metric", ["view", "gower"])
def test_100_000_rows_of_10_columns_need_under_two_gigabytes(metric, algorithm):
    command = [sys.executable, "-c", CLUSTER, metric, algorithm]
    output = subprocess.run(command, capture_output=True, text=True)
    assert output.returncode == 0, output.stderr
    assert int(output.stdout) * 1024 < 2e9
