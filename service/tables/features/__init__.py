"""Typed columns become the matrix that a metric measures."""
