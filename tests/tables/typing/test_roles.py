import numpy as np
import pytest

from service.core.errors import UnusableError
from service.tables.typing.roles import merge_classes


def export(rows=30):
    return [
        {
            "rownames": row + 1,
            "Sample Number": row % 9,
            "customerID": f"C{row // 2}",
            "name": f"Person {row}x",
            "city": f"Town{min(row, 20)}",
            "region": "North",
            "Comments": ["Lost", "Broken", "Late", None][row % 4],
            "empty": None,
            "pipe_id": row / 4,
            "paid": row % 3,
            "constant": 1,
            "kind": "ab"[row % 2],
        }
        for row in range(rows)
    ]


def features(table):
    return [column.name for column in table.features]


def test_roles_are_detected_with_reasons(load):
    table = load(export())
    assert features(table) == ["pipe_id", "paid", "constant", "kind"]
    assert table.ids() == list(range(1, 31))
    assert [column.role for column in table.report()[:8]] == ["id", *["ignored"] * 7]
    assert all(column.reason for column in table.columns if column.role == "ignored")
    assert table.is_mixed


def test_text_stays_a_feature_in_a_small_table(load):
    assert {"name", "city", "region"} <= set(features(load(export(19))))


def test_options_overrule_detection(load):
    table = load(export(), id="name", ignore=["PAID"], target="kind", types={"city": "nominal"})
    assert features(table) == ["city", "pipe_id", "constant"]
    assert (table.ids()[0], table.target.names) == ("Person 0x", ["a", "b"])
    assert features(load(export(), columns=["rownames", "paid"])) == ["rownames", "paid"]


@pytest.mark.usefixtures("either_size")
@pytest.mark.parametrize("header", ["id", "", "Unnamed: 0", "patient_id"])
def test_ids_come_back_as_typed(load, header):
    assert load(f"{header},x\n007,1\n7,2\n1.0,3\n").ids() == ["007", "7", "1.0"]


def test_a_bare_matrix_loses_no_column(load):
    assert features(load([[row, 5, row % 2] for row in range(50)])) == ["0", "1", "2"]


def test_a_file_without_a_header_may_start_with_a_row_counter(load):
    assert features(load("".join(f"{row + 1},{row % 7}\n" for row in range(30)))) == ["1"]
    assert features(load("".join(f"{2 * row},{row % 7}\n" for row in range(30)))) == ["0", "1"]


@pytest.mark.parametrize(
    ("name", "cells", "is_code"),
    [
        ("zip", [95838, 501, 10001], True),
        ("billingPostalCode", ["02134", "95838-1234", "10001"], True),
        ("Home Phone", [5551234567, 5559876543, None], True),
        ("phone", [0, 1, 1], False),
        ("phone", [1200, 1500, 900], False),
        ("zip", [1200.5, 1500.25, 1900.0], False),
        ("zip_population", [95838, 50100, 10001], False),
        ("hotel", [5551234567, 5559876543, 5551112222], False),
    ],
)
def test_a_postcode_or_phone_number_is_no_quantity(load, left_out, name, cells, is_code):
    data = [{name: cell, "x": 1} for cell in cells]
    assert (name not in features(load(data)), name in left_out(data)) == (is_code, is_code)
    assert load(data, columns=[name]).column(name).type == ("nominal" if is_code else "numeric")
    assert not left_out(data, ignore=[name])


def test_numbers_that_are_left_out_as_text_are_announced(left_out):
    data = [{"mass": f"{row + 1} {'kg' if row % 2 else 'lb'}", "x": row} for row in range(30)]
    assert "`mass` (cells such as `1 lb`" in left_out(data)
    assert not left_out(export())
    assert not left_out([{"ticket": f"{row}-AB", "x": row} for row in range(30)])


@pytest.mark.parametrize("empty", [np.tril_indices(3, -1), np.triu_indices(3)])
def test_one_triangle_of_a_distance_matrix_is_mirrored(load, empty):
    full = np.array([[0, 1, 2], [1, 0, 3], [2, 3, 0]])
    half = full.astype(object)
    half[empty] = None
    named = [[name, *row] for name, row in zip("abc", half.tolist(), strict=True)]
    assert load(named, matrix=True).values[:, 1:].tolist() == full.tolist()


@pytest.mark.usefixtures("either_size")
def test_classes_with_spare_zeros_are_text_as_typed(load):
    text = "x,part\n1,1.10\n2,1.1\n3,10\n4,2.0\n5,2\n"
    target = load(text, target="part").target
    assert (target.names, target.codes.tolist()) == (["1.1", "1.10", "2", "10"], [1, 0, 3, 2, 2])
    assert merge_classes(target, [1.1, 2])[0].tolist() == [2, 0, 3, 1, 1]
    assert load(text, types={"part": "ordinal"}).column("part").levels == (1.1, 2, 10)
    assert merge_classes(load("x,c\n1,1.50\n", target="c").target, [1.5])[1] == [1.5]


def test_a_distance_matrix_loses_only_its_row_names(load):
    assert features(load("id,b_id\n0,1\n1,0\n", matrix=True)) == ["id", "b_id"]
    assert features(load(",a,b\n1,0,1\n2,1,0\n", matrix=True)) == ["a", "b"]
    assert load([["a", 0, 1], ["b", 1, 0]], matrix=True).ids() == ["a", "b"]


def test_classes_are_sorted_and_numbers_stay_numbers(load):
    target = load("x,class\n1,10\n2,2\n3,\n4,2.0\n", target="class").target
    assert (target.names, target.codes.tolist()) == ([2, 10], [1, 0, -1, 0])
    assert load([1, 2], target=["b", "a"]).target.codes.tolist() == [1, 0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "knd"}, "`knd`, which `target` names. Did you mean `kind`"),
        ({"weights": {"zzz": 1}}, "`weights`"),
        ({"target": [1, 2]}, "2 values, but the table has 30 rows"),
        ({"target": "kind", "id": "kind"}, "both"),
    ],
)
def test_options_must_name_real_columns(load, options, message):
    with pytest.raises(UnusableError, match=message):
        load(export(), **options)


def test_take_keeps_rows_together(load, shown):
    part = load(export(), target="kind").take(np.array([5, 2]))
    assert (part.ids(), part.target.codes.tolist()) == ([6, 3], [1, 0])
    assert (shown(part)["pipe_id"], len(part.raw)) == ([1.25, 0.5], 2)


@pytest.mark.parametrize("name", ["S.No", "Sr. No.", "S/N", "X", "level_0", "Unnamed: 0.1"])
def test_row_numbers_go_by_many_names(load, name):
    assert features(load([{name: row + 1, "a": row % 7} for row in range(30)])) == ["a"]


def test_row_numbers_may_have_holes_or_come_second(load):
    assert features(load([{"index": 3 * row + 2, "a": row % 7} for row in range(30)])) == ["a"]
    assert features(load([{"a": row % 7, "index": row} for row in range(30)])) == ["a"]
    assert features(load([{"index": row % 7, "a": row} for row in range(30)])) == ["index", "a"]
    assert features(load([{"X": row, "Y": row % 7} for row in range(30)])) == ["X", "Y"]


def test_ids_and_notes_describe_no_group_whatever_left_them_out(load):
    table = load(export(), id="name", ignore=["rownames", "Comments", "paid"])
    assert [c.name for c in table.columns if c.role == "ignored" and c.describes] == ["paid"]


@pytest.mark.parametrize("option", ["ignore", "columns"])
def test_names_joined_by_commas_are_told_how_to_part(load, option):
    with pytest.raises(UnusableError, match=f"{option}=a&{option}=b"):
        load("x,y,z\n1,2,3\n4,5,6\n", **{option: ["x,y"]})
