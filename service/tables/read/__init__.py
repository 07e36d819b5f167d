"""A file or a JSON value becomes a `RawTable`: named columns of cells, as they were typed.

`files.read_file` tells the format from the content, and calls its reader:

- `delimited` for CSV and its relatives, through `decoding`, `dialect` and `csv_body`;
- `workbook` for spreadsheets. Both use `header_detection` and `edges` to find the table;
- `json_tables`, and `columnar` for Parquet and Arrow. Both use `records` for nested fields;
- `arff`, `npy`, and `sparse` for sparse matrices.

`batches` reads a file that is to be stored a piece at a time, with the same readers.

A reader refuses a table early where a library can tell its size. Beyond that it relies on the caps
on time and memory of the process that it runs in. Libraries for one format are imported on use.
"""
