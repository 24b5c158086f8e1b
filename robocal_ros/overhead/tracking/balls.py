"""Which candidates are balls. A ghost flickers, lies still or rides on a robot; a ball lasts, and rolls by itself."""

import math

import numpy as np

from robocal_ros.geometry.helmert import squared_norm
from robocal_ros.kernels import inline_kernel, leaf_kernel
from robocal_ros.overhead.tracking.pool import ROBOT_SLOTS, SLOTS, Pool

_PROOF = 6
"""Detections before a ball is shown."""
_MEMORY = 20
"""Detections over which quality is averaged, from 0."""
_LONGEST_FLICKER = 4
"""Frames. A longer gap is a robot in the way, and counts no worse."""
_ROLLING = 0.3
"""Metres a second, beyond three standard deviations."""
_FREE = 0.25
"""Metres from every robot. A marker that is taken for a ball lands within this, for all its parallax."""
_ROLLED_BONUS, _ROLLED_MEMORY = 0.6, 20.0
"""What having rolled adds to a standing, as a share, and the seconds over which that fades."""
_MARGIN = 1.15
"""The factor in standing that it takes to replace a ball, so that two like ones do not alternate."""
_FASTEST = 10.0
"""Metres a second."""
_KICKED_PROOF, _PLACED = 3, 0.3
"""What shows that a ball which has vanished is the one that has appeared since: detections if it rolls and can have
got there, and else seconds."""


@leaf_kernel
def rate_ball(pool: Pool, slot: int, time: float, step: float) -> None:
    """Call this after each detection that moved the ball's filter, `step` seconds after the last."""
    ball, place = pool.candidates[slot], pool.places[slot]
    frames = min(max(step / pool.cameras[ball["leader"]]["period"], 1.0), _LONGEST_FLICKER)
    ball["quality"] += ((1 + ball["confidence"]) / 2 / frames - ball["quality"]) / _MEMORY
    if ball["hits"] >= _PROOF and _is_rolling(place):
        for other in range(ROBOT_SLOTS):
            if pool.candidates[other]["alive"] and squared_norm(pool.places[other]["p"] - place["p"]) < _FREE**2:
                return
        ball["rolled"] = time


@inline_kernel
def _is_rolling(place: np.void) -> bool:
    return abs(place["v"]) > _ROLLING + 3 * math.sqrt(abs(place["vv"]))


@inline_kernel
def standing(ball: np.void, time: float) -> float:
    return ball["quality"] * (1 + _ROLLED_BONUS * math.exp(min(ball["rolled"] - time, 0.0) / _ROLLED_MEMORY))


@leaf_kernel
def elect_balls(pool: Pool, time: float, wanted: int) -> None:
    """At most one ball changes in a frame."""
    balls, shown, weakest, best = pool.candidates, 0, -1, -1
    for slot in range(ROBOT_SLOTS, SLOTS):
        ball = balls[slot]
        if ball["alive"] and ball["shown"]:
            shown += 1
            if weakest < 0 or standing(ball, time) < standing(balls[weakest], time):
                weakest = slot
        elif ball["alive"] and not ball["missed"]:
            if _take_place_of_lost_ball(pool, slot):
                return
            if ball["hits"] >= _PROOF and (best < 0 or standing(ball, time) > standing(balls[best], time)):
                best = slot
    if shown > wanted:
        balls[weakest]["shown"] = False
    elif best >= 0 and shown < wanted:
        balls[best]["shown"] = True
    elif best >= 0 and shown and standing(balls[best], time) > _MARGIN * standing(balls[weakest], time):
        balls[best]["shown"], balls[weakest]["shown"] = True, False


@leaf_kernel
def _take_place_of_lost_ball(pool: Pool, slot: int) -> bool:
    ball, place = pool.candidates[slot], pool.places[slot]
    if ball["hits"] < _KICKED_PROOF:
        return False
    for other in range(ROBOT_SLOTS, SLOTS):
        lost = pool.candidates[other]
        if lost["alive"] and lost["shown"] and lost["seen"] < ball["born"]:
            reachable = abs(place["p"] - pool.places[other]["p"]) < _FASTEST * (ball["seen"] - lost["seen"])
            if (reachable and _is_rolling(place)) or (ball["hits"] >= _PROOF and ball["seen"] - ball["born"] > _PLACED):
                ball["shown"], ball["quality"], ball["rolled"] = True, lost["quality"], lost["rolled"]
                lost["alive"] = False
                return True
    return False
