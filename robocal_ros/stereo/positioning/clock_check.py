"""Finds clock offsets that are too small to show in the stamps, and the error that they cause in a moving body.

A camera whose clock is off sees the body further along its path. Motion across the epipolar lines makes its ray miss
the others, in proportion to the speed. So the offset is the slope of the miss over the rate at which it would grow, and
a constant miss from the calibration does not count. Motion along the epipolar lines only gives a false depth.
"""

import math
from collections.abc import Sequence

import numpy as np

from robocal_ros.arrays import Complexes, Floats, Ints, Table
from robocal_ros.geometry.helmert import squared_norm
from robocal_ros.geometry.triangulation import COLUMNS, triangulate_into
from robocal_ros.kernels import kernel, leaf_kernel
from robocal_ros.stereo.positioning.matching import RigGeometry, pixel_of

_MAX_ERROR = 0.025  # Metres. Half of what a pose may ever be wrong by, because offsets tend to be underestimated.
_MIN_BIAS = 0.15  # Pixels by which even a good rig's miss varies through the room, which may pass for an offset.
_TIME_STEP = 1e-3  # Seconds, for numerical derivatives.
_SMOOTHING = 0.25  # An instant's share in the miss and its rate. Without smoothing, noise would pass for motion.
_REGRESSION_SHARE = 0.02  # An instant's share in the sums of the regression, in fast motion.
_HALF_SHARE_RATE = 25.0  # Pixels per second at which that share is halved, so that a hover does not erase the sums.


class ClockCheck:
    def __init__(self, rig: RigGeometry, names: Sequence[str]) -> None:
        self._cameras = rig.cameras
        self._bias = max(rig.noise, _MIN_BIAS)
        self._names = names
        self._smoothed = np.zeros((len(names), 2), complex)  # Each camera's miss and its rate.
        self._sums = np.zeros((len(names), 5), complex)  # Of 1, miss, rate, miss times rate, and rate squared.
        self.fault = ""  # It is set from the first pose that is withheld, for as long as the offset lasts.

    def accepts(self, blobs: Table, assignment: Ints, lags: Floats) -> bool:
        """Learn from the blobs of a PoseFit, and say whether it is accurate. `lags` are those of `ArrivalLags`."""
        camera, error = _worst_error(self._cameras, blobs, assignment, self._bias, lags, self._smoothed, self._sums)
        too_large = error > _MAX_ERROR
        if camera < 0:
            self.fault = ""
        elif too_large and not self.fault:
            other = self._names[1 - camera] if len(self._names) == 2 else "the others"
            self.fault = (
                f"the clocks of {self._names[camera]} and {other} seem to differ, which falsifies the depth at speed; "
                "synchronise the hosts' clocks, and have the drivers stamp the time of exposure"
            )
        return not too_large


@kernel
def _worst_error(
    cameras: Floats, blobs: Table, assignment: Ints, bias: float, lags: Floats, smoothed: Complexes, sums: Complexes
) -> tuple[int, float]:
    """The camera whose offset moves the body most, or -1 if none has one, and by how many metres."""
    worst_camera, worst_error = -1, -1.0
    for camera in range(len(cameras)):
        miss, rate, speed = _effect_of_delay(cameras, blobs, assignment, camera)
        smoothed[camera, 0] += _SMOOTHING * (miss - smoothed[camera, 0])
        smoothed[camera, 1] += _SMOOTHING * (rate - smoothed[camera, 1])
        miss, rate = smoothed[camera, 0], smoothed[camera, 1]
        motion = squared_norm(rate) / (squared_norm(rate) + _HALF_SHARE_RATE**2)
        share = _REGRESSION_SHARE * max(motion, 1 - sums[camera, 0].real)  # Empty sums fill up even in a hover.
        for k, term in enumerate((1 + 0j, miss, rate, miss * rate.conjugate(), rate * rate.conjugate())):
            sums[camera, k] += share * (term - sums[camera, k])
        lag_behind_others = (lags[camera] * len(lags) - lags.sum()) / (len(lags) - 1)
        offset = _clock_offset(sums[camera], bias, lag_behind_others)
        if offset and abs(offset) * speed > worst_error:
            worst_camera, worst_error = camera, abs(offset) * speed
    return worst_camera, worst_error


@leaf_kernel
def _clock_offset(sums: Complexes, bias: float, lag: float) -> float:
    """Seconds ahead of the others: what the rays show, or else what its lag suggests and the rays do not rule out."""
    weight = sums[0].real + 1e-12
    rate_variance = abs(sums[4].real / weight - squared_norm(sums[2]) / weight**2) + 1e-6
    offset = -(sums[3].real / weight - (sums[1] * sums[2].conjugate()).real / weight**2) / rate_variance
    uncertainty = bias / math.sqrt(rate_variance)
    if abs(offset) > uncertainty:
        return offset
    return -lag if abs(offset + lag) < uncertainty else 0.0


@kernel
def _effect_of_delay(cameras: Floats, blobs: Table, assignment: Ints, camera: int) -> tuple[complex, complex, float]:
    """The pixels by which one camera misses the markers; and, for each second that its view is taken later, the change
    of that miss and the metres by which the triangulated markers move. All are means over the markers."""
    pixels = np.empty(len(cameras), np.complex128)
    now, later = np.empty(COLUMNS), np.empty(COLUMNS)
    miss, rate, speed, count = 0j, 0j, 0.0, 0
    for marker_blobs in assignment:
        views = 0
        for k in range(len(cameras)):
            pixels[k] = blobs[marker_blobs[k]]["pixel"] if marker_blobs[k] >= 0 else np.nan
            views += marker_blobs[k] >= 0
        if marker_blobs[camera] < 0 or views < 2:
            continue
        triangulate_into(cameras, pixels, now)
        miss_now = pixels[camera] - pixel_of(cameras[camera], now[0], now[1], now[2])
        pixels[camera] += blobs[marker_blobs[camera]]["velocity"] * _TIME_STEP
        triangulate_into(cameras, pixels, later)
        change = pixels[camera] - pixel_of(cameras[camera], later[0], later[1], later[2]) - miss_now
        if math.isfinite(change.real):
            miss += miss_now
            rate += change * (1 / _TIME_STEP)
            shift = math.sqrt((later[0] - now[0]) ** 2 + (later[1] - now[1]) ** 2 + (later[2] - now[2]) ** 2)
            speed += shift / _TIME_STEP
            count += 1
    share = 1 / max(count, 1)
    return miss * share, rate * share, speed * share
