"""Clocks that differ by too little to show in the stamps alone, and what that does to a moving body's position.

A camera whose clock is off sees the body further along its path. Motion across the epipolar lines makes the rays miss,
in proportion to its speed, which measures the offset. Motion along them only falsifies the depth.
"""

import math
from collections.abc import Sequence

import numpy as np

from robocal_ros.arrays import Complexes, Floats, Ints, Table
from robocal_ros.geometry.helmert import squared_norm
from robocal_ros.geometry.triangulation import COLUMNS, triangulate_into
from robocal_ros.kernels import kernel, leaf_kernel
from robocal_ros.stereo.positioning.matching import pixel_of
from robocal_ros.stereo.positioning.optics import Optics

_MOST_ERROR = 0.025
"""Metres. Half of what a pose may ever be wrong by, since offsets tend to be underestimated."""
_STEP = 1e-3
"""Seconds, for derivatives."""
_LEAST_BIAS = 0.15
"""Pixels by which even a good rig's miss varies through the room, which may pass for an offset."""
_SMOOTHING = 0.25
"""An instant's share in the miss and its rate. Unsmoothed, the rate's noise would pass for motion."""
_MEMORY, _BRISK = 0.02, 25.0
"""An instant's share in the running sums. Once they are full it is halved at this many pixels a second, so that a
hover does not erase what motion has shown."""


class Clocks:
    def __init__(self, optics: Optics, names: Sequence[str]) -> None:
        self._cameras, self._bias, self._names = optics.cameras, max(optics.noise, _LEAST_BIAS), names
        self._recent, self._sums = np.zeros((len(names), 2), complex), np.zeros((len(names), 5), complex)
        self.fault = ""
        """From the first pose that is withheld, for as long as the offset lasts."""

    def spoil(self, blobs: Table, claims: Ints, lags: Floats) -> bool:
        """Learn from a body's blobs, and say whether its position is too far off. `lags` are the Synchroniser's."""
        camera, error = _worst_error(self._cameras, blobs, claims, self._bias, lags, self._recent, self._sums)
        if camera < 0:
            self.fault = ""
        elif error > _MOST_ERROR and not self.fault:
            other = self._names[1 - camera] if len(self._names) == 2 else "the others"
            self.fault = (
                f"the clocks of {self._names[camera]} and {other} seem to differ, which falsifies the depth at speed; "
                "synchronise the hosts' clocks, and have the drivers stamp the time of exposure"
            )
        return error > _MOST_ERROR


@kernel
def _worst_error(
    cameras: Floats, blobs: Table, claims: Ints, bias: float, lags: Floats, recent: Complexes, sums: Complexes
) -> tuple[int, float]:
    """The camera whose offset moves the body most, or -1 if none has one, and by how many metres."""
    worst, most = -1, -1.0
    for camera in range(len(cameras)):
        miss, rate, speed = _effects(cameras, blobs, claims, camera)
        recent[camera, 0] += _SMOOTHING * (miss - recent[camera, 0])
        recent[camera, 1] += _SMOOTHING * (rate - recent[camera, 1])
        miss, rate = recent[camera, 0], recent[camera, 1]
        share = _MEMORY * max(squared_norm(rate) / (squared_norm(rate) + _BRISK**2), 1 - sums[camera, 0].real)
        for k, term in enumerate((1 + 0j, miss, rate, miss * rate.conjugate(), rate * rate.conjugate())):
            sums[camera, k] += share * (term - sums[camera, k])
        offset = _offset(sums[camera], bias, (lags[camera] * len(lags) - lags.sum()) / (len(lags) - 1))
        if offset and abs(offset) * speed > most:
            worst, most = camera, abs(offset) * speed
    return worst, most


@leaf_kernel
def _offset(sums: Complexes, bias: float, lag: float) -> float:
    """Seconds ahead of the others: what the rays show, or else what late frames suggest and the rays do not rule out.

    It is the slope of the miss over its rate, so the miss that an imperfect calibration leaves counts for nothing.
    """
    weight = sums[0].real + 1e-12
    variance = abs(sums[4].real / weight - squared_norm(sums[2]) / weight**2) + 1e-6
    shown = -(sums[3].real / weight - (sums[1] * sums[2].conjugate()).real / weight**2) / variance
    doubt = bias / math.sqrt(variance)
    if abs(shown) > doubt:
        return shown
    return -lag if abs(shown + lag) < doubt else 0.0


@kernel
def _effects(cameras: Floats, blobs: Table, claims: Ints, camera: int) -> tuple[complex, complex, float]:
    """Means over the markers: the pixels by which one camera misses them, and, for each second that its view is taken
    later, the change of that and the metres that they move."""
    pixels, now, later = np.empty(len(cameras), np.complex128), np.empty(COLUMNS), np.empty(COLUMNS)
    miss, rate, speed, count = 0j, 0j, 0.0, 0
    for claim in claims:
        views = 0
        for k in range(len(cameras)):
            pixels[k], views = blobs[claim[k]]["pixel"] if claim[k] >= 0 else np.nan, views + (claim[k] >= 0)
        if claim[camera] < 0 or views < 2:
            continue
        triangulate_into(cameras, pixels, now)
        gap = pixels[camera] - pixel_of(cameras[camera], now[0], now[1], now[2])
        pixels[camera] += blobs[claim[camera]]["velocity"] * _STEP
        triangulate_into(cameras, pixels, later)
        change = pixels[camera] - pixel_of(cameras[camera], later[0], later[1], later[2]) - gap
        if math.isfinite(change.real):
            miss, rate, count = miss + gap, rate + change * (1 / _STEP), count + 1
            speed += math.sqrt((later[0] - now[0]) ** 2 + (later[1] - now[1]) ** 2 + (later[2] - now[2]) ** 2) / _STEP
    share = 1 / max(count, 1)
    return miss * share, rate * share, speed * share
