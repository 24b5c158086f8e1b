"""A Division A match: robots that race between random places and collide, and a ball that is shot about."""

from itertools import count

import numpy as np

from robocal_ros.arrays import Complexes, Floats, Table
from robocal_ros.files.documents import read_field
from robocal_ros.overhead.detections import BALL, BLUE, YELLOW
from robocal_ros.overhead.pattern import BALL_RADIUS
from robocal_ros.overhead.tracking.tracks import ROBOT_RADIUS, TRACK

FIELD = "ssl_div_a"
_STEP = 0.001  # Seconds. In one step, even the ball moves by much less than its radius.

# Robots
ROBOT_SPEED = 3.0  # Metres per second, as the league's fast robots drive.
_ACCELERATION = 4.0  # Metres per square second, at most.
_SPIN = 6.0  # Radians per second, at most.
_SPIN_UP = 30.0  # Radians per square second, at most.
_HEIGHT = 0.15  # Metres: the most that the rules allow.
_ROBOT_BOUNCE = 0.2  # The coefficient of restitution between two robots.

# The ball
BALL_SPEED = 6.5  # Metres per second: the most that the rules allow for a shot.
_FRICTION = 0.6  # Metres per square second, by which it slows down on the carpet.
_SHOT_PERIOD = 1.5  # Seconds between shots.
_BALL_BOUNCE = 0.6  # The coefficient of restitution at a robot or a wall.


class Match:
    """No robot avoids another. Collisions and shots change velocities within a millisecond. The ball is last."""

    def __init__(self, seconds: float, robots: int = 22, seed: int = 0) -> None:
        self._rng = rng = np.random.default_rng(seed)
        self._half = complex(*read_field(FIELD).corner)
        self._things = things = np.zeros(robots + 1, TRACK)
        things["kind"] = [*np.resize([BLUE, YELLOW], robots), BALL]
        things["z"] = [_HEIGHT] * robots + [BALL_RADIUS]
        for team in (BLUE, YELLOW):
            members = things["kind"] == team
            things["id"][members] = rng.permutation(16)[: members.sum()]
        things["confidence"] = 1
        self.collisions = 0
        """The number of collisions between robots at more than 0.5 m/s."""
        self._places, self._yaws = self._play(round(seconds / _STEP) + 2)

    def truth(self, time: float) -> Table:
        """TRACK rows, always in the same order."""
        index = int(np.clip(time // _STEP, 0, len(self._places) - 2))
        things = self._things.copy()
        rest = time - index * _STEP
        velocity, spin = (np.diff(path[index : index + 2], axis=0)[0] / _STEP for path in (self._places, self._yaws))
        at, yaw = self._places[index] + rest * velocity, self._yaws[index] + rest * spin
        things["x"], things["y"], things["vx"], things["vy"] = at.real, at.imag, velocity.real, velocity.imag
        things["yaw"], things["yaw_rate"] = np.angle(np.exp(1j * yaw)), spin
        return things

    def _anywhere(self, number: int) -> Complexes:
        x, y = self._rng.uniform(-0.97, 0.97, (2, number))
        return x * self._half.real + 1j * y * self._half.imag

    def _play(self, steps: int) -> tuple[Complexes, Floats]:
        rng = self._rng
        size = len(self._things)
        at = next(p for p in (self._anywhere(size) for _ in count()) if np.sort(abs(p - p[:, None]))[:, 1].min() > 0.3)
        goals = self._anywhere(size)
        velocity = ROBOT_SPEED * rng.random(size) * -at / abs(at)
        yaw, spin, wanted_spin = rng.uniform(-3, 3, size), np.zeros(size), np.zeros(size)
        places, yaws = np.empty((steps, size), complex), np.empty((steps, size))
        for step in range(steps):
            places[step], yaws[step] = at, yaw
            if step % 100 == 0:
                goals = np.where((abs(goals - at) < 0.1) | (rng.random(size) < 0.03), self._anywhere(size), goals)
                wanted_spin = np.where(rng.random(size) < 0.1, rng.uniform(-_SPIN, _SPIN, size), wanted_spin)
            if step % round(_SHOT_PERIOD / _STEP) == 0:
                velocity[-1] = BALL_SPEED * np.exp(1j * np.angle(self._anywhere(1)[0] / 2 - at[-1]))
            way = goals - at
            wanted = _at_most(np.sqrt(_ACCELERATION / (abs(way) + 0.01)) * way, ROBOT_SPEED)
            change = _at_most(wanted - velocity, _ACCELERATION * _STEP)
            change[-1] = _at_most(-velocity[-1:], _FRICTION * _STEP)[0]
            velocity += change
            spin[:-1] += np.clip(wanted_spin - spin, -_SPIN_UP * _STEP, _SPIN_UP * _STEP)[:-1]
            self._collide(at, velocity)
            velocity[:-1] = _at_most(velocity[:-1], ROBOT_SPEED)
            at, yaw = at + _STEP * velocity, yaw + _STEP * spin
        return places, yaws

    def _collide(self, at: Complexes, velocity: Complexes) -> None:
        ball = len(at) - 1
        gaps = abs(at - at[:, None])
        gaps[:, ball] += ROBOT_RADIUS - BALL_RADIUS
        for i, j in zip(*np.nonzero(np.triu(gaps < 2 * ROBOT_RADIUS, 1)), strict=True):
            normal = (at[j] - at[i]) / abs(at[j] - at[i])
            closing = max(((velocity[i] - velocity[j]) * normal.conjugate()).real, 0)
            if j == ball:
                velocity[j] += (1 + _BALL_BOUNCE) * closing * normal
            else:
                velocity[[i, j]] += np.array([-1, 1]) * (1 + _ROBOT_BOUNCE) / 2 * closing * normal
                self.collisions += int(closing > 0.5)
        for outward, wall in ((1, self._half.real + 0.2), (1j, self._half.imag + 0.2)):
            depth, speed = (at * np.conj(outward)).real, (velocity * np.conj(outward)).real
            velocity -= (1 + _BALL_BOUNCE) * outward * speed * ((abs(depth) > wall) & (depth * speed > 0))


def _at_most(vectors: Complexes, length: float) -> Complexes:
    return vectors * (length / np.maximum(abs(vectors), length))
