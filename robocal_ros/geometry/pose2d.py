"""Poses on the floor: x and y in metres, and yaw in radians."""

import math

import numpy as np

from robocal_ros.arrays import Floats


def rotation(yaw: float) -> Floats:
    """(2, 2), anticlockwise."""
    return np.array([[math.cos(yaw), -math.sin(yaw)], [math.sin(yaw), math.cos(yaw)]])


def wrap_angle(angle: float) -> float:
    return math.remainder(angle, math.tau)


def to_field(pose: Floats, points: Floats) -> Floats:
    """(..., 2) points, from the frame of a robot at `pose` into the field's frame."""
    return points @ rotation(pose[2]).T + pose[:2]


def from_field(pose: Floats, points: Floats) -> Floats:
    return (points - pose[:2]) @ rotation(pose[2])


def compose(first: Floats, second: Floats) -> Floats:
    """The pose `second`, which is given in the frame of `first`, in the frame that `first` is given in."""
    return np.array([*to_field(first, second[:2]), wrap_angle(first[2] + second[2])])


def inverse(pose: Floats) -> Floats:
    return np.array([*from_field(pose, np.zeros(2)), -pose[2]])
