"""Between NumPy arrays and standard messages."""

import math
from array import array
from functools import lru_cache
from typing import Any

import numpy as np
from geometry_msgs.msg import Point, Pose, Quaternion
from sensor_msgs.msg import Image, PointCloud2, PointField
from std_msgs.msg import Header

from robocal_ros.arrays import Bytes, Table
from robocal_ros.errors import RobocalError
from robocal_ros.imaging.frame import Frame

_DATATYPES = dict(enumerate(("i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8"), start=PointField.INT8))


def _as_bytes(buffer: Any) -> "array[int]":
    """Messages take an `array` as it is; any other sequence they check element by element."""
    data = array("B")
    data.frombytes(buffer)
    return data


def image_message(header: Header, frame: Frame) -> Image:
    message = Image(header=header, height=frame.height, width=frame.width, step=frame.step, encoding=frame.encoding)
    message.is_bigendian = int(frame.big_endian)
    message.data = _as_bytes(frame.data[: frame.step * frame.height])
    return message


def picture_message(header: Header, bgr: Bytes) -> Image:
    return image_message(header, Frame.from_array(bgr, "bgr8"))


@lru_cache
def _point_fields(dtype: np.dtype[Any]) -> list[PointField]:
    codes = {np.dtype(name): code for code, name in _DATATYPES.items()}
    columns = (dtype.fields or {}).items()
    return [PointField(name=name, offset=f[1], datatype=codes[f[0]], count=1) for name, f in columns]


def table_message(header: Header, table: Table) -> PointCloud2:
    message = PointCloud2(header=header, height=1, width=len(table), fields=_point_fields(table.dtype))
    message.point_step, message.row_step = table.itemsize, table.nbytes
    message.data = _as_bytes(table.tobytes())
    return message


def table_from(message: PointCloud2) -> Table:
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
    formats = [(">" if big_endian else "<") + _DATATYPES[code] for code in codes]
    return np.dtype({"names": names, "formats": formats, "offsets": offsets, "itemsize": size})


def planar_pose(x: float, y: float, z: float, yaw: float) -> Pose:
    return Pose(position=Point(x=x, y=y, z=z), orientation=Quaternion(z=math.sin(yaw / 2), w=math.cos(yaw / 2)))
