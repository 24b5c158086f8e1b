"""A PointCloud2, from a topic or from a bag, as a table."""

from functools import lru_cache
from typing import Any, NoReturn

import numpy as np

from robocal_ros.arrays import Table
from robocal_ros.errors import RobocalError

# By the numbers of sensor_msgs/PointField.
DATATYPES = dict(enumerate(("i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8"), start=1))
_LARGEST_POINT = 2**20  # Bytes. The largest feature descriptors of PCL take 8 KiB, and NumPy fails at 2 GiB.
_PADDING = "_"  # The name that PCL gives to each gap between fields.


def table_from(message: Any) -> Table:
    """The points, with the message's own fields. It is a view of the message, unless that pads its rows.

    A field of several values is named as `normal[3]`, so that no reader takes it for one number.
    """
    columns = tuple((field.offset, field.name, field.datatype, field.count) for field in message.fields)
    dtype = _point_type(columns, message.point_step, message.is_bigendian)
    data, width, height = message.data, message.width, message.height
    row_size = width * dtype.itemsize
    if len(data) == height * row_size:  # whatever `row_step` says, which publishers often leave out
        return np.frombuffer(data, dtype)
    row_step = max(message.row_step, row_size)
    if not width * height or len(data) < (height - 1) * row_step + row_size:
        _refuse(f"{len(data)} bytes for {width} x {height} points of {dtype.itemsize} bytes")
    rows = np.ndarray((height, row_size), np.uint8, data, strides=(row_step, 1))
    return rows.ravel().view(dtype)


@lru_cache
def _point_type(columns: tuple[tuple[int, str, int, int], ...], size: int, big_endian: bool) -> np.dtype[np.void]:
    if not 0 < size <= _LARGEST_POINT:
        _refuse(f"its point_step is {size}")
    fields: dict[str, tuple[Any, int]] = {}
    for offset, name, code, count in columns:
        if name == _PADDING:
            continue
        if code not in DATATYPES:
            _refuse(f"the field {name!r:.40} has the unknown datatype {code}")
        number = np.dtype((">" if big_endian else "<") + DATATYPES[code])
        if offset + max(count, 1) * number.itemsize > size:  # a count that was left at 0 stands for 1
            _refuse(f"the field {name!r:.40} ends beyond the point_step of {size}")
        key, kind = (f"{name}[{count}]", np.dtype((number, count))) if count > 1 else (name, number)
        if key in fields:
            _refuse(f"the field {name!r:.40} is there twice")
        fields[key] = kind, offset
    if not fields:
        _refuse("it has no fields")
    end = 0
    for name, (kind, offset) in sorted(fields.items(), key=lambda field: field[1][1]):
        if offset < end:
            _refuse(f"the field {name!r:.40} overlaps another")
        end = offset + kind.itemsize
    formats, offsets = zip(*fields.values(), strict=True)
    return np.dtype({"names": list(fields), "formats": formats, "offsets": offsets, "itemsize": size})


def _refuse(reason: str) -> NoReturn:
    raise RobocalError(f"a point cloud does not hold what its header says ({reason}); check its publisher")
