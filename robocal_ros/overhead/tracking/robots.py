"""A robot's id, by a vote of its readings, and the one candidate that is shown for each id."""

import numpy as np

from robocal_ros.kernels import inline_kernel, leaf_kernel
from robocal_ros.overhead.tracking.pool import ROBOT_SLOTS, Pool, is_hidden

_PROOF = 3
"""Readings of one id before a robot is shown. They also give it a velocity."""
_LOYALTY = 2.0
"""Seconds of one wrong reading that a well-known id outlasts."""
_MOVED, _REPLACED = 0.1, 0.4
"""Seconds that a robot must be missing before its id goes to one that has appeared since, and to any other."""
_TWINS = 0.5
"""Seconds for which two robots must show one id before that is reported."""


@leaf_kernel
def vote(pool: Pool, slot: int, camera: int, time: float, label: int) -> None:
    robot = pool.candidates[slot]
    if label == robot["label"]:
        robot["support"] = min(robot["support"] + 1, max(int(_LOYALTY / pool.cameras[camera]["period"]), _PROOF))
        return
    if label == robot["misread"] or not robot["shown"]:
        robot["support"] = max(robot["support"] - 1, 0)
    robot["misread"] = label
    if robot["support"] > 0:
        return
    holder = _holder(pool, label)
    other = pool.candidates[holder]
    if not robot["shown"] or holder < 0 or other["support"] == 0 or is_hidden(other, pool.cameras, time):
        robot["label"], robot["support"], robot["shown"] = label, _PROOF if robot["shown"] else 1, False


@leaf_kernel
def elect_robots(pool: Pool, time: float) -> None:
    for slot in range(ROBOT_SLOTS):
        robot = pool.candidates[slot]
        robot["twin"] = -1
        if not robot["alive"] or robot["shown"] or robot["support"] < _PROOF or robot["missed"]:
            continue
        holder = _holder(pool, robot["label"])
        if holder < 0:
            robot["shown"] = True
        elif _succeeds(robot, pool.candidates[holder]):
            robot["shown"], pool.candidates[holder]["alive"] = True, False
        elif time - robot["born"] > _TWINS:
            robot["twin"] = holder


@inline_kernel
def _succeeds(robot: np.void, holder: np.void) -> bool:
    return robot["seen"] - holder["seen"] > (_MOVED if holder["seen"] < robot["born"] else _REPLACED)


@leaf_kernel
def _holder(pool: Pool, label: int) -> int:
    for slot in range(ROBOT_SLOTS):
        robot = pool.candidates[slot]
        if robot["alive"] and robot["shown"] and robot["label"] == label:
            return slot
    return -1
