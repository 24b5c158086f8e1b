"""One camera's frame into the pool, and the table of tracks out of it."""

import math

import numpy as np

from robocal_ros.arrays import Table
from robocal_ros.kernels import kernel, leaf_kernel
from robocal_ros.overhead.detections import BALL
from robocal_ros.overhead.tracking.association import NEW, associate
from robocal_ros.overhead.tracking.balls import elect_balls, rate_ball, standing
from robocal_ros.overhead.tracking.following import follow, keep_outside_robots, start
from robocal_ros.overhead.tracking.motion import TURNING, foresee
from robocal_ros.overhead.tracking.pool import ROBOT_SLOTS, SLOTS, Pool, agility_of, is_hidden, label_of
from robocal_ros.overhead.tracking.robots import elect_robots, vote
from robocal_ros.overhead.tracking.tracks import TRACK

_UNPROVEN_LIFE, _LEAST_LIFE = 0.1, 3.5
"""Seconds for which a candidate that is not shown may be missing, and frames for which any may."""
_PERIOD_RANGE, _PERIOD_CHANGE = (0.001, 2.0), (0.8, 1.1)
"""Seconds, and the factors by which one gap may change a camera's period, so that lost or bunched frames hardly do."""


@kernel
def step(pool: Pool, camera: int, time: float, now: float, detections: Table, timeout: float, balls: int) -> Table:
    """The frame was taken at `time`; the tracks are for `now`, the time of the newest frame of all cameras."""
    _time_frame(pool.cameras[camera], time)
    _expire(pool, now, timeout)
    owners = associate(pool, camera, time, detections)
    for row in range(len(detections)):
        slot, detection = owners[row], detections[row]
        if slot == NEW:
            _add(pool, camera, time, detection)
        elif slot >= 0:
            elapsed = follow(pool, slot, camera, time, detection)
            if slot < ROBOT_SLOTS:
                vote(pool, slot, camera, time, label_of(detection))
            elif elapsed:
                rate_ball(pool, slot, time, elapsed)
    _carry_the_missing(pool, camera, time)
    elect_robots(pool, time)
    elect_balls(pool, time, balls)
    return _report(pool, now, timeout)


@leaf_kernel
def _time_frame(camera: np.void, time: float) -> None:
    if time > camera["time"]:
        gap, period = min(max(time - camera["time"], _PERIOD_RANGE[0]), _PERIOD_RANGE[1]), camera["period"]
        camera["period"] = (
            gap if camera["frames"] < 2 else min(max(gap, _PERIOD_CHANGE[0] * period), _PERIOD_CHANGE[1] * period)
        )
        camera["time"], camera["frames"] = time, camera["frames"] + 1


@leaf_kernel
def _expire(pool: Pool, now: float, timeout: float) -> None:
    for candidate in pool.candidates:
        if candidate["alive"]:
            life = max(timeout, _LEAST_LIFE * pool.cameras[candidate["leader"]]["period"])
            candidate["alive"] = now - candidate["seen"] <= life


@leaf_kernel
def _add(pool: Pool, camera: int, time: float, detection: np.void) -> None:
    for slot in range(ROBOT_SLOTS, SLOTS) if detection["kind"] == BALL else range(ROBOT_SLOTS):
        if not pool.candidates[slot]["alive"]:
            start(pool, slot, camera, time, detection)
            return


@leaf_kernel
def _carry_the_missing(pool: Pool, camera: int, time: float) -> None:
    for slot in range(SLOTS):
        candidate = pool.candidates[slot]
        if not (candidate["alive"] and candidate["leader"] == camera and candidate["seen"] < time):
            continue
        candidate["missed"] = True
        if not candidate["shown"]:
            life = max(_UNPROVEN_LIFE, _LEAST_LIFE * pool.cameras[camera]["period"])
            candidate["alive"] = time - candidate["seen"] <= life
        elif is_hidden(candidate, pool.cameras, time):
            keep_outside_robots(pool, slot, time)


@kernel
def _report(pool: Pool, now: float, timeout: float) -> Table:
    slots, keys, count = np.empty(SLOTS, np.int64), np.empty(SLOTS), 0
    for slot in range(SLOTS):
        candidate = pool.candidates[slot]
        if candidate["alive"] and candidate["shown"]:
            slots[count], keys[count] = slot, candidate["label"] or 1024 - standing(candidate, now)
            count += 1
    tracks = np.zeros(count, TRACK)
    for row, index in enumerate(np.argsort(keys[:count])):
        track, slot = tracks[row], slots[index]
        candidate = pool.candidates[slot]
        at, velocity, track["position_variance"], track["velocity_variance"] = foresee(
            pool.places[slot], now, agility_of(slot)
        )
        at += candidate["blend"]
        track["x"], track["y"], track["z"] = at.real, at.imag, candidate["z"]
        track["vx"], track["vy"], track["unseen"] = velocity.real, velocity.imag, now - candidate["seen"]
        track["confidence"] = candidate["confidence"] * max(1 - track["unseen"] / timeout, 0.0)
        track["kind"], track["id"] = divmod(candidate["label"], 256)
        if slot < ROBOT_SLOTS:
            yaw, rate, track["yaw_variance"], track["yaw_rate_variance"] = foresee(pool.headings[slot], now, TURNING)
            track["yaw"], track["yaw_rate"] = (yaw.real + math.pi) % math.tau - math.pi, rate.real
    return tracks
