"""A file or a JSON value becomes named columns of cells, as they were typed."""
