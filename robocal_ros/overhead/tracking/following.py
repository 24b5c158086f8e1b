"""A candidate's motion, from one camera or several.

Cameras never agree exactly, and taking them in turn would make a robot zigzag. So one camera, the leader, drives the
filters. The others only measure their offset from it, which is taken out when one of them takes over. What is reported
glides to the mean of the cameras that see the candidate.
"""

import math

import numpy as np

from robocal_ros.geometry.helmert import squared_norm
from robocal_ros.kernels import inline_kernel, leaf_kernel
from robocal_ros.overhead.tracking.motion import DRIVING, TURNING, advance, begin, correct, foresee
from robocal_ros.overhead.tracking.pool import ROBOT_SLOTS, Pool, agility_of, is_hidden, label_of, place_of

_OFFSET = 0.02**2
"""The variance of an offset before it is measured."""
_OFFSET_DRIFT = 0.002**2, 0.005**2
"""What that variance gains in a second, and over a metre."""
_HEADING_OFFSET = math.radians(1) ** 2
_GLIDE = 0.15
"""Seconds. An offset of 30 mm then moves what is reported by 1.4 mm a frame at most."""
_IN_VIEW = 0.15
"""Seconds for which a camera counts towards the mean after it saw the candidate."""
_OVERLAP_MEMORY = 50
"""Detections over which two cameras' disagreement is averaged."""
_LEAST_NOISE, _MOST_NOISE, _NOISE_STEP = 1e-4**2, 0.05**2, 1.05
"""Bounds on a camera's variances, and the factor by which each detection moves them towards the median error."""
_MEDIAN_SQUARES = 0.455, 1.386
"""Of the chi-squared distribution with one and two degrees of freedom."""
_BALL_CONTACT, _ROBOT_CONTACT = 0.085, 0.16
"""Metres between centres, below which two things would be inside each other."""


@leaf_kernel
def start(pool: Pool, slot: int, camera: int, time: float, detection: np.void) -> None:
    candidate, lens = pool.candidates[slot], pool.cameras[camera]
    candidate["alive"], candidate["shown"], candidate["missed"] = True, False, False
    candidate["label"] = candidate["misread"] = label_of(detection)
    candidate["support"], candidate["hits"], candidate["twin"], candidate["leader"] = 1, 1, -1, camera
    candidate["born"] = candidate["seen"] = time
    candidate["rolled"], candidate["quality"], candidate["blend"] = -np.inf, 0.0, 0j
    candidate["z"], candidate["confidence"] = detection["z"], detection["confidence"]
    noise = lens["robot"] if slot < ROBOT_SLOTS else lens["ball"]
    begin(pool.places[slot], time, place_of(detection), noise, agility_of(slot))
    begin(pool.headings[slot], time, detection["yaw"] + 0j, lens["heading"], TURNING)
    for view in pool.views[slot]:
        view["offset"], view["variance"], view["seen"] = 0j, _OFFSET, -np.inf


@leaf_kernel
def follow(pool: Pool, slot: int, camera: int, time: float, detection: np.void) -> float:
    """Take in a detection. If it moved the filters, return the seconds since the last one that did, and else 0."""
    candidate, lens, place = pool.candidates[slot], pool.cameras[camera], pool.places[slot]
    step, robot = time - candidate["seen"], slot < ROBOT_SLOTS
    if camera != candidate["leader"]:
        overdue = candidate["missed"] or step > 1.5 * pool.cameras[candidate["leader"]]["period"]
        takes_over = overdue and step > 0
        _measure_offset(pool, slot, camera, time, place_of(detection), not takes_over)
        if not takes_over:
            return 0.0
        _hand_over(pool, slot, camera)
    elif step <= 0:
        return 0.0
    advance(place, time, agility_of(slot))
    error, noise = place_of(detection) - place["p"], lens["robot"] if robot else lens["ball"]
    lens_noise = _refined(noise, squared_norm(error) / (place["pp"] + noise), 2) if candidate["hits"] > 2 else noise
    correct(place, error, noise, step, agility_of(slot))
    if robot:
        lens["robot"] = lens_noise
        _turn(pool.headings[slot], lens, time, step, detection["yaw"])
    else:
        lens["ball"] = lens_noise
    candidate["seen"], candidate["missed"], candidate["hits"] = time, False, candidate["hits"] + 1
    candidate["z"], candidate["confidence"] = detection["z"], detection["confidence"]
    pool.views[slot, camera]["seen"] = time
    _glide(pool, slot, time, step)
    return step


@leaf_kernel
def _turn(heading: np.void, lens: np.void, time: float, step: float, yaw: float) -> None:
    advance(heading, time, TURNING)
    error, noise = (yaw - heading["p"].real + math.pi) % math.tau - math.pi, lens["heading"]
    lens["heading"] = _refined(noise, error**2 / (heading["pp"] + noise), 1)
    correct(heading, error + 0j, noise, step, TURNING)


@inline_kernel
def _refined(noise: float, squared_error: float, axes: int) -> float:
    factor = _NOISE_STEP if squared_error > _MEDIAN_SQUARES[axes - 1] else 1 / _NOISE_STEP
    return min(max(noise * factor, _LEAST_NOISE), _MOST_NOISE)


@leaf_kernel
def _measure_offset(pool: Pool, slot: int, camera: int, time: float, at: complex, both_see: bool) -> None:
    view, lens, leader = pool.views[slot, camera], pool.cameras[camera], pool.candidates[slot]["leader"]
    expected, velocity, variance, _ = foresee(pool.places[slot], time, agility_of(slot))
    drift = abs(time - view["seen"]) * (_OFFSET_DRIFT[0] + _OFFSET_DRIFT[1] * abs(velocity))
    prior = min(view["variance"] + drift, _OFFSET)
    error, known = at - expected - view["offset"], prior < _OFFSET
    spread = prior + variance + (lens["robot"] if slot < ROBOT_SLOTS else lens["ball"])
    if known and squared_norm(error) > 9 * spread:  # more likely a blow that the leader has yet to see
        error *= 3 * math.sqrt(spread / squared_norm(error))
    view["offset"] += error * (prior / spread)
    view["variance"], view["seen"] = prior * (1 - prior / spread), time
    if both_see and slot < ROBOT_SLOTS and pool.candidates[slot]["shown"]:
        overlap = pool.overlaps[min(camera, leader), max(camera, leader)]
        overlap["count"], overlap["seen"] = overlap["count"] + 1, time
        overlap["distance"] += (abs(view["offset"]) - overlap["distance"]) / min(overlap["count"], _OVERLAP_MEMORY)


@leaf_kernel
def _hand_over(pool: Pool, slot: int, camera: int) -> None:
    """Move the filter to where the new leader sees things, and leave what is reported where it was."""
    candidate, new = pool.candidates[slot], pool.views[slot, camera]
    offset, variance = new["offset"], new["variance"]
    pool.places[slot]["p"] += offset
    pool.places[slot]["pp"] += variance
    pool.headings[slot]["pp"] += _HEADING_OFFSET
    pool.views[slot, candidate["leader"]]["variance"] = variance
    candidate["blend"], candidate["leader"] = candidate["blend"] - offset, camera
    for view in pool.views[slot]:
        view["offset"] -= offset


@leaf_kernel
def _glide(pool: Pool, slot: int, time: float, step: float) -> None:
    total, count = 0j, 0
    for view in pool.views[slot]:
        if time - view["seen"] < _IN_VIEW:
            total, count = total + view["offset"], count + 1
    candidate = pool.candidates[slot]
    candidate["blend"] += (total * (1 / count) - candidate["blend"]) * -math.expm1(-step / _GLIDE)


@leaf_kernel
def keep_outside_robots(pool: Pool, slot: int, time: float) -> None:
    """What is hidden does not pass through a robot that is seen: a ball stays with it, and a robot slides along it."""
    place, contact = pool.places[slot], _ROBOT_CONTACT if slot < ROBOT_SLOTS else _BALL_CONTACT
    at, velocity, _, _ = foresee(place, time, agility_of(slot))
    for other in range(ROBOT_SLOTS):
        robot = pool.candidates[other]
        if not (robot["alive"] and robot["shown"]) or other == slot or is_hidden(robot, pool.cameras, time):
            continue
        centre, its_velocity, _, _ = foresee(pool.places[other], time, DRIVING)
        if 0 < squared_norm(at - centre) < contact**2:
            # The side from which it came; a fast ball may be past the centre by now.
            normal = at - centre - (velocity - its_velocity) * (time - place["time"])
            normal *= 1 / (abs(normal) + 1e-9)
            closing = min(((velocity - its_velocity) * normal.conjugate()).real, 0.0)
            advance(place, time, agility_of(slot))
            place["p"], place["a"] = centre + contact * normal, 0j
            place["v"] = velocity - closing * normal if slot < ROBOT_SLOTS else its_velocity
            return
