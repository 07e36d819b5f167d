import pytest

from service.core.errors import UnreadableError

HEAD = """% A comment
@RELATION flats

@attribute id integer
@ATTRIBUTE\t'floor area'\tREAL
@attribute built date "yyyy-MM-dd"
@attribute street string
@attribute zone{1, 2, 3}
@data
"""


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_cells_are_as_typed_and_declared_categories_stay_categories(load, shown, line_end):
    rows = "007,48.5,2020-01-31,'Straße, 5',1\n% more\n7, ?, 2021-02-01, Weg, 3\n"
    table = load((HEAD + rows).replace("\n", line_end))
    assert (table.ids(), table.column("zone").type) == (["007", "7"], "binary")
    assert list(shown(table).values())[1:] == [
        [48.5, None],
        ["2020-01-31", "2021-02-01"],
        ["Straße, 5", "Weg"],
        [1, 3],
    ]


def test_sparse_rows(load):
    text = "@relation r\n@attribute a numeric\n@attribute b numeric\n@data\n{1 5}\n{0 2}\n"
    assert load(text).values.tolist() == [[0, 5], [2, 0]]


@pytest.mark.parametrize(("row", "cause"), [("1,5%\n", "1,5%"), ("1,2,?,a,9\n", "value 9")])
def test_a_faulty_row_is_named(load, row, cause):
    with pytest.raises(UnreadableError, match=f"ARFF.*{cause}"):
        load(HEAD + row)
