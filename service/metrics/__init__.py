"""The metrics, a file per family.

A metric learns its statistics from `data`, *prepares* rows (whitening, unit length, ranges), and
has one kernel that measures prepared rows. Its options and laws are in `schemas.metrics`, and
`registry` joins the two.
"""
