"""Columns that are categories, or numbers that are as good as categories."""

import numpy as np

from service.tables.table import CATEGORIES, Column

CODE_VALUES = 3
"""A number with no more values than this is as good as a category."""
FEW_VALUES = 7
"""A number with no more values than this may be a rating or a code, and not an amount."""
_LOOKED_AT = 200


def is_discrete(column: Column, most_values: int) -> bool:
    if column.type in CATEGORIES:
        return True
    # The first rows settle it for most columns.
    parts = column.values[:_LOOKED_AT], column.values
    return all(len(np.unique(own[~np.isnan(own)])) <= most_values for own in parts)
