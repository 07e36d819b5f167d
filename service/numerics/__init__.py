"""Compiled routines on plain arrays, which several layers share."""
