"""An outcome's answer as a file of rows and columns: CSV, Parquet or a spreadsheet."""

from io import BytesIO

import polars as pl

from schemas.options import Format
from service.core.context import Context
from service.output.xlsx import xlsx_of
from service.tables.write import csv_of, csv_of_matrix, frame_of, headers_of
from service.tasks.plan import Outcome


def write(outcome: Outcome, format: Format, context: Context) -> bytes:
    answer, beside = outcome.answer, outcome.beside
    if answer or outcome.array is None:
        if format == "csv":
            return csv_of(answer, beside)
        frame, headers = frame_of(answer, beside, flat=format == "xlsx"), headers_of(answer, beside)
    else:
        matrix = outcome.array if outcome.array.ndim == 2 else outcome.array[:, None]
        if format == "csv":
            return csv_of_matrix(matrix)
        frame, headers = frame_of({str(at): column for at, column in enumerate(matrix.T)}), []
    return xlsx_of(frame, headers, context) if format == "xlsx" else _parquet_of(frame)


def _parquet_of(frame: pl.DataFrame) -> bytes:
    file = BytesIO()
    frame.write_parquet(file)
    return file.getvalue()
