"""From bytes to features, in three steps.

1. `read` makes a `RawTable`: named columns of cells as they were typed.
2. `typing` makes a `Table`: every column has a type, and a role with a reason. No row is dropped,
   and what is ambiguous is refused with the option that settles it.
3. `features` fits imputation, scaling and one-hot codes on `data`, and applies them to any table.

`cells` knows how single values are written, and `write` turns answers back into CSV.
A stored table is a row of `partitions`; `settling` makes further rows agree with it.

Columns of plain numbers travel through all three steps as one NumPy block. Only the other columns
are handled one at a time, and then by their distinct values. A vector column is one dense or
sparse matrix throughout, beside the block, in which a column of zeros holds its place.
"""
