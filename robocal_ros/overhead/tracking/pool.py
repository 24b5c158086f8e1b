"""What the tracker remembers, as arrays that the kernels change in place."""

from typing import NamedTuple

import numpy as np

from robocal_ros.arrays import Table
from robocal_ros.kernels import inline_kernel
from robocal_ros.overhead.detections import BALL
from robocal_ros.overhead.tracking.motion import DRIVING, MOTION, ROLLING, Agility

MAX_CAMERAS = 32
ROBOT_SLOTS, SLOTS = 128, 256
"""Robots have the first slots and balls the rest, so that a shower of ghost balls cannot crowd robots out."""

CANDIDATE = np.dtype(
    [
        ("alive", "?"),
        ("shown", "?"),  # whether it is reported
        ("missed", "?"),  # whether its leader's latest frame lacked it
        ("label", "i8"),  # 256 * kind + id
        ("misread", "i8"),  # the latest other label that it was read as
        ("support", "i8"),  # readings for its label, less those against
        ("hits", "i8"),
        ("twin", "i8"),  # the slot of a shown robot with the same label, or -1
        ("leader", "i8"),  # the camera that drives its filters
        ("born", "f8"),
        ("seen", "f8"),
        ("rolled", "f8"),  # when a ball last moved by itself
        ("quality", "f8"),
        ("confidence", "f8"),
        ("z", "f8"),
        ("blend", "c16"),  # from where the leader sees it to where it is reported
    ],
    align=True,
)
VIEW = np.dtype([("offset", "c16"), ("variance", "f8"), ("seen", "f8")])
"""How far from the leader another camera sees a candidate."""
CAMERA = np.dtype([("frames", "i8"), *((name, "f8") for name in ("time", "period", "robot", "ball", "heading"))])
"""The last three are the variances of its measurements."""
OVERLAP = np.dtype([("distance", "f8"), ("count", "i8"), ("seen", "f8")])
"""How far apart two cameras see the same robots."""


class Pool(NamedTuple):
    candidates: Table
    places: Table
    headings: Table
    views: Table
    """(slots, cameras)."""
    cameras: Table
    overlaps: Table
    """(cameras, cameras), the lower number first."""


def new_pool() -> Pool:
    return Pool(
        np.zeros(SLOTS, CANDIDATE),
        np.zeros(SLOTS, MOTION),
        np.zeros(SLOTS, MOTION),
        np.zeros((SLOTS, MAX_CAMERAS), VIEW),
        np.zeros(MAX_CAMERAS, CAMERA),
        np.zeros((MAX_CAMERAS, MAX_CAMERAS), OVERLAP),
    )


@inline_kernel
def agility_of(slot: int) -> Agility:
    return DRIVING if slot < ROBOT_SLOTS else ROLLING


@inline_kernel
def label_of(detection: np.void) -> int:
    return 0 if detection["kind"] == BALL else 256 * detection["kind"] + detection["id"]


@inline_kernel
def place_of(detection: np.void) -> complex:
    return complex(detection["x"], detection["y"]) + 0j  # in double precision


@inline_kernel
def is_hidden(candidate: np.void, cameras: Table, time: float) -> bool:
    """Whether it has been missing for longer than one lost frame explains."""
    return time - candidate["seen"] > 2.5 * cameras[candidate["leader"]]["period"]
