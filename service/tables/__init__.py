"""From bytes to features, in three steps.

1. `read` makes a `Sheet`: named columns of cells as they were typed. `delimited` and `workbook`
   share `grid`, which finds the table among titles and blank rows; `records` takes JSON, and
   `binary` takes Parquet, Arrow and .npy. `size` and `packed` check limits before allocation.
2. `roles` makes a `Table`: every column typed (`columns`, through `quantities` and
   `categories`) and given a role with a reason. No row is dropped, and what is ambiguous is
   refused with the option that settles it.
3. `encoder` fits imputation, scaling and one-hot codes on `data`, and applies them to any table.
   `query` types that other table as `data` was typed.

Columns of plain numbers travel through all three as one NumPy block. Only the other columns are
handled one at a time, and then by their distinct values. `write` turns answers back into CSV.
"""
