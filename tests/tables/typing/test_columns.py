import numpy as np
import pytest

from service.core.errors import UnusableError


@pytest.fixture
def column(load):
    return lambda cells, **options: load([{"x": cell} for cell in cells], **options).column("x")


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["$1,200.50", "-$3", "($4.00)", "$(2)", "5"], [1200.5, -3, -4, -2, 5]),
        (["1.234,5 €", "2,25 €"], [1234.5, 2.25]),
        (["12.3%", "5 %", "0"], [0.123, 0.05, 0]),
        (["1'000", "1 000", "1,00,000.5"], [1000, 1000, 100000.5]),
        (["−1.5", "2.5-", "+1e3", "１２"], [-1.5, -2.5, 1000, 12]),
        (["1 year", "2 years"], [1, 2]),
        (["1", "n/a", "None", "#REF!", "?", "-", " "], [1, *[np.nan] * 6]),
        (["007", "7"], [7, 7]),
    ],
)
def test_numbers_as_people_write_them(column, cells, values):
    assert column(cells).type == "numeric"
    np.testing.assert_array_equal(column(cells).values, values)


@pytest.mark.parametrize(
    "cells",
    [
        ["1st", "2nd", "3rd"],
        ["1A", "2B", "3C"],
        ["1.2.10", "1.3.11", "2.0.12"],
        ["10-19", "20-29", "30-39"],
        ["2020_01", "2020_02", "2020_03"],
        ["10.0.0.1", "10.0.0.2", "10.0.0.3"],
        ["a", "b", "1"],
    ],
)
def test_codes_with_digits_are_categories(column, cells):
    assert (column(cells).type, len(column(cells).levels)) == ("nominal", 3)


@pytest.mark.parametrize(
    ("text", "moment"),
    [
        ("2024-01-31", "2024-01-31"),
        ("2024/1/31", "2024-01-31"),
        ("31/01/2024", "2024-01-31"),
        ("1/31/24", "2024-01-31"),
        ("01.02.2024", "2024-02-01"),
        ("31-Jan-24", "2024-01-31"),
        ("Wed, January 31st, 2024", "2024-01-31"),
        ("2024-01-31T23:30:00-01:00", "2024-02-01T00:30:00"),
        ("2024-01-31 10:00:00.000000+00:00", "2024-01-31T10:00:00"),
        ("1/31/2024 12:05 AM", "2024-01-31T00:05:00"),
        ("1/31/2024 1:05:07 pm", "2024-01-31T13:05:07"),
    ],
)
def test_dates_are_days_since_1970(column, text, moment):
    read = column([text, None])
    days = (np.datetime64(moment) - np.datetime64("1970-01-01")) / np.timedelta64(1, "D")
    assert (read.type, read.display(read.values[0])) == ("date", moment)
    assert read.values[0] == pytest.approx(days, abs=1e-9)


@pytest.mark.parametrize(
    ("cells", "message", "fix"),
    [
        (["1", "2", "many"], "Row 3, column `x`: `many`", {"missing_values": ["Many"]}),
        (["2", "4", "5more"], "nominal in `types`", {"types": {"x": "nominal"}}),
        (["5 kg", "6 kg", "500 g"], "`500 g`", {"ignore": ["x"]}),
        (["$5", "$6", "€7"], "`€7`", {"id": "x"}),
        (["5%", "6%", "7"], "Row 3", {"target": "x"}),
        (["1.5", "2,5"], "`1.5`.*decimal mark", {"types": {"x": "nominal"}}),
        (["1", "2", "inf"], "infinite", {"missing_values": ["inf"]}),
        (["01/02/2024", "03/04/2024"], "Row 1.*date_order=dmy", {"date_order": "mdy"}),
        (["13/02/2024", "02/13/2024"], "Row 2.*`02/13/2024`", {"ignore": ["x"]}),
        (["2023-02-27", "2023-02-28", "2023-02-29"], "Row 3.*not a date", {"ignore": ["x"]}),
    ],
)
def test_an_ambiguous_cell_is_refused_until_an_option_settles_it(column, cells, message, fix):
    with pytest.raises(UnusableError, match=message):
        column(cells)
    assert len(column(cells, **fix).values) == len(cells)


@pytest.mark.parametrize(
    ("cells", "levels", "codes"),
    [
        (["red", "Blue ", "RED", "red.", "red", "ｒｅｄ"], ("Blue", "red"), [1, 0, 1, 1, 1, 1]),
        (["e\u0301", "é", "é", "z"], ("z", "é"), [1, 1, 1, 0]),
        (["Y", "no", "TRUE", "Y", "0", "no"], ("no", "Y"), [1, 0, 1, 1, 0, 0]),
        (["F", "N", "F"], ("F", "N"), [0, 1, 0]),
        (["yes", "yes"], ("no", "yes"), [1, 1]),
        (["NA", "DE", "FR", ""], ("DE", "FR", "NA"), [2, 0, 1, np.nan]),
        (["NA", "Germany", "FR"], ("FR", "Germany"), [np.nan, 1, 0]),
        (["NA", "no", "no"], ("no", "yes"), [np.nan, 0, 0]),
        (["+", "-"], ("+", "-"), [0, 1]),
        (["none", "some", "-"], ("none", "some"), [0, 1, np.nan]),
    ],
)
def test_categories(column, cells, levels, codes):
    for repeats in (1, 700):
        assert column(cells * repeats).levels == levels == column(cells[::-1]).levels
        np.testing.assert_array_equal(column(cells * repeats).values, codes * repeats)


def test_a_numeric_code_for_missing(load):
    assert load("a,b\n1,-999.0\n2,5\n", missing_values=["-999"]).report()[1].missing == 1


def test_declared_types(column):
    assert column([10, 2, 7.5], types={"x": "ordinal"}).values.tolist() == [2, 0, 1]
    assert column(["HIGH", "low"], levels={"x": ["low", "mid", "high"]}).values.tolist() == [2, 0]
    assert column([1, 1], types={"x": "asymmetric"}).values.tolist() == [1, 1]
    assert column(["007", "7", "7.0"], types={"x": "nominal"}).levels == ("7", "007")
    given = {"types": {"x": "asymmetric"}, "levels": {"x": ["well", "ill"]}}
    assert column(["ill", "well"], **given).values.tolist() == [1, 0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"types": {"x": "numeric"}}, "Row 1.*not a number"),
        ({"types": {"x": "date"}}, "Row 1.*not a date"),
        ({"types": {"x": "ordinal"}}, "needs `levels`"),
        ({"types": {"x": "binary"}}, "has two values"),
        ({"types": {"x": "asymmetric"}}, "yes/no"),
        ({"levels": {"x": ["a", "b"]}}, "Row 3.*not among its `levels`"),
        ({"levels": {"x": ["a", "A"]}}, "repeat"),
    ],
)
def test_a_declared_type_must_fit(column, options, message):
    with pytest.raises(UnusableError, match=message):
        column(["a", "b", "c"], **options)


def test_a_column_of_months_holds_dates_and_one_of_seasons_does_not(load, shown):
    table = load("a,b,c\n2023-12,Dec 2023,2010-11\n2024/01,january-2024,2011-12\n,,2012-13\n")
    assert [column.type for column in table.columns] == ["date", "date", "nominal"]
    assert shown(table)["a"] == shown(table)["b"] == ["2023-12-01", "2024-01-01", None]
