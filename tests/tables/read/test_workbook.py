import io
import struct
from zipfile import ZipFile

import pytest
import xlsxwriter
import xlwt

from service.core.errors import UnsupportedError, UnusableError


def workbook(fill):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        fill(book, book.add_worksheet())
    return file.getvalue()


def zipped(members):
    file = io.BytesIO()
    with ZipFile(file, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def edited(content, old, new):
    with ZipFile(io.BytesIO(content)) as archive:
        return zipped({name: archive.read(name).replace(old, new) for name in archive.namelist()})


def ods(rows):
    cell = '<table:table-cell office:value-type="float" office:value="{}"/>'.format
    body = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in rows)
    return zipped(
        {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "META-INF/manifest.xml": "<manifest:manifest/>",
            "content.xml": f'<office:body><table:table table:name="t">{body}</table:table>'
            "</office:body>",
        }
    )


def test_merged_cells_each_have_the_value(load, shown):
    def fill(_, sheet):
        sheet.merge_range("B2:D2", "A title across the table")
        sheet.write_row("B3", ["team", "x", "y"])
        sheet.merge_range("B4:B5", "red")
        sheet.write("B6", "blue")
        sheet.write_column("C4", [1, 2])
        sheet.write_column("D4", [4, 5])
        sheet.merge_range("C6:D6", "7")

    cells = {"team": ["red", "red", "blue"], "x": [1, 2, 7], "y": [4, 5, 7]}
    assert shown(load(workbook(fill))) == cells


def test_a_duration_is_its_seconds_and_any_error_is_a_gap(load, shown):
    def fill(book, sheet):
        sheet.write_row("A1", ["time", "x"])
        sheet.write_column("A2", [0.5, 1.5], book.add_format({"num_format": "[h]:mm"}))
        sheet.write("B2", 3)
        sheet.write_formula("B3", "=B2", None, "#N/A")

    content = edited(workbook(fill), b"#N/A", b"#SPILL!")
    assert shown(load(content)) == {"time": [43_200, 129_600], "x": [3, None]}


def test_formulas_without_saved_values_are_named(load, left_out, xlsx):
    content = xlsx(data=[["x", "twice"], [1, "=2*A2"], [2, "=2*A3"]])
    content = edited(content, b"</f><v>0</v>", b"</f><v />")
    assert "`twice` (it is empty, and the workbook has formulas" in left_out(content)
    assert not left_out(content, ignore=["twice"])
    assert not left_out(edited(content, b"><f>", b' t="str"><f>'))
    for option in ({"columns": ["twice"]}, {"target": "twice"}, {"id": "twice"}):
        with pytest.raises(UnusableError, match=r"`twice`.*without saved values"):
            load(content, **option)


def test_ods(load):
    content = ods([[1.5, 2], [3, 4.25]])
    table = load(content)
    assert (table.values.tolist(), table.raw.reading.format) == ([[1.5, 2], [3, 4.25]], "ods")
    with pytest.raises(UnsupportedError, match="merged"):
        load(edited(content, b'value="2"', b'value="2" table:number-rows-spanned="2"'))


def test_xls(load, shown):
    book, file = xlwt.Workbook(), io.BytesIO()
    sheet = book.add_sheet("flats")
    sheet.write(0, 0, "city")
    sheet.write_merge(1, 2, 0, 0, "Köln")
    for row, cell in enumerate(["area", 48, 60.5]):
        sheet.write(row, 1, cell)
    book.save(file)
    assert shown(load(file.getvalue())) == {"city": ["Köln", "Köln"], "area": [48, 60.5]}


def test_xlsb(load):
    """No library writes xlsb, so this builds the few records of the smallest such file."""

    def record(kind, body=b""):
        start = bytes([kind] if kind < 128 else [kind % 128 + 128, kind // 128])
        return start + bytes([len(body)]) + body

    def text(value):
        return struct.pack("<I", len(value)) + value.encode("utf-16-le")

    rows, cells = [[1.5, 2], [3, 4.25]], b""
    for at, row in enumerate(rows):
        cells += record(0, struct.pack("<I13x", at))
        cells += b"".join(record(5, struct.pack("<I4xd", *cell)) for cell in enumerate(row))
    tab, extent = bytes(8) + text("rId1") + text("t"), struct.pack("<4I", 0, 1, 0, 1)
    members = {
        "_rels/.rels": '<Relationships><Relationship Id="rId1" Target="xl/workbook.bin" Type="'
        'http://schemas.openxmlformats.org/officeDocument/2006/relationships/officeDocument"/>'
        "</Relationships>",
        "xl/workbook.bin": record(156, tab) + record(144) + record(132),
        "xl/_rels/workbook.bin.rels": '<Relationships><Relationship Id="rId1" '
        'Target="worksheets/sheet1.bin" Type="http://schemas.openxmlformats.org/'
        'officeDocument/2006/relationships/worksheet"/></Relationships>',
        "xl/worksheets/sheet1.bin": b"".join(
            [record(148, extent), record(145), cells, record(146), record(130)]
        ),
    }
    table = load(zipped(members))
    assert (table.values.tolist(), table.raw.reading.format) == (rows, "xlsb")


def test_a_zip_of_one_table(load, xlsx):
    beside = {"README.txt": "Hello", "__MACOSX/._t.csv": "\0", "Metadata_t.csv": "a\n1\n"}
    for content in ("x,y\n1,2\n", xlsx(data=[["x", "y"], [1, 2]]), '[{"x": 1, "y": 2}]'):
        assert load(zipped({"folder/t": content, **beside})).values.tolist() == [[1, 2]]
    with pytest.raises(UnsupportedError, match=r"`a\.csv`, `b\.csv`"):
        load(zipped({"a.csv": "1", "b.csv": "2"}))
    with pytest.raises(UnsupportedError, match="holds another"):
        load(zipped({"a.zip": zipped({"b.csv": "2"})}))
