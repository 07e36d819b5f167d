import csv
import io

import numpy as np
import pytest

from service.tables.write import csv_of, csv_of_matrix


def rows_of(content):
    return list(csv.reader(io.StringIO(content.decode(), newline="")))


@pytest.mark.usefixtures("either_size")
def test_cells_come_back_as_typed(load):
    text = 'id,x,,cluster\n007,1.50,"a,b",NA\n7,-1e3, b ,\n'
    answer = csv_of({"cluster": np.array([0, -1])}, load(text).raw)
    assert answer == b'id,x,,cluster,cluster_2\n007,1.50,"a,b",NA,0\n7,-1e3, b ,,-1\n'


def test_json_cells_come_back_as_typed(load):
    raw = load([[1, True], [2.5, None]]).raw
    assert csv_of({"p": ["a", 3]}, raw) == b"0,1,p\n1,true,a\n2.5,,3\n"


@pytest.mark.parametrize(
    "text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =x", "\t1", "\r=1", "-1\n=2"]
)
def test_formulas_stay_text(text):
    assert rows_of(csv_of({text: [text]})) == [[f"'{text}"], [f"'{text}"]]


@pytest.mark.parametrize("text", ["-1.5", "+3", "-1e-5", "-1,200.50", "-5%", "-$3", "-", "a=b"])
def test_signed_numbers_are_no_formulas(text):
    assert rows_of(csv_of({"x": [text]}))[1] == [text]


def test_a_matrix_keeps_every_digit():
    matrix = np.random.default_rng(0).normal(size=(3, 3)) * [1, 1e-200, 1e200]
    assert np.loadtxt(io.BytesIO(csv_of_matrix(matrix)), delimiter=",").tolist() == matrix.tolist()
    assert csv_of_matrix(np.array([[1], [2]])) == b"1\n2\n"
