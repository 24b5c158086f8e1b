"""Converting a table from any publisher, whatever its fields' types and order, to the layout that kernels read."""

import numpy as np

from robocal_ros.arrays import Table
from robocal_ros.errors import RobocalError


def in_layout(table: Table, dtype: np.dtype[np.void], what: str, required: set[str], limit: int) -> Table:
    """A copy of at most `limit` rows. A missing `confidence` is 1, and other fields that are not `required` are 0."""
    if len(table) > limit:
        raise RobocalError(f"{len(table)} {what} in one frame are more than the limit of {limit}")
    if table.dtype == dtype:
        return np.frombuffer(bytearray(table.tobytes()), dtype)  # far quicker than field by field
    names = set(table.dtype.names or ())
    if missing := required - names:
        raise RobocalError(f"the {what} lack the fields {', '.join(sorted(missing))}; is it the right topic?")
    rows = np.zeros(len(table), dtype)
    rows["confidence"] = 1
    with np.errstate(all="ignore"):
        for name in names.intersection(dtype.names or ()):
            rows[name] = table[name]
    return rows
