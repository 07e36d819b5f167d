import numpy as np
import pytest

from service.numerics.sampling import stratified_sample

RNG = np.random.default_rng(0)
STRATA = RNG.permutation(np.repeat([0, 1, 2, 3], [600, 2, 3, 395]))


def test_strata_are_sampled_in_proportion():
    chosen = stratified_sample(STRATA, 100, RNG)
    assert (np.diff(chosen) > 0).all()
    assert np.abs(np.bincount(STRATA[chosen]) - np.bincount(STRATA) / 10).max() <= 1


@pytest.mark.parametrize("size", [2, 4, 50, 999, 2000])
def test_every_stratum_gets_a_place_while_there_is_room(size):
    chosen = stratified_sample(STRATA, size, RNG, every_stratum=True)
    assert len(set(chosen)) == min(size, 1000)
    assert len(set(STRATA[chosen])) == min(size, 4)
