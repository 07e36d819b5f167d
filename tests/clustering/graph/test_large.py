import subprocess
import sys

import pytest

SCRIPT = """
import resource, sys
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from schemas.algorithms import ALGORITHMS
from service.clustering import registry
from service.core.context import Context
from tests.support import points_of

values, classes = make_blobs(100_000, 10, centers=6, random_state=0)
points, positions = points_of(sys.argv[2], values)
clustering = registry.fit(points, ALGORITHMS[sys.argv[1]](k=6), Context())
assert clustering.converged
assert adjusted_rand_score(classes, clustering.labels[positions]) > 0.99
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="ru_maxrss is in KiB only on Linux")
@pytest.mark.parametrize(("algorithm", "metric"), [("njw", "view"), ("ncut", "gower")])
def test_100_000_rows_need_under_2_gb(algorithm, metric, pytestconfig):
    command = [sys.executable, "-c", SCRIPT, algorithm, metric]
    peak = int(subprocess.check_output(command, cwd=pytestconfig.rootpath))
    assert peak * 1024 < 2e9
