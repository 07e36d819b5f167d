import subprocess
import sys

import pytest

SEARCH = """
import resource, numpy as np
from service.core.context import Context
from tests.support import points_of
points, _ = points_of("view", np.random.default_rng(0).normal(size=(100_000, 6)))
assert points.neighbors(10, Context()).indices.shape == (100_000, 10)
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="ru_maxrss is in kilobytes only on Linux")
def test_neighbors_among_100_000_rows_need_under_a_gigabyte():
    output = subprocess.run([sys.executable, "-c", SEARCH], check=True, capture_output=True)
    assert int(output.stdout) * 1024 < 1e9
