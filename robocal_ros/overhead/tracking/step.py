"""One step of the tracker: a camera's detections go into the pool, and the table of tracks comes out."""

import math

import numpy as np

from robocal_ros.arrays import Ints, Table
from robocal_ros.kernels import inline_kernel, kernel, leaf_kernel
from robocal_ros.overhead.detections import BALL
from robocal_ros.overhead.tracking.association import UNMATCHED, associate
from robocal_ros.overhead.tracking.balls import ball_score, choose_balls, update_ball_quality
from robocal_ros.overhead.tracking.fusion import keep_outside_robots, start_candidate, update_candidate
from robocal_ros.overhead.tracking.motion import HEADING_MOTION, extrapolate
from robocal_ros.overhead.tracking.pool import (
    FREE,
    IDS_PER_TEAM,
    REPORTED,
    ROBOT_SLOTS,
    SLOTS,
    TENTATIVE,
    TrackPool,
    is_hidden,
    label_of,
    model_of,
)
from robocal_ros.overhead.tracking.robots import choose_robots, vote_on_id
from robocal_ros.overhead.tracking.tracks import TRACK

_TENTATIVE_TIMEOUT = 0.1  # Seconds for which a tentative candidate may be missing. It is short, as most are false.
_MIN_TIMEOUT = 3.5  # Frame periods for which any candidate may be missing, so that a slow camera keeps its tracks.
_PERIOD_RANGE = 0.001, 2.0  # Seconds. Gaps outside it are bunched frames or a pause.
_PERIOD_CHANGE = 0.8, 1.1  # The factors by which one gap may change a period, so that a lost frame hardly does.


@kernel
def step(pool: TrackPool, camera: int, time: float, now: float, detections: Table, timeout: float, balls: int) -> Table:
    """Take in the DETECTION rows of a frame that was taken at `time`, and return the TRACK rows for `now`.

    `now` is the time of the newest frame of all cameras. `timeout` and `balls` are the tracker's settings.
    """
    _update_period(pool.cameras[camera], time)
    _drop_timed_out(pool, now, timeout)
    matches = associate(pool, camera, time, detections)
    _update_detected(pool, camera, time, detections, matches)
    _update_missing(pool, camera, time)
    choose_robots(pool, time)
    choose_balls(pool, time, balls)
    return _report(pool, now, timeout)


@leaf_kernel
def _update_period(camera: np.void, time: float) -> None:
    if time > camera["time"]:
        gap = min(max(time - camera["time"], _PERIOD_RANGE[0]), _PERIOD_RANGE[1])
        if camera["frames"] >= 2:
            gap = min(max(gap, _PERIOD_CHANGE[0] * camera["period"]), _PERIOD_CHANGE[1] * camera["period"])
        camera["period"] = gap
        camera["time"] = time
        camera["frames"] += 1


@leaf_kernel
def _drop_timed_out(pool: TrackPool, now: float, timeout: float) -> None:
    for candidate in pool.candidates:
        if candidate["status"] != FREE:
            period = pool.cameras[candidate["lead_camera"]]["period"]
            if now - candidate["last_seen"] > max(timeout, _MIN_TIMEOUT * period):
                candidate["status"] = FREE


@leaf_kernel
def _update_detected(pool: TrackPool, camera: int, time: float, detections: Table, matches: Ints) -> None:
    for row in range(len(detections)):
        slot, detection = matches[row], detections[row]
        if slot == UNMATCHED:
            for free in range(ROBOT_SLOTS, SLOTS) if detection["kind"] == BALL else range(ROBOT_SLOTS):
                if pool.candidates[free]["status"] == FREE:
                    start_candidate(pool, free, camera, time, detection)
                    break
        elif slot >= 0:
            dt = update_candidate(pool, slot, camera, time, detection)
            if slot < ROBOT_SLOTS:
                vote_on_id(pool, slot, camera, time, label_of(detection))
            elif dt:
                update_ball_quality(pool, slot, time, dt)


@leaf_kernel
def _update_missing(pool: TrackPool, camera: int, time: float) -> None:
    """For the candidates that this camera leads, but has not detected in this frame."""
    timeout = max(_TENTATIVE_TIMEOUT, _MIN_TIMEOUT * pool.cameras[camera]["period"])
    for slot in range(SLOTS):
        candidate = pool.candidates[slot]
        if candidate["status"] != FREE and candidate["lead_camera"] == camera and candidate["last_seen"] < time:
            candidate["missed"] = True
            if candidate["status"] == TENTATIVE and time - candidate["last_seen"] > timeout:
                candidate["status"] = FREE
            elif candidate["status"] == REPORTED and is_hidden(candidate, pool.cameras, time):
                keep_outside_robots(pool, slot, time)


@kernel
def _report(pool: TrackPool, now: float, timeout: float) -> Table:
    slots, ranks = np.empty(SLOTS, np.int64), np.empty(SLOTS)
    count = 0
    for slot, candidate in enumerate(pool.candidates):
        if candidate["status"] == REPORTED:
            slots[count] = slot
            # Robots come first, by their labels. Balls rank above every label, the best one first.
            ranks[count] = candidate["label"] or 4 * IDS_PER_TEAM - ball_score(candidate, now)
            count += 1
    tracks = np.zeros(count, TRACK)
    for row, index in enumerate(np.argsort(ranks[:count])):
        _fill_track(tracks[row], pool, slots[index], now, timeout)
    return tracks


@inline_kernel
def _fill_track(track: np.void, pool: TrackPool, slot: int, now: float, timeout: float) -> None:
    candidate = pool.candidates[slot]
    position, velocity, track["position_variance"], track["velocity_variance"] = extrapolate(
        pool.positions[slot], now, model_of(slot)
    )
    position += candidate["report_offset"]
    track["x"], track["y"], track["z"] = position.real, position.imag, candidate["z"]
    track["vx"], track["vy"] = velocity.real, velocity.imag
    track["unseen"] = now - candidate["last_seen"]
    track["confidence"] = candidate["confidence"] * max(1 - track["unseen"] / timeout, 0.0)
    track["kind"], track["id"] = divmod(candidate["label"], IDS_PER_TEAM)
    if slot < ROBOT_SLOTS:
        heading = pool.headings[slot]
        yaw, rate, track["yaw_variance"], track["yaw_rate_variance"] = extrapolate(heading, now, HEADING_MOTION)
        track["yaw"] = (yaw.real + math.pi) % math.tau - math.pi
        track["yaw_rate"] = rate.real
