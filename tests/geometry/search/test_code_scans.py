"""The scans of codes against plain integer arithmetic on the same codes."""

import numpy as np
import pytest

from service.core.context import Context
from service.core.strategy import FEWEST_QUERIES_IN_PANELS, SORTED_KEYS_UP_TO
from service.geometry.quantized.keys import EMPTY, ROW_BITS
from service.geometry.rows import Rows
from service.geometry.search.code_scans import nearest_keys, paired_keys
from service.geometry.search.codes import Codes
from tests.support import Threads

ROWS = 403
lengths = pytest.mark.parametrize("k", [1, 6, SORTED_KEYS_UP_TO + 1])


def codes_and_keys(columns):
    codes = Codes.of(Rows(np.random.default_rng(0).normal(size=(ROWS, columns))), Context())
    halves, whole = codes.words[:, 0].astype(int), codes.words.view(np.int16)[:, 2:].astype(int)
    return codes, (halves[:, None] + halves - whole @ whole.T) << ROW_BITS | np.arange(ROWS)


@lengths
@pytest.mark.parametrize("columns", [5, 32, 71])
@pytest.mark.parametrize("queries", [1, FEWEST_QUERIES_IN_PANELS, 35])
def test_queries_get_their_lowest_keys(k, columns, queries):
    codes, keys = codes_and_keys(columns)
    asking, among = np.arange(queries) * 3, np.append(np.arange(130), np.arange(131, ROWS, 2))
    found = nearest_keys(codes, asking, codes, among, k, Context())
    np.testing.assert_array_equal(found, np.sort(keys[asking][:, among])[:, :k])


@lengths
def test_a_pair_goes_into_the_lists_of_both_its_rows(k):
    (codes, keys), rng = codes_and_keys(40), np.random.default_rng(1)
    homes, by_rank = rng.integers(0, 5, ROWS), rng.permutation(ROWS)
    cells, measured = [], np.zeros((ROWS, ROWS), bool)
    # The last cell has no members, and the first lists nothing else.
    for cell in range(6):
        run = by_rank[(homes[by_rank] == cell) | (rng.random(ROWS) < cell / 9)]
        cells.append((run, np.flatnonzero(homes[run] == cell)))
        for place in cells[-1][1]:
            measured[run[place], run[place + 1 :]] = True
    expected = np.sort(np.where(measured | measured.T, keys, EMPTY))[:, :k]
    np.testing.assert_array_equal(paired_keys(codes, cells, k, Context(host=Threads(3))), expected)
