"""Which detection belongs to which candidate. Place counts for more than id, as robots cannot overlap."""

import math

import numpy as np

from robocal_ros.arrays import Complexes, Ints, Table
from robocal_ros.geometry.helmert import squared_norm
from robocal_ros.kernels import kernel, leaf_kernel
from robocal_ros.overhead.detections import BALL
from robocal_ros.overhead.tracking.motion import foresee
from robocal_ros.overhead.tracking.pool import ROBOT_SLOTS, SLOTS, Pool, agility_of, is_hidden, label_of, place_of

NEW, GHOST = -1, -2

_MISREAD, _UNPROVEN = 0.1, 0.05
"""Metres that it costs to have another id, and to be not yet shown. Two robots are at least 0.15 apart."""
_NEAR = 0.1
"""Metres from the expected place that always count as near."""
_ROBOT_SURPRISE, _BALL_SURPRISE = 5.0, 13.0
"""Metres a second by which a velocity may change unseen: a head-on collision, and the fastest shot sent back."""
_MISREAD_REACH, _HIDDEN_BALL_REACH = 0.14, 0.3
"""Metres. Further off, a detection must prove itself as a candidate of its own."""
_ROBOT_DISAGREEMENT, _BALL_DISAGREEMENT = 0.4, 0.1
"""Metres by which two cameras may differ. A robot has its id to go by."""
_ON_ROBOT = 0.078
"""Metres from a robot's centre. Its id markers are at 0.065, and a ball in its dribbler at 0.085 or more."""


@kernel
def associate(pool: Pool, camera: int, time: float, detections: Table) -> Ints:
    """For each detection a slot, NEW or GHOST. The cheapest pairs are made first."""
    candidates, alive = pool.candidates, np.empty(SLOTS, np.int64)
    expected, spreads, count = np.empty(SLOTS, np.complex128), np.empty(SLOTS), 0
    for slot in range(SLOTS):
        if candidates[slot]["alive"]:
            at, _, spreads[count], _ = foresee(pool.places[slot], time, agility_of(slot))
            alive[count], expected[count] = slot, at + pool.views[slot, camera]["offset"]
            count += 1
    owners, size = np.full(len(detections), NEW), count * len(detections)
    costs, pairs, found = np.empty(size), np.empty(size, np.int64), 0
    for row in range(len(detections)):
        at, label, ball = place_of(detections[row]), label_of(detections[row]), detections[row]["kind"] == BALL
        if ball and _is_on_robot(pool, alive[:count], expected, at, time):
            owners[row] = GHOST
            continue
        for i in range(count):
            candidate = candidates[alive[i]]
            if ball == (alive[i] >= ROBOT_SLOTS):
                distance, misread = math.sqrt(squared_norm(at - expected[i])), label != candidate["label"]
                if distance < _reach(candidate, pool.cameras, camera, time, spreads[i], ball, misread):
                    penalty = _misread_cost(candidate, pool.cameras, time) if misread else 0.0
                    costs[found] = distance + penalty + _UNPROVEN * (not candidate["shown"])
                    pairs[found] = row * SLOTS + alive[i]
                    found += 1
    taken = np.zeros(SLOTS, np.bool_)
    for pair in np.argsort(costs[:found]):
        row, slot = divmod(pairs[pair], SLOTS)
        if owners[row] == NEW and not taken[slot]:
            owners[row], taken[slot] = slot, True
    return owners


@leaf_kernel
def _misread_cost(candidate: np.void, cameras: Table, time: float) -> float:
    """Robots that collide unseen coast through each other, so the longer one is hidden the more its id counts."""
    return _MISREAD + _ROBOT_SURPRISE * (time - candidate["seen"]) * is_hidden(candidate, cameras, time)


@leaf_kernel
def _reach(
    candidate: np.void, cameras: Table, camera: int, time: float, variance: float, ball: bool, misread: bool
) -> float:
    """How far from the expected place a detection may lie."""
    unseen, foreign = abs(time - candidate["seen"]), camera != candidate["leader"]
    if misread:
        return min(_NEAR + _ROBOT_SURPRISE * unseen, _MISREAD_REACH)
    if not ball:
        return _NEAR + _ROBOT_SURPRISE * unseen + _ROBOT_DISAGREEMENT * foreign
    if is_hidden(candidate, cameras, time):
        return min(_NEAR + 3 * math.sqrt(variance), _HIDDEN_BALL_REACH) + _BALL_DISAGREEMENT * foreign
    return _NEAR + _BALL_SURPRISE * unseen + _BALL_DISAGREEMENT * foreign


@leaf_kernel
def _is_on_robot(pool: Pool, alive: Ints, expected: Complexes, at: complex, time: float) -> bool:
    for i in range(len(alive)):
        near = alive[i] < ROBOT_SLOTS and squared_norm(at - expected[i]) < _ON_ROBOT**2
        if near and not is_hidden(pool.candidates[alive[i]], pool.cameras, time):
            return True
    return False
