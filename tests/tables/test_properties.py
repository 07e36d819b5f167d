import contextlib
import csv
import io
from unittest import mock

import numpy as np
import orjson
import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from schemas.options import TableOptions
from service.core.context import Context
from service.core.errors import NearkinError
from service.tables.features.encoder import Encoder
from service.tables.read import delimited
from service.tables.write import csv_of
from tests.support import through_storage

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=80)

CELLS = ["", " ", "1", "0", "2.5", "1,5", "1.000", "-", "NA", "DE", "yes", "x", "id", "é", "5%"]
CELLS += ["$3", "1e999", "1e300", "nan", "Total", "2024-01-31", "1/2/2024", "=1", "3 kg", "1.", "+"]
pieces = st.sampled_from([*CELLS, *",,,;\t|\n\n\n\r\"'\0", "sep=", "\r\n", "[", "{"])
grids = st.integers(1, 4).flatmap(
    lambda width: st.lists(
        st.lists(st.sampled_from(CELLS), min_size=width, max_size=width), max_size=6
    )
)
texts = st.lists(pieces, max_size=40).map("".join) | grids.map(
    lambda rows: "".join(",".join(row) + "\n" for row in rows)
)
read_options = st.fixed_dictionaries(
    {},
    optional={
        "delimiter": st.sampled_from([",", ";", " ", "tab", '"', "é", "ab", "1"]),
        "decimal": st.sampled_from(".,"),
        "header": st.booleans(),
        "skip": st.integers(0, 2),
        "footer": st.integers(0, 2),
        "fill_short_rows": st.booleans(),
        "missing_values": st.lists(st.sampled_from(CELLS), max_size=2),
    },
)
cells = (
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**64 - 1)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.sampled_from(CELLS)
    | st.text(max_size=4)
)
kinds = st.sampled_from(["numeric", "nominal", "binary", "asymmetric", "ordinal", "date"])
encodings = st.sampled_from(["numeric", "mixed", "categories", "flags", "distances"])


def use(table, encoding="numeric", scale="standard"):
    """Everything that a request does with a table; a stored copy must encode the same."""
    options, context = TableOptions(scale=scale), Context()
    orjson.dumps([table.ids(), [[c.display(v) for v in c.values] for c in table.columns]])
    written = csv_of({"cluster": np.arange(len(table))}, table.raw)
    assert len(list(csv.reader(io.StringIO(written.decode(), newline="")))) == len(table) + 1
    encoder = Encoder.fit(table, options, encoding, context)
    values = encoder.encode(table, context)
    assert not np.isinf(values).any()
    encoder = Encoder.model_validate_json(encoder.model_dump_json())
    query = encoder.read(through_storage(table.raw), options, context)
    np.testing.assert_array_equal(encoder.encode(query, context), values)


@seeded
@given(st.binary(max_size=60) | texts, read_options)
@example("x^\n1\n", {})
def test_any_file_gives_a_table_or_a_clear_error(load, content, options):
    with contextlib.suppress(NearkinError):
        use(load(content, **options))


@seeded
@given(texts, read_options)
def test_small_and_large_files_are_read_alike_and_as_reported(load, shown, text, options):
    def outcome(**options):
        try:
            table = load(text, **options)
        except NearkinError as error:
            return str(error), None
        typed = [[cell or "" for cell in table.raw.values(at)] for at in range(len(table.columns))]
        return (shown(table), typed), table.raw.reading

    expected, reading = outcome(**options)
    with mock.patch.object(delimited, "_SMALL_BYTES", 0):
        assert outcome(**options) == (expected, reading)
    if reading:
        assert outcome(**reading.model_dump(exclude={"format"}) | options)[0] == expected


@seeded
@given(
    st.lists(st.lists(cells, min_size=2, max_size=2), max_size=5),
    st.dictionaries(st.sampled_from("01"), kinds),
    encodings,
    st.sampled_from(["none", "standard", "minmax", "robust", "l2"]),
)
def test_any_json_table_under_any_type(load, rows, types, encoding, scale):
    with contextlib.suppress(NearkinError):
        use(load(rows, types=types, matrix=encoding == "distances"), encoding, scale)


@seeded
@given(
    st.lists(st.lists(st.floats(-1e300, 1e300), min_size=3, max_size=3), min_size=1, max_size=8),
    st.sampled_from([",.", ";.", ";,", "\t,", "|."]),
)
def test_numbers_survive_text_exactly(load, rows, marks):
    delimiter, decimal = marks
    lines = [delimiter.join(repr(number).replace(".", decimal) for number in row) for row in rows]
    text = "\n".join([delimiter.join("abc"), *lines])
    assert load(text, decimal=decimal).values.tolist() == rows


@seeded
@given(
    st.sampled_from(["parquet", "ipc", "ipc_stream"]), st.integers(0, 10**6), st.integers(0, 255)
)
def test_a_damaged_byte_gives_a_table_or_a_clear_error(load, writer, position, byte):
    file = io.BytesIO()
    getattr(pl.DataFrame({"x": [1.5, None], "y": ["a", "b"]}), f"write_{writer}")(file)
    content = bytearray(file.getvalue())
    content[position % len(content)] = byte
    with contextlib.suppress(NearkinError):
        use(load(bytes(content)))
