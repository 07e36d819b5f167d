"""How a file is read, which columns are used, and what the response says about both."""

from typing import Annotated, Literal

from pydantic import Field

from schemas.base import Cell, Schema

ColumnType = Literal["numeric", "nominal", "binary", "asymmetric", "ordinal", "date", "vector"]
Role = Literal["feature", "target", "id", "ignored"]
Transform = Literal["none", "log", "rank"]
Scale = Literal["auto", "none", "standard", "minmax", "robust", "l2"]


class ReadOptions(Schema):
    """Overrides for what is otherwise detected."""

    delimiter: Annotated[str, Field(min_length=1, max_length=5)] | None = None
    """The character between cells, `tab`, or `space` for any run of spaces and tabs."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark."""
    header: bool | None = None
    """Whether the first row holds the column names."""
    header_rows: Annotated[int, Field(ge=1, le=20)] | None = None
    """How many rows the header takes. The first has the names; the others are left out."""
    skip: Annotated[int, Field(ge=0, le=10_000_000)] | None = None
    """How many lines stand above the table."""
    footer: Annotated[int, Field(ge=0, le=10_000_000)] | None = None
    """How many rows below the table, such as totals or notes, are not data."""
    fill_short_rows: bool | None = None
    """Whether a row with too few cells is read as ending in missing cells."""
    encoding: Annotated[str, Field(min_length=1, max_length=40)] | None = None
    """The text encoding; Unicode and the common Windows code pages are detected."""
    sheet: str | None = None
    """The name of the worksheet in a workbook."""
    date_order: Literal["dmy", "mdy"] | None = None
    """Whether the day or the month comes first in dates such as 01/02/2024."""
    missing_values: list[str] | None = None
    """Further spellings of a missing cell."""
    as_vector: bool | None = None
    """Whether each row of a table of bare numbers, such as a .npy of embeddings, is one vector."""


class StoreOptions(ReadOptions):
    url: Annotated[str, Field(min_length=1, max_length=2000)] | None = None
    """In place of a table: a file or a folder of files, as `s3://bucket/key` or `/path`, under a
    prefix in the server's NEARKIN_SOURCES."""


class ColumnOptions(Schema):
    target: str | list[Cell] | None = None
    """The column of known classes (in JSON also a list, one per row). Never a feature."""
    id: str | None = None
    """The column that names the rows; detected when absent."""
    ignore: list[str] | None = None
    """Columns to leave out."""
    columns: Annotated[list[str], Field(min_length=1)] | None = None
    """The only columns to use as features."""
    types: dict[str, ColumnType] | None = None
    """A type per column, in place of the detected one."""
    levels: dict[str, list[Cell]] | None = None
    """For each ordinal column, its values from lowest to highest."""


class EncodeOptions(Schema):
    weights: dict[str, Annotated[float, Field(ge=0, le=1e12)]] | None = None
    """A weight per column; 1 when absent."""
    scale: Scale | None = None
    """How numbers are scaled (`auto`: to suit each column; `l2`: each row to unit length). By
    default `auto` when clustering or classifying under view or a Minkowski metric, otherwise
    `none`."""
    transform: dict[str, Transform] | None = None
    """Per column, applied before scaling. `log` takes zeros and negatives too. Under scale=auto,
    a column that isn't named gets `log` if it has a heavy tail."""
    shared_unit: bool | None = None
    """Under scale=auto: whether the numbers are in one unit, as pixels and component scores are,
    and so keep their relative spread. Detected when absent."""
    reduce: Annotated[int, Field(ge=1, le=2000)] | None = None
    """Measure on this many principal components of the scaled features. Clustering sparse rows
    takes 100 by default."""
    missing: Literal["auto", "impute", "error"] = "auto"
    """Missing cells: `auto` lets Gower and Laflin skip them, fills them from the most similar row
    under scale=auto, and otherwise imputes the mean or mode; `impute` always imputes those;
    `error` refuses them."""


class Reading(ReadOptions):
    """How a file was read."""

    format: str
    """The kind of file."""


class ColumnReport(Schema):
    name: str
    type: ColumnType
    role: Role
    missing: int
    """How many cells are missing."""
    length: int | None = None
    """How many components a vector has."""
    reason: str | None = None
    """Why the column has this role."""
