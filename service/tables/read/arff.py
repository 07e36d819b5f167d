"""ARFF, the format of Weka and OpenML."""

import re
from dataclasses import replace

import polars as pl

from schemas.limits import Limits
from schemas.tables import Reading, ReadOptions
from service.core.errors import UnreadableError
from service.core.messages import Upload
from service.tables.raw_table import RawTable, raw_table_of
from service.tables.read.decoding import to_utf8
from service.tables.size_limits import check_shape

_ATTRIBUTE = re.compile(
    r"""^[ \t]*@attribute[ \t]+('[^'\n]*'|"[^"\n]*"|[^\s{]+)[ \t]*(\{.*\})?.*""", re.I | re.M
)


def read_arff(upload: Upload, options: ReadOptions, limits: Limits) -> RawTable:
    import arff

    content, encoding = to_utf8(upload, options.encoding)
    # Declared as strings, numbers and dates arrive as they were typed, as from any text file.
    text = _ATTRIBUTE.sub(lambda m: f"@attribute {m[1]} {m[2] or 'string'}", content.decode())
    rows: list[list[str | None]] = []
    try:
        file = arff.loads(text, return_type=arff.DENSE_GEN)
        names, types = zip(*file["attributes"], strict=True)
        for row in file["data"]:
            rows.append(row)
            check_shape(len(rows), len(names), limits)
    except (arff.ArffException, ValueError) as error:
        # The library's own text can fail to format when a cell holds a percent sign.
        cause = getattr(error, "message", None) or str(error)
        cause = re.sub(r",? (at|in) line %d", "", cause)[:200].rstrip(".")
        where = f" in row {len(rows) + 1:,}" if rows else ""
        raise UnreadableError(f"The ARFF file can't be read{where}: {cause}.") from error
    columns = [pl.Series(cells, dtype=pl.String) for cells in zip(*rows, strict=True)]
    raw = raw_table_of(names, columns, Reading(format="arff", encoding=encoding))
    return replace(raw, categorical=[at for at, kind in enumerate(types) if isinstance(kind, list)])
