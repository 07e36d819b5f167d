import numpy as np
import pytest
from scipy import stats

from service.scores.significance import analyse, friedman, within_noise_of


@pytest.mark.parametrize("seed", range(5))
def test_friedman_matches_scipy_with_ties(seed):
    scores = np.random.default_rng(seed).integers(0, 4, (7, 3 + seed)).astype(float)
    found = friedman(scores)
    assert (found.statistic, found.p_value) == pytest.approx(stats.friedmanchisquare(*scores.T))


def test_two_methods_give_the_sign_test_and_equal_ones_no_evidence():
    assert friedman(np.array([[1, 0]] * 5 + [[0, 1.0]])).statistic == pytest.approx(
        (5 - 1) ** 2 / 6
    )
    assert friedman(np.ones((4, 3))).p_value == 1


@pytest.mark.parametrize(("methods", "q"), [(2, 1.960), (4, 2.569), (10, 3.164)])
def test_the_critical_difference_follows_the_tabulated_values(methods, q):
    scores = np.random.default_rng(0).random((14, methods)) + np.linspace(0, 1, methods)
    analysis = analyse(scores, list("abcdefghij")[:methods])
    expected = q * np.sqrt(methods * (methods + 1) / (6 * 14))
    assert analysis.critical_difference == pytest.approx(expected, rel=1e-3)
    assert len(analysis.pairs) == methods * (methods - 1) // 2
    assert all(pair.significant == (pair.difference > expected) for pair in analysis.pairs)


def test_a_missing_score_ranks_last():
    ranking = analyse(np.array([[0.9, 0.1], [np.nan, 0.2], [np.nan, 0.3]]), "ab").ranking
    assert [(rank.name, rank.mean_score) for rank in ranking] == [
        ("b", pytest.approx(0.2)),
        ("a", 0.9),
    ]


def test_a_lead_is_within_noise_unless_it_is_steady():
    best = np.linspace(0.5, 0.9, 10)
    folds = np.column_stack([best, best - 0.01, best - np.tile([0.2, -0.1], 5)])
    assert within_noise_of(0, folds, 0.05).tolist() == [True, False, True]
