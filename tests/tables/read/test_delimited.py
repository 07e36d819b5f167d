import pytest

from service.core.errors import UnreadableError, UnsupportedError, UnusableError
from service.core.messages import Upload

pytestmark = pytest.mark.usefixtures("either_size")

CLEAN = "city,area,rooms\nKöln,1200.5,3\nSão Paulo,48.25,\nKöln,-7,12\n"
CELLS = {"city": ["Köln", "São Paulo", "Köln"], "area": [1200.5, 48.25, -7], "rooms": [3, None, 12]}
SEMICOLONS = CLEAN.replace(",", ";")
ANSWERS = "".join(f"R{row},{'Yes,No,Yes' if row % 3 else 'No,Yes,No'}\n" for row in range(30))
SURVEY = "who,Q1,Q2,Q3\nWho?,Tidy?,Fair?,Again?\n" + ANSWERS

VARIANTS = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "semicolons": SEMICOLONS,
    "decimal commas": SEMICOLONS.replace(".", ","),
    "thousands points": SEMICOLONS.replace(".", ",").replace("1200", "1.200"),
    "thousands spaces": SEMICOLONS.replace(".", ",").replace("1200", "1\u202f200"),
    "thousands commas": CLEAN.replace("1200.5", '"1,200.5"'),
    "sep line": "sep=;\n" + SEMICOLONS,
    "title": "Flats, 2024\n\n" + CLEAN,
    "padded title": "Flats,,\n,,\n" + CLEAN,
    "export details": "Author,Ann\nSaved,2024-01-02\n\n" + CLEAN,
    "comments": "# one\n# two\n" + CLEAN,
    "comments with commas": "# Flats, rooms, and so on\n% by size\n" + CLEAN,
    "comments between rows": CLEAN.replace("3\n", "3\n## more\n") + "# end\n",
    "group names": "Where,What,\n\n" + CLEAN,
    "blank rows": "\n" + CLEAN.replace("3\n", "3\n\n  \n") + ",,\n\n",
    "padding": CLEAN.replace(",", " , "),
    "padded quotes": CLEAN.replace(",", ", ").replace("48.25", '"48.25"'),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": CLEAN.replace("\n", ",\n").replace("rooms,", "rooms"),
    "trailing separator in the header": CLEAN.replace("rooms", "rooms,"),
    "left margin": "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "error value": CLEAN.replace("48.25,", "48.25,#DIV/0!"),
    "case and spacing": CLEAN.replace("Köln,-7", " kÖLN ,-7"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows": CLEAN.encode("cp1252"),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_reads_as_the_clean_file(load, shown, variant):
    table = load(VARIANTS[variant])
    assert shown(table) == CELLS
    reading = table.raw.reading
    again = load(VARIANTS[variant], **reading.model_dump(exclude={"format"}))
    assert (shown(again), again.raw.reading) == (CELLS, reading)


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ("1,2\n3,4\n", ["0", "1"], 2),
        ("1.5,a\n2.5,b\n3,a\n", ["0", "1"], 3),
        ("NA,2\n3,4\n5,6\n", ["0", "1"], 3),
        ("5,,\n3,4,1\n5,6,1\n", ["0", "1", "2"], 3),
        (",2.5,1\n3,4,1\n5,6,1\n", ["0", "1", "2"], 3),
        ("red,,\nblue,4,1\nred,6,1\n", ["0", "1", "2"], 3),
        ("1,5;2,5\n3,5;4,25\n", ["0", "1"], 2),
        ("1.0e+00 2.0e+00\n3.0e+00  4.0e+00\n", ["0", "1"], 2),
        ("red,big\nblue,big\nred,small\n", ["0", "1"], 3),
        ("colour,size\nred,big\nred,small\n", ["colour", "size"], 2),
        ("info,infant\n1,2\n3,4\n", ["info", "infant"], 2),
        ("0,1,2\n1,0,1.5\n2,1.5,0\n3,1,1\n", ["0", "1", "2"], 4),
        ("0,1,2\n.1,.2,.3\n.4,.5,.6\n.7,.8,.9\n", ["0", "1", "2"], 3),
        (",0,1\n0,5,6\n1,7,8\n", ["0", "0_2", "1"], 2),
        ("land,2019,2020\nA,1,2\nB,3,4\nC,5,6\n", ["land", "2019", "2020"], 3),
        ("land,2019,2020\nA,1,2\nB,3,4\n", ["land", "2019", "2020"], 2),
        ("2019 sales,2020 sales\n1,2\n3,4\n", ["2019 sales", "2020 sales"], 2),
        ("2024-01-01,2024-02-01\n1,2\n3,4\n", ["2024-01-01", "2024-02-01"], 2),
        ("a,a,\n1,2,3\n", ["a", "a_2", "2"], 1),
        ("a,b\n\n1,2\n3,4\n", ["a", "b"], 2),
        ("a,b\nx,0\n\nz,1\nw,2\nv,3\n", ["a", "b"], 4),
        ("x\n1\n2\n", ["x"], 2),
        ("weight\n12 kg\n13 kg\n", ["weight"], 2),
        ('"a" "b"\n"1" 0.5 2\n"2" 1.5 3\n', ["0", "a", "b"], 2),
        ('"two\nlines",b\n"x,\ny",2\nz,3\n', ["two\nlines", "b"], 2),
        ('size,n\n5" nail,1\n6" nail,2\n', ["size", "n"], 2),
        ("a, cm;b, cm\n1,5;2,5\n3,5;4,5\n", ["a, cm", "b, cm"], 2),
        ("1,a;b,2.5\n2,a;c,3.5\n", ["0", "1", "2"], 2),
        ("\n" * 100 + "a,b\n1,2\n", ["a", "b"], 1),
        ("Answers,\ncolour,size\nred,big\nred,small\n", ["colour", "size"], 2),
        ("x\n1\n\n3\n\n", ["x"], 3),
        ("0,1,target\n5,6,1\n7,8,0\n", ["0", "1", "target"], 2),
        ("gene,0,2,8\na,.1,.2,.3\nb,.4,.5,.6\nc,.7,.8,.9\n", ["gene", "0", "2", "8"], 3),
        ("5.1,3.5", ["0", "1"], 1),
        ("#,name\n1,a\n2,b\n", ["#", "name"], 2),
        ("# of rooms,price\n1,20\n2,30\n", ["# of rooms", "price"], 2),
        ("% change,price,\n1,20\n2,30\n", ["% change", "price"], 2),
        ("#ff0000,1\n#00ff00,2\n#0000ff,3\n", ["0", "1"], 3),
        ("rank,x\n# 1,5\n# 2,6\n", ["rank", "x"], 2),
        ("# made by hand\n#v2\n1 2 3 4\n## part two of\n5 6 7 8\n", ["0", "1", "2", "3"], 2),
        ("1.5\t2\t3\n4\t\t5.5\t6\n7\t8\t9\n", ["0", "1", "2"], 3),
        ('18.0   8  3504.\t"ford, torino"\n9.5    4  ?    \t"vw"\n2  3  4\t"a b"\n', [*"0123"], 3),
        ("a\tb\tc\n1\t\t3\n4\t5\t6\n", ["a", "b", "c"], 2),
        ("at\tn\n1.5 2.5\t1\n3.5 4.5\t2\n", ["at", "n"], 2),
        ("1 234\t5 678\n2 345\t6 789\n", ["0", "1"], 2),
        (
            '"Source","Bank",\n\n"Updated","2024-05-01",\n\n"Land","Code","1990","1991","1992",\n'
            '"Aa","A","1.5","","2",\n"Bb","B","3","4","5",\n',
            ["Land", "Code", "1990", "1991", "1992"],
            2,
        ),
    ],
)
def test_the_header_is_found_and_no_row_is_lost(load, text, names, rows):
    table = load(text)
    assert (table.raw.names, len(table)) == (names, rows)


@pytest.mark.parametrize(
    ("text", "message", "fix", "rows"),
    [
        ("a,b\n1,2\n3\n5,6\n", "Line 3.*`3`.*fill_short_rows", {"fill_short_rows": True}, 3),
        ("a,b\n1,2\n3,4\nSource: us\n", "Line 4.*`footer`", {"footer": 1}, 2),
        ("k,b\nx,2\ny,4\nTotal,6\n", "Row 3.*`Total`.*footer=1", {"footer": 1}, 2),
        ("k,b\nx,2\ny,4\nTotal,6\n", "footer=0", {"footer": 0}, 3),
        ("k,b\nx,2\ny,4\nAverage,3\n", "Row 3.*averages", {"footer": 1}, 2),
        ("k,b\nx,2\ny,4\nz,1\n,7\n", "Row 4 holds the sums", {"footer": 1}, 3),
        ("k,b\nx,2\ny,4\n,\nSource: us,\n", "Row 3.*a note", {"footer": 1}, 2),
        ("a;b\n" + "1;2\n" * 99 + "3;1.234\n", "Line 101, column `b`", {"decimal": ","}, 100),
        ("a,b\n" + "1,2\n" * 9 + "9,18\n", "Row 10 holds the sums", {"footer": 0}, 10),
        ("1,oops,3\n4,5,6\n7,8,9\n", "`oops` in cell 2.*header=", {"header": True}, 2),
        ("a,b\n-,-\n1,2\n", "Row 1 holds only dashes", {"missing_values": ["-"]}, 2),
        ("a,b\ncm,kg\n1,2\n3,4\n5,6\n", "`cm`.*header_rows=2", {"header_rows": 2}, 3),
        (SURVEY, "Row 1 .*`Tidy\\?`.*header_rows=2", {"header_rows": 2}, 30),
        ("id,Own?,\n,Car,Bike\n" + "7,Car,\n8,,Bike\n" * 6, "`Car`", {"header_rows": 2}, 12),
        (SURVEY, "header_rows=1 to keep", {"header_rows": 1}, 31),
        ("1\t2\n" * 70 + "3\t\t4\n", "Line 71.*delimiter=space", {"delimiter": "space"}, 71),
        ("a,b1,23,4", "curl -d", {"header": False}, 1),
        ("x\n1,5\n2,5\n", "decimal commas", {"delimiter": "tab"}, 2),
        ("a;b\n1.200;3\n950;4\n", "Line 2, column `a`: `1.200`.*decimal=", {"decimal": ","}, 2),
        ("a;b\n1.200;3\n950;4\n", "column `a`", {"ignore": ["A"]}, 2),
        ("a\tb\n1,200\t3\n950\t4\n", "Row 1, column `a`: `1,200`.*decimal=", {"decimal": "."}, 2),
    ],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(load, text, message, fix, rows):
    with pytest.raises(UnusableError, match=message):
        load(text)
    assert len(load(text, **fix)) == rows


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n" + "1,2\n" * 100 + "3,4,5\n", "Line 102.*`5` has no column"),
        ("a,b\n" + "1,2\n" * 100 + "3\n", "Line 102.*ends at `3`"),
        ("a,b\n" + '"x,y",2\n' * 100 + '"x,y"\n', "Line 102"),
        ("a,b\n" + "1,2\n" * 100 + "3,oops\n", "Row 101, column `b`: `oops`"),
        ("a,b\n" + "1,2\n" * 100 + '3,"4\n5,6\n', "Line 102 opens a quote"),
        ("x,y\n1,2\n3,4\n\noops,5\n6,7\n8,9\n", "Row 3, column `x`: `oops`"),
        ("a,b\n", "no rows"),
        (" \n\n", "no table"),
    ],
)
def test_a_fault_is_found_anywhere_in_the_file(load, text, message):
    with pytest.raises(UnusableError, match=message):
        load(text)


def test_an_unused_column_hides_no_doubt_in_another(load):
    with pytest.raises(UnusableError, match="Line 3, column `b`"):
        load("a;b\n1.200;3\n950;4.000\n", target="a")


def test_gaps_and_blank_rows_far_down(load):
    table = load("a,b\n" + "1,2\n" * 100 + "NA,3\n,\n4,\n")
    assert (len(table), [column.missing for column in table.report()]) == (102, [1, 1])


def test_numbers_joined_by_curl_are_not_one_row(load):
    with pytest.raises(UnusableError, match="curl -d"):
        load(Upload(b"1,23,45,6", "application/x-www-form-urlencoded"))


def test_a_survey_export_has_three_header_rows(load):
    marks = ",".join(f'"{{""ImportId"":""QID{at}""}}"' for at in range(4))
    text = SURVEY.replace("Again?\n", f"Again?\n{marks}\n")
    table = load(text)
    assert (table.raw.names, table.ids()[0], len(table)) == (["who", "Q1", "Q2", "Q3"], "R0", 30)
    assert len(load(text, **table.raw.reading.model_dump(exclude={"format"}))) == 30


def test_status_flags_are_no_units(load, shown):
    table = load("unit,geo\\TIME_PERIOD\t2019 \t2020 \nPC,AT\t125 b\t: c\nPC,BE\t: \t7.5 ep\n")
    assert (shown(table)["2019"], shown(table)["2020"]) == ([125, None], [None, 7.5])


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1250", "Łódź Kraków Gdańsk Wrocław"),
        ("cp1251", "Москва Казань Самара"),
        ("gbk", "北京 上海 广州"),
        ("cp1252", "Logroño Málaga Córdoba"),
        ("cp1252", "Besançon Nîmes Genève"),
        ("cp1252", "Tromsø Bodø £5"),
    ],
)
def test_a_code_page_is_detected(load, encoding, names):
    text = "city,n\n" + "".join(f"{name},{at}\n" for at, name in enumerate(names.split()))
    assert load(text.encode(encoding)).raw.values(0) == names.split()


def test_other_encodings_come_by_option_or_charset(load):
    content = "город,n\nМосква,1\n".encode("cp1251")
    assert load(content, encoding="cp1251").raw.names[0] == "город"
    assert load(Upload(content, "text/csv; charset=windows-1251")).raw.names[0] == "город"
    with pytest.raises(UnreadableError, match="not valid utf-8"):
        load(content, encoding="utf-8")
    for name in ("klingon", "zlib", "punycode", "a\0"):
        with pytest.raises(UnusableError, match="Unknown `encoding`"):
            load(content, encoding=name)


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        (b"%PDF-1.7", "PDF"),
        (b"\x1f\x8b\x08", "compressed"),
        (b"$FL2@(#) IBM", "SPSS"),
        (b"<html>\n<table>", "HTML"),
        (b"\xd0\xcf\x11\xe0" + bytes(600), "Office document"),
        (b"ab" + b"\x01\x02z" * 200, "known format"),
    ],
)
def test_other_kinds_of_file_are_named(load, content, kind):
    with pytest.raises(UnsupportedError, match=kind):
        load(content)


@pytest.mark.usefixtures("either_size")
def test_a_decimal_mark_may_be_proved_far_down(load):
    table = load("Version;1.5\n\na;b;c\n" + "1;2;3\n" * 99 + "1.234;2,5;3\n")
    assert table.values[-1].tolist() == [1234, 2.5, 3]


@pytest.mark.parametrize("last", ["Average,9", ",5", "Sourcing,"])
def test_a_last_row_that_only_resembles_a_footer_is_data(load, last):
    assert len(load(f"k,b\nx,2\ny,4\nz,1\n{last}\n")) == 4


def test_the_accounting_format_writes_zero_as_a_dash(load):
    table = load("a;b\n $   12.50 ;3.50 €\n $ -   ; -   € \n $ (2.00);-\n")
    assert table.values[:, 0].tolist() == [12.5, 0, -2]
    assert table.values[:2, 1].tolist() == [3.5, 0]
