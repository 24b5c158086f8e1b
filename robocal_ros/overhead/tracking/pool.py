"""What the tracker remembers, as arrays that the kernels change in place.

A candidate is one robot or ball that is being tracked. Its slot is its row in the arrays. Its status changes like this:

    FREE -> TENTATIVE        a detection belongs to no candidate
    TENTATIVE -> REPORTED    it has been seen often enough, and no better candidate has its role (robots.py, balls.py)
    REPORTED -> TENTATIVE    a robot's id has changed, or a better ball has been found
    any -> FREE              it has been missing for too long, or another candidate has replaced it

Positions are complex numbers x + iy in metres on the field, and times are seconds.
"""

from typing import NamedTuple

import numpy as np

from robocal_ros.arrays import Table
from robocal_ros.kernels import inline_kernel
from robocal_ros.overhead.detections import BALL
from robocal_ros.overhead.tracking.motion import BALL_MOTION, FILTER, ROBOT_MOTION, MotionModel

MAX_CAMERAS = 32  # The arrays have a fixed size, and this is far more than a field needs.
ROBOT_SLOTS = 128  # Robots have the first slots and balls the rest, so that many false balls cannot crowd robots out.
SLOTS = 256
IDS_PER_TEAM = 256  # A robot's label is IDS_PER_TEAM * kind + id. A ball's label is 0.
_HIDDEN_AFTER = 2.5  # Frame periods. One lost frame does not yet mean that something is hidden.

# The status of a candidate
FREE = 0
TENTATIVE = 1
REPORTED = 2

CANDIDATE = np.dtype(
    [
        ("status", "u1"),
        ("missed", "?"),  # Whether the latest frame of its lead camera lacked it.
        ("label", "i8"),
        ("other_label", "i8"),  # The latest label that it was read as, other than its own.
        ("votes", "i8"),  # The readings of its label, less the readings of other labels.
        ("detections", "i8"),  # How many have updated its filters.
        ("duplicate_of", "i8"),  # The slot of a reported robot with the same label, or -1.
        ("lead_camera", "i8"),  # The camera whose detections update its filters.
        ("first_seen", "f8"),
        ("last_seen", "f8"),
        ("last_rolled", "f8"),  # When a ball last moved with no robot near it.
        ("quality", "f8"),  # From 0 to 1: how steadily and confidently a ball is detected.
        ("confidence", "f8"),
        ("z", "f8"),
        ("report_offset", "c16"),  # From where the lead camera sees it to where it is reported.
    ],
    align=True,
)
# From where the lead camera sees a candidate to where another camera sees it.
CAMERA_OFFSET = np.dtype([("offset", "c16"), ("variance", "f8"), ("last_seen", "f8")])
CAMERA = np.dtype(
    [
        ("frames", "i8"),
        ("time", "f8"),  # Of its newest frame.
        ("period", "f8"),
        ("robot_variance", "f8"),  # The noise of its detections, which is learnt.
        ("ball_variance", "f8"),
        ("heading_variance", "f8"),
    ]
)
# The mean distance between where two cameras see the same robots.
DISAGREEMENT = np.dtype([("distance", "f8"), ("count", "i8"), ("last_seen", "f8")])


class TrackPool(NamedTuple):
    candidates: Table  # (SLOTS,) CANDIDATE.
    positions: Table  # (SLOTS,) FILTER.
    headings: Table  # (SLOTS,) FILTER.
    offsets: Table  # (SLOTS, MAX_CAMERAS) CAMERA_OFFSET.
    cameras: Table  # (MAX_CAMERAS,) CAMERA.
    disagreements: Table  # (MAX_CAMERAS, MAX_CAMERAS) DISAGREEMENT, with the lower camera number first.


def new_pool() -> TrackPool:
    return TrackPool(
        np.zeros(SLOTS, CANDIDATE),
        np.zeros(SLOTS, FILTER),
        np.zeros(SLOTS, FILTER),
        np.zeros((SLOTS, MAX_CAMERAS), CAMERA_OFFSET),
        np.zeros(MAX_CAMERAS, CAMERA),
        np.zeros((MAX_CAMERAS, MAX_CAMERAS), DISAGREEMENT),
    )


@inline_kernel
def model_of(slot: int) -> MotionModel:
    return ROBOT_MOTION if slot < ROBOT_SLOTS else BALL_MOTION


@inline_kernel
def label_of(detection: np.void) -> int:
    return 0 if detection["kind"] == BALL else IDS_PER_TEAM * detection["kind"] + detection["id"]


@inline_kernel
def position_of(detection: np.void) -> complex:
    return complex(detection["x"], detection["y"]) + 0j  # The sum is in double precision.


@inline_kernel
def is_hidden(candidate: np.void, cameras: Table, time: float) -> bool:
    return time - candidate["last_seen"] > _HIDDEN_AFTER * cameras[candidate["lead_camera"]]["period"]
