"""A `RawTable` becomes a `Table`, in which each column has a type and a role.

`roles.build_table` is the way in. It asks `columns` for each column's type, which tries
`quantities` (numbers and dates) and then `categories`. `role_detection` has the rules for ids
and notes, and `query` types a second table as `data` was.
"""
