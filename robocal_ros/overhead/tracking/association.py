"""Which detection belongs to which candidate. Position counts for more than id, because robots cannot overlap."""

import math

import numpy as np

from robocal_ros.arrays import Complexes, Ints, Table
from robocal_ros.geometry.helmert import squared_norm
from robocal_ros.kernels import kernel, leaf_kernel
from robocal_ros.overhead.detections import BALL
from robocal_ros.overhead.tracking.motion import extrapolate
from robocal_ros.overhead.tracking.pool import (
    FREE,
    ROBOT_SLOTS,
    SLOTS,
    TENTATIVE,
    TrackPool,
    is_hidden,
    label_of,
    model_of,
    position_of,
)

# In place of a slot
UNMATCHED = -1
FALSE_BALL = -2

# The gate: how far from its predicted position a candidate may be detected
_MIN_GATE = 0.1  # Metres. This covers the noise, and the error of the prediction over one frame.
_ROBOT_SPEED_CHANGE = 5.0  # Metres per second, as in a head-on collision. The gate grows at this speed.
_BALL_SPEED_CHANGE = 13.0  # Metres per second, as when the fastest shot is sent back.
_MAX_MISREAD_GATE = 0.14  # Metres. A detection with another id that is further off may be the neighbouring robot.
_MAX_HIDDEN_BALL_GATE = 0.3  # Metres. A ball that appears further off starts a candidate of its own.
_ROBOT_CAMERA_OFFSET = 0.4  # Metres by which two cameras may differ. It can be large, because the id must match too.
_BALL_CAMERA_OFFSET = 0.1  # Metres. It is small, because a ball has no id.
_ON_ROBOT = 0.078  # Metres from a robot's centre. Its markers are at 0.065, and a ball in its dribbler beyond 0.085.

# Costs that are added to the distance
_MISREAD_COST = 0.1  # Metres, for another id. Robots are at least 0.15 apart, so a misread one stays on its track.
_TENTATIVE_COST = 0.05  # Metres, so that a reported candidate wins over a new one beside it.


@kernel
def associate(pool: TrackPool, camera: int, time: float, detections: Table) -> Ints:
    """For each DETECTION row, a candidate's slot, UNMATCHED or FALSE_BALL. The cheapest pairs are made first."""
    candidates = pool.candidates  # Taking it from the pool inside the loops would cost a reference count each time.

    # Predict where this camera should see each candidate.
    slots, predicted, variances = np.empty(SLOTS, np.int64), np.empty(SLOTS, np.complex128), np.empty(SLOTS)
    count = 0
    for slot in range(SLOTS):
        if candidates[slot]["status"] != FREE:
            position, _, variances[count], _ = extrapolate(pool.positions[slot], time, model_of(slot))
            predicted[count] = position + pool.offsets[slot, camera]["offset"]
            slots[count] = slot
            count += 1

    # List the pairs of a detection and a candidate that lie within the gate.
    matches = np.full(len(detections), UNMATCHED)
    costs, pairs = np.empty(count * len(detections)), np.empty(count * len(detections), np.int64)
    pair_count = 0
    for row in range(len(detections)):
        position, label = position_of(detections[row]), label_of(detections[row])
        is_ball = detections[row]["kind"] == BALL
        if is_ball and _is_on_robot(pool, slots[:count], predicted, position, time):
            matches[row] = FALSE_BALL
            continue
        for i in range(count):
            candidate = candidates[slots[i]]
            if is_ball == (slots[i] >= ROBOT_SLOTS):
                distance = math.sqrt(squared_norm(position - predicted[i]))
                misread = label != candidate["label"]
                if distance < _gate(candidate, pool.cameras, camera, time, variances[i], is_ball, misread):
                    penalty = _misread_cost(candidate, pool.cameras, time) if misread else 0.0
                    costs[pair_count] = distance + penalty + _TENTATIVE_COST * (candidate["status"] == TENTATIVE)
                    pairs[pair_count] = row * SLOTS + slots[i]
                    pair_count += 1

    taken = np.zeros(SLOTS, np.bool_)
    for pair in np.argsort(costs[:pair_count]):
        row, slot = divmod(pairs[pair], SLOTS)
        if matches[row] == UNMATCHED and not taken[slot]:
            matches[row] = slot
            taken[slot] = True
    return matches


@leaf_kernel
def _misread_cost(candidate: np.void, cameras: Table, time: float) -> float:
    """The predictions of hidden robots may pass through each other, so the longer one is hidden, the more id counts."""
    return _MISREAD_COST + _ROBOT_SPEED_CHANGE * (time - candidate["last_seen"]) * is_hidden(candidate, cameras, time)


@leaf_kernel
def _gate(
    candidate: np.void, cameras: Table, camera: int, time: float, variance: float, is_ball: bool, misread: bool
) -> float:
    unseen = abs(time - candidate["last_seen"])
    other_camera = camera != candidate["lead_camera"]
    if misread:
        return min(_MIN_GATE + _ROBOT_SPEED_CHANGE * unseen, _MAX_MISREAD_GATE)
    if not is_ball:
        return _MIN_GATE + _ROBOT_SPEED_CHANGE * unseen + _ROBOT_CAMERA_OFFSET * other_camera
    if is_hidden(candidate, cameras, time):
        return min(_MIN_GATE + 3 * math.sqrt(variance), _MAX_HIDDEN_BALL_GATE) + _BALL_CAMERA_OFFSET * other_camera
    return _MIN_GATE + _BALL_SPEED_CHANGE * unseen + _BALL_CAMERA_OFFSET * other_camera


@leaf_kernel
def _is_on_robot(pool: TrackPool, slots: Ints, predicted: Complexes, position: complex, time: float) -> bool:
    for i in range(len(slots)):
        near = slots[i] < ROBOT_SLOTS and squared_norm(position - predicted[i]) < _ON_ROBOT**2
        if near and not is_hidden(pool.candidates[slots[i]], pool.cameras, time):
            return True
    return False
