"""A PointCloud2, from a topic or from a bag, as a table."""

from functools import lru_cache
from typing import Any

import numpy as np

from robocal_ros.arrays import Table
from robocal_ros.errors import RobocalError

DATATYPES = dict(enumerate(("i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8"), start=1))
"""By the numbers of sensor_msgs/PointField."""


def table_from(message: Any) -> Table:
    """A view of the points, with the message's own fields."""
    columns = tuple((field.name, field.datatype, field.offset) for field in message.fields)
    try:
        dtype = _point_type(columns, message.point_step, message.is_bigendian)
        return np.frombuffer(message.data, dtype, message.width * message.height)
    except (KeyError, ValueError) as error:
        raise RobocalError(f"a point cloud does not hold what its header says ({error}); check its publisher") from None


@lru_cache
def _point_type(columns: tuple[tuple[str, int, int], ...], size: int, big_endian: bool) -> np.dtype[np.void]:
    names, codes, offsets = zip(*columns, strict=True)
    formats = [(">" if big_endian else "<") + DATATYPES[code] for code in codes]
    return np.dtype({"names": names, "formats": formats, "offsets": offsets, "itemsize": size})
