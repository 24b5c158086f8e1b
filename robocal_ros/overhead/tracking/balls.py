"""Which balls are reported. A false ball flickers, lies still or rides on a robot; a real one lasts, and rolls."""

import math

import numpy as np

from robocal_ros.geometry.helmert import squared_norm
from robocal_ros.kernels import inline_kernel, leaf_kernel
from robocal_ros.overhead.tracking.pool import FREE, REPORTED, ROBOT_SLOTS, SLOTS, TENTATIVE, TrackPool

# The score
_QUALITY_MEMORY = 20  # Detections over which the quality is averaged. It starts at 0, so a new ball must last.
_MAX_FLICKER = 4  # Frames. A longer gap is a robot in the way, and lowers the quality no further.
_MIN_ROLLING_SPEED = 0.3  # Metres per second, beyond three standard deviations, so that noise is not rolling.
_CLEAR_OF_ROBOTS = 0.25  # Metres. A robot's marker that is taken for a ball lies nearer to it, even with parallax.
_ROLLING_BONUS = 0.6  # The share by which rolling raises the score, so that the ball in play wins over a spare one.
_ROLLING_MEMORY = 20.0  # Seconds over which that bonus fades. It must outlast a stoppage of play.

# The choice
_MIN_DETECTIONS = 6  # Before a ball is reported. Most false balls flicker for fewer.
_REPLACE_FACTOR = 1.15  # A ball needs this many times the score of another to replace it, so the two do not alternate.
_MAX_SPEED = 10.0  # Metres per second. No kick is faster.
_MIN_KICKED_DETECTIONS = 3  # Enough to show that a new ball rolls away from where the reported one vanished.
_MIN_PLACED_TIME = 0.3  # Seconds that a new ball must last to replace a vanished one anywhere, as when put by hand.


@leaf_kernel
def update_ball_quality(pool: TrackPool, slot: int, time: float, dt: float) -> None:
    """Call this after each detection that updated the ball's filter, `dt` seconds after the one before."""
    ball, state = pool.candidates[slot], pool.positions[slot]
    frames = min(max(dt / pool.cameras[ball["lead_camera"]]["period"], 1.0), _MAX_FLICKER)
    ball["quality"] += ((1 + ball["confidence"]) / 2 / frames - ball["quality"]) / _QUALITY_MEMORY
    if ball["detections"] >= _MIN_DETECTIONS and _is_rolling(state):
        for robot in range(ROBOT_SLOTS):
            exists = pool.candidates[robot]["status"] != FREE
            if exists and squared_norm(pool.positions[robot]["p"] - state["p"]) < _CLEAR_OF_ROBOTS**2:
                return
        ball["last_rolled"] = time


@inline_kernel
def _is_rolling(state: np.void) -> bool:
    return abs(state["v"]) > _MIN_ROLLING_SPEED + 3 * math.sqrt(abs(state["vv"]))


@inline_kernel
def ball_score(ball: np.void, time: float) -> float:
    return ball["quality"] * (1 + _ROLLING_BONUS * math.exp(min(ball["last_rolled"] - time, 0.0) / _ROLLING_MEMORY))


@leaf_kernel
def choose_balls(pool: TrackPool, time: float, wanted: int) -> None:
    """Report the `wanted` balls with the highest scores. At most one changes in a frame."""
    balls = pool.candidates
    reported = 0
    worst = best = -1  # The slots of the worst reported ball, and of the best tentative one.
    for slot in range(ROBOT_SLOTS, SLOTS):
        ball = balls[slot]
        if ball["status"] == REPORTED:
            reported += 1
            if worst < 0 or ball_score(ball, time) < ball_score(balls[worst], time):
                worst = slot
        elif ball["status"] == TENTATIVE and not ball["missed"]:
            if _replace_vanished_ball(pool, slot):
                return
            is_best = best < 0 or ball_score(ball, time) > ball_score(balls[best], time)
            if is_best and ball["detections"] >= _MIN_DETECTIONS:
                best = slot
    if reported > wanted:
        balls[worst]["status"] = TENTATIVE
    elif best >= 0 and reported < wanted:
        balls[best]["status"] = REPORTED
    elif best >= 0 and reported and ball_score(balls[best], time) > _REPLACE_FACTOR * ball_score(balls[worst], time):
        balls[best]["status"], balls[worst]["status"] = REPORTED, TENTATIVE


@leaf_kernel
def _replace_vanished_ball(pool: TrackPool, slot: int) -> bool:
    """If a reported ball vanished before this one appeared, this one may be the same ball. Returns whether it is."""
    ball, state = pool.candidates[slot], pool.positions[slot]
    if ball["detections"] < _MIN_KICKED_DETECTIONS:
        return False
    placed = ball["detections"] >= _MIN_DETECTIONS and ball["last_seen"] - ball["first_seen"] > _MIN_PLACED_TIME
    for other in range(ROBOT_SLOTS, SLOTS):
        old = pool.candidates[other]
        if old["status"] == REPORTED and old["last_seen"] < ball["first_seen"]:
            max_distance = _MAX_SPEED * (ball["last_seen"] - old["last_seen"])
            kicked = abs(state["p"] - pool.positions[other]["p"]) < max_distance and _is_rolling(state)
            if kicked or placed:
                ball["quality"], ball["last_rolled"] = old["quality"], old["last_rolled"]
                ball["status"], old["status"] = REPORTED, FREE
                return True
    return False
