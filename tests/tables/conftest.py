import io

import pytest
import xlsxwriter

from schemas.limits import Limits
from schemas.options import TableOptions
from service.core.context import Context
from service.core.messages import Upload
from service.tables.read import delimited
from service.tables.read.files import read_file, read_json
from service.tables.typing.roles import build_table


@pytest.fixture(scope="session")
def load():
    """A table from text, from a file's bytes or from a JSON value."""

    def load(source, limits=None, matrix=False, context=None, **given):
        options, limits = TableOptions(**given), limits or Limits()
        if isinstance(source, str | bytes):
            source = Upload(source.encode() if isinstance(source, str) else source)
        if isinstance(source, Upload):
            raw = read_file(source, options, limits)
        else:
            raw = read_json(source, limits)
        return build_table(raw, options, context or Context(limits=limits), matrix=matrix)

    return load


@pytest.fixture(scope="session")
def left_out(load):
    """The text of a table's `unused_column` warning, if it has one."""

    def left_out(source, **given):
        load(source, context=(context := Context()), **given)
        return "".join(w.message for w in context.warnings if w.code == "unused_column")

    return left_out


@pytest.fixture(scope="session")
def shown():
    """Each column's cells, as they were understood."""
    return lambda table: {c.name: [c.display(v) for v in c.values] for c in table.columns}


@pytest.fixture(params=["small", "large"])
def either_size(request, monkeypatch):
    """Run a test through the reader of small text files and through that of large ones."""
    if request.param == "large":
        monkeypatch.setattr(delimited, "_SMALL_BYTES", 0)


@pytest.fixture(scope="session")
def xlsx():
    def xlsx(**sheets):
        file = io.BytesIO()
        with xlsxwriter.Workbook(file, {"default_date_format": "yyyy-mm-dd"}) as book:
            for name, rows in sheets.items():
                sheet = book.add_worksheet(name)
                for at, row in rows.items() if isinstance(rows, dict) else enumerate(rows):
                    sheet.write_row(at, 0, row)
        return file.getvalue()

    return xlsx
