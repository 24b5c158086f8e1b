"""Conversions between NumPy arrays and standard messages."""

import math
from array import array
from functools import lru_cache
from typing import Any

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Point, Pose, Quaternion
from sensor_msgs.msg import Image, PointCloud2, PointField
from std_msgs.msg import Header

from robocal_ros.arrays import Bytes, Table
from robocal_ros.files.clouds import DATATYPES
from robocal_ros.imaging.frame import Frame
from robocal_ros.units import SECOND


def _as_bytes(buffer: Any) -> "array[int]":
    """A message takes an `array` at once, but checks any other sequence element by element, which is slow."""
    data = array("B")
    data.frombytes(buffer)
    return data


def header_at(stamp: int, frame_id: str) -> Header:
    """`stamp` is in nanoseconds."""
    seconds, nanoseconds = divmod(stamp, SECOND)
    return Header(stamp=Time(sec=seconds, nanosec=nanoseconds), frame_id=frame_id)


def nanoseconds_of(header: Header) -> int:
    return int(header.stamp.sec * SECOND + header.stamp.nanosec)


def seconds_of(header: Header) -> float:
    return nanoseconds_of(header) / SECOND


def image_message(header: Header, frame: Frame) -> Image:
    message = Image(header=header, height=frame.height, width=frame.width, step=frame.step, encoding=frame.encoding)
    message.is_bigendian = int(frame.big_endian)
    message.data = _as_bytes(frame.data)
    return message


def picture_message(header: Header, bgr: Bytes) -> Image:
    """Of any size: a reduced picture of a narrow frame may be smaller than a frame is allowed to be."""
    height, width, channels = bgr.shape
    message = Image(header=header, height=height, width=width, step=width * channels, encoding="bgr8")
    message.data = _as_bytes(np.ascontiguousarray(bgr).reshape(-1))
    return message


@lru_cache
def _point_fields(dtype: np.dtype[Any]) -> list[PointField]:
    codes = {np.dtype(name): code for code, name in DATATYPES.items()}
    columns = (dtype.fields or {}).items()
    return [PointField(name=name, offset=f[1], datatype=codes[f[0]], count=1) for name, f in columns]


def table_message(header: Header, table: Table) -> PointCloud2:
    message = PointCloud2(header=header, height=1, width=len(table), fields=_point_fields(table.dtype))
    message.point_step, message.row_step = table.itemsize, table.nbytes
    message.data = _as_bytes(table.tobytes())
    return message


def planar_pose(x: float, y: float, z: float, yaw: float) -> Pose:
    """A level pose, from metres and radians."""
    return Pose(position=Point(x=x, y=y, z=z), orientation=Quaternion(z=math.sin(yaw / 2), w=math.cos(yaw / 2)))
