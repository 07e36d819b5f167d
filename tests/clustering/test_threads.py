import pytest

from schemas.algorithms import GMM, AffinityPropagation, KMedoids
from service.core.context import Context
from tests.clustering.cases import clustered, lumpy
from tests.support import Threads


@pytest.mark.parametrize(
    ("options", "rows"), [(KMedoids(k=9), 3000), (GMM(k=7), 3000), (AffinityPropagation(), 500)]
)
def test_threads_change_nothing_when_the_work_is_shared(options, rows):
    values = lumpy(rows, 6)
    one, other = (clustered(values, options, context=Context(host=Threads(n))) for n in (1, 3))
    assert (one[1] == other[1]).all()
    assert one[0].objective == other[0].objective
