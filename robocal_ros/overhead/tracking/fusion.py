"""A candidate's motion, from the detections of one camera or several.

Cameras never agree exactly, and taking them in turn would make a robot zigzag. So only one, the lead camera, updates
the filters. The others measure their offset from it, which is taken out when one of them takes the lead. The reported
position moves smoothly to the mean of the cameras that see the candidate.
"""

import math

import numpy as np

from robocal_ros.geometry.helmert import squared_norm
from robocal_ros.kernels import inline_kernel, leaf_kernel
from robocal_ros.overhead.tracking.motion import HEADING_MOTION, correct, extrapolate, predict, start_filter
from robocal_ros.overhead.tracking.pool import (
    REPORTED,
    ROBOT_SLOTS,
    TENTATIVE,
    TrackPool,
    is_hidden,
    label_of,
    model_of,
    position_of,
)

# Learning a camera's noise
_MIN_VARIANCE = 1e-4**2  # Square metres or radians. Noise-free input must not make the filter singular.
_MAX_VARIANCE = 0.05**2  # Larger errors are wrong detections, and not noise.
_VARIANCE_STEP = 1.05  # The factor by which one detection changes a variance. Small steps ignore outliers.
_CHI_SQUARED_MEDIANS = 0.455, 1.386  # For one and two degrees of freedom.

# Offsets between cameras
_OFFSET_VARIANCE = 0.02**2  # Square metres, before the offset is measured. Calibrated cameras differ by less.
_OFFSET_DRIFT_PER_SECOND = 0.002**2  # Square metres that the variance gains, so that a new calibration is followed.
_OFFSET_DRIFT_PER_METRE = 0.005**2  # The same for each metre driven, because the offset varies over the field.
_HEADING_OFFSET_VARIANCE = math.radians(1) ** 2  # Two cameras' headings differ by about this.
_HANDOVER_AFTER = 1.5  # Frame periods without the lead camera. By then one of its frames is overdue.
_DISAGREEMENT_MEMORY = 50  # Detections over which the distance between two cameras is averaged.

# The reported position
_SMOOTHING_TIME = 0.15  # Seconds. An offset of 30 mm then moves the position by at most 1.4 mm a frame.
_IN_VIEW_TIME = 0.15  # Seconds for which a camera counts towards the mean after it saw the candidate.
_BALL_CONTACT = 0.085  # Metres between the centres of a robot and a ball that touch.
_ROBOT_CONTACT = 0.16  # Metres between the centres of two robots that touch.


@leaf_kernel
def start_candidate(pool: TrackPool, slot: int, camera: int, time: float, detection: np.void) -> None:
    candidate = pool.candidates[slot]
    candidate["status"] = TENTATIVE
    candidate["missed"] = False
    candidate["label"] = candidate["other_label"] = label_of(detection)
    candidate["votes"] = candidate["detections"] = 1
    candidate["duplicate_of"] = -1
    candidate["lead_camera"] = camera
    candidate["first_seen"] = candidate["last_seen"] = time
    candidate["last_rolled"] = -np.inf
    candidate["quality"] = candidate["report_offset"] = 0.0
    candidate["z"], candidate["confidence"] = detection["z"], detection["confidence"]
    noise = pool.cameras[camera]
    start_filter(pool.positions[slot], time, position_of(detection), _position_variance(noise, slot), model_of(slot))
    start_filter(pool.headings[slot], time, detection["yaw"] + 0j, noise["heading_variance"], HEADING_MOTION)
    for view in pool.offsets[slot]:
        view["offset"], view["variance"], view["last_seen"] = 0j, _OFFSET_VARIANCE, -np.inf


@leaf_kernel
def update_candidate(pool: TrackPool, slot: int, camera: int, time: float, detection: np.void) -> float:
    """Take in a detection. If it updated the filters, return the seconds since the last one that did, and else 0."""
    candidate = pool.candidates[slot]
    dt = time - candidate["last_seen"]
    if camera != candidate["lead_camera"]:
        overdue = candidate["missed"] or dt > _HANDOVER_AFTER * pool.cameras[candidate["lead_camera"]]["period"]
        takes_lead = overdue and dt > 0
        _measure_offset(pool, slot, camera, time, position_of(detection), not takes_lead)
        if not takes_lead:
            return 0.0
        _hand_over(pool, slot, camera)
    elif dt <= 0:
        return 0.0
    _update_position(pool, slot, pool.cameras[camera], time, dt, position_of(detection))
    if slot < ROBOT_SLOTS:
        _update_heading(pool.headings[slot], pool.cameras[camera], time, dt, detection["yaw"])
    candidate["last_seen"] = pool.offsets[slot, camera]["last_seen"] = time
    candidate["missed"] = False
    candidate["detections"] += 1
    candidate["z"], candidate["confidence"] = detection["z"], detection["confidence"]
    _move_to_mean_of_cameras(pool, slot, time, dt)
    return dt


@inline_kernel
def _position_variance(camera: np.void, slot: int) -> float:
    return camera["robot_variance"] if slot < ROBOT_SLOTS else camera["ball_variance"]


@inline_kernel
def _update_position(pool: TrackPool, slot: int, camera: np.void, time: float, dt: float, position: complex) -> None:
    state = pool.positions[slot]
    predict(state, time, model_of(slot))
    error = position - state["p"]
    variance = _position_variance(camera, slot)
    if pool.candidates[slot]["detections"] > 2:  # Before that, the error is mostly the unknown velocity.
        learnt = _learn_variance(variance, squared_norm(error) / (state["pp"] + variance), 2)
        if slot < ROBOT_SLOTS:
            camera["robot_variance"] = learnt
        else:
            camera["ball_variance"] = learnt
    correct(state, error, variance, dt, model_of(slot))


@leaf_kernel
def _update_heading(state: np.void, camera: np.void, time: float, dt: float, yaw: float) -> None:
    predict(state, time, HEADING_MOTION)
    error = (yaw - state["p"].real + math.pi) % math.tau - math.pi
    variance = camera["heading_variance"]
    camera["heading_variance"] = _learn_variance(variance, error**2 / (state["pp"] + variance), 1)
    correct(state, error + 0j, variance, dt, HEADING_MOTION)


@inline_kernel
def _learn_variance(variance: float, chi_squared: float, axes: int) -> float:
    """One step towards the variance at which half of the errors lie above the median that it predicts."""
    factor = _VARIANCE_STEP if chi_squared > _CHI_SQUARED_MEDIANS[axes - 1] else 1 / _VARIANCE_STEP
    return min(max(variance * factor, _MIN_VARIANCE), _MAX_VARIANCE)


@leaf_kernel
def _measure_offset(pool: TrackPool, slot: int, camera: int, time: float, position: complex, both_see: bool) -> None:
    """A Kalman update of the offset between this camera and the candidate's lead camera."""
    candidate, view = pool.candidates[slot], pool.offsets[slot, camera]
    predicted, velocity, variance, _ = extrapolate(pool.positions[slot], time, model_of(slot))
    drift = abs(time - view["last_seen"]) * (_OFFSET_DRIFT_PER_SECOND + _OFFSET_DRIFT_PER_METRE * abs(velocity))
    prior = min(view["variance"] + drift, _OFFSET_VARIANCE)
    error = position - predicted - view["offset"]
    error_variance = prior + variance + _position_variance(pool.cameras[camera], slot)
    # Once the offset is known, an error beyond three deviations is an impact that the lead camera has not yet seen.
    if prior < _OFFSET_VARIANCE and squared_norm(error) > 9 * error_variance:
        error *= 3 * math.sqrt(error_variance / squared_norm(error))
    view["offset"] += error * (prior / error_variance)
    view["variance"] = prior * (1 - prior / error_variance)
    view["last_seen"] = time
    if both_see and slot < ROBOT_SLOTS and candidate["status"] == REPORTED:
        pair = pool.disagreements[min(camera, candidate["lead_camera"]), max(camera, candidate["lead_camera"])]
        pair["count"] += 1
        pair["last_seen"] = time
        pair["distance"] += (abs(view["offset"]) - pair["distance"]) / min(pair["count"], _DISAGREEMENT_MEMORY)


@leaf_kernel
def _hand_over(pool: TrackPool, slot: int, camera: int) -> None:
    """Move the filter to where the new lead camera sees the candidate. The reported position stays where it was."""
    candidate = pool.candidates[slot]
    offset, variance = pool.offsets[slot, camera]["offset"], pool.offsets[slot, camera]["variance"]
    pool.positions[slot]["p"] += offset
    pool.positions[slot]["pp"] += variance
    pool.headings[slot]["pp"] += _HEADING_OFFSET_VARIANCE
    pool.offsets[slot, candidate["lead_camera"]]["variance"] = variance
    candidate["report_offset"] -= offset
    candidate["lead_camera"] = camera
    for view in pool.offsets[slot]:
        view["offset"] -= offset


@leaf_kernel
def _move_to_mean_of_cameras(pool: TrackPool, slot: int, time: float, dt: float) -> None:
    total, count = 0j, 0
    for view in pool.offsets[slot]:
        if time - view["last_seen"] < _IN_VIEW_TIME:
            total += view["offset"]
            count += 1
    candidate = pool.candidates[slot]
    share = -math.expm1(-dt / _SMOOTHING_TIME)
    candidate["report_offset"] += (total * (1 / count) - candidate["report_offset"]) * share


@leaf_kernel
def keep_outside_robots(pool: TrackPool, slot: int, time: float) -> None:
    """A hidden candidate does not pass through a visible robot: a ball stays with it, and a robot slides along it."""
    state = pool.positions[slot]
    contact = _ROBOT_CONTACT if slot < ROBOT_SLOTS else _BALL_CONTACT
    position, velocity, _, _ = extrapolate(state, time, model_of(slot))
    for other in range(ROBOT_SLOTS):
        robot = pool.candidates[other]
        if robot["status"] != REPORTED or other == slot or is_hidden(robot, pool.cameras, time):
            continue
        centre, robot_velocity, _, _ = extrapolate(pool.positions[other], time, model_of(other))
        if 0 < squared_norm(position - centre) < contact**2:
            # The normal points to the side from which it came, because a fast ball may be past the centre by now.
            normal = position - centre - (velocity - robot_velocity) * (time - state["time"])
            normal *= 1 / (abs(normal) + 1e-9)
            closing_speed = min(((velocity - robot_velocity) * normal.conjugate()).real, 0.0)
            predict(state, time, model_of(slot))
            state["p"] = centre + contact * normal
            state["v"] = velocity - closing_speed * normal if slot < ROBOT_SLOTS else robot_velocity
            state["a"] = 0j
            return
