"""A file per operation, with its options and its result."""
