"""The limits on JSON text, checked before it is parsed."""

import numpy as np

from schemas.limits import Limits
from service.core.cost import Cost
from service.core.errors import TooLargeError

_CHUNK = 1 << 20
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}",'))
_DEPTH_STEP = np.zeros(256, np.int8)
_DEPTH_STEP[list(b"[{")], _DEPTH_STEP[list(b"]}")] = 1, -1
# Bytes that a parsed value takes in the parser's tree and then as a Python object.
_VALUE_BYTES, _CONTAINER_BYTES = 48, 80


def check_json(content: bytes, limits: Limits) -> None:
    """Bound the depth and the number of values, from the brackets and commas outside strings."""
    if b"\\" in content:
        content = content.replace(b"\\\\", b"").replace(b'\\"', b"")
    depth = values = containers = 0
    quoted = False
    for start in range(0, len(content), _CHUNK):
        structure = content[start : start + _CHUNK].translate(None, _NOT_STRUCTURE)
        pieces = structure.replace(b'""', b"").split(b'"')
        structure = b"".join(pieces[quoted::2])
        quoted ^= len(pieces) % 2 == 0
        brackets = structure.replace(b",", b"")
        values += len(structure) - len(brackets)
        containers += len(brackets) // 2
        # With the innermost pairs gone, which lie one level deeper, a table has few brackets left.
        outer = brackets.replace(b"[]", b"")
        if depth + len(outer) >= limits.max_json_depth:
            _check_depth(brackets, depth, limits)
        depth += 2 * (outer.count(b"[") + outer.count(b"{")) - len(outer)
        # Room for two full tables and their headers; each table's own limit is checked later.
        if values > 2 * (limits.max_cells + limits.max_columns):
            raise TooLargeError(
                f"The JSON holds too many values: the limit is {limits.max_cells:,} cells in a "
                "table (NEARKIN_MAX_CELLS). Send fewer rows or columns."
            )
    memory = values * _VALUE_BYTES + containers * _CONTAINER_BYTES
    Cost(memory=memory, remedy="Send the table as CSV, Parquet or .npy, not JSON").check(limits)


def _check_depth(brackets: bytes, depth: int, limits: Limits) -> None:
    depths = _DEPTH_STEP[np.frombuffer(brackets, np.uint8)].cumsum()
    if depth + depths.max(initial=0) > limits.max_json_depth:
        raise TooLargeError(
            f"The JSON is nested more than {limits.max_json_depth} levels deep "
            "(NEARKIN_MAX_JSON_DEPTH). A table is a list of rows, with plain cells."
        )
