"""A camera as a vector of parameters, chosen so that what the lines cannot tell is one of them.

From straight above, a higher camera with a longer lens gives the same image. So the scale of the image and its
distortion are stated in pixels, and the focal length follows from the height.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from robocal_ros.arrays import Complexes, Floats
from robocal_ros.field_lines.fit import GaussianPrior
from robocal_ros.geometry.camera import Camera, onto_plane
from robocal_ros.geometry.lens import Lens
from robocal_ros.overhead.calibration.view import FieldView

AIM_X, AIM_Y, YAW, TILT_X, TILT_Y, HEIGHT, ZOOM, AXIS_U, AXIS_V, OBLONG = range(10)
"""Where the optical axis meets the floor; the turn about the vertical, then the tilt as a rotation vector; and the logs
of the height and of the pixels per metre. Then come the eight of `_LENS`."""

_LOOSE = 3.0
"""Of the parameters that the lines always fix."""
_LENS = np.array([0.025, 0.025, 0.002, 0.3, 0.06, 0.03, 0.0007, 0.0007])
"""How far lenses stray, in half diagonals of the image: the optical axis from its middle; the pixels from square,
which also covers a field that was laid a little long; the three radial terms; and the two tangential ones."""
_CROPPED_LENS = np.array([0.4, 0.4, 0.02, *_LENS[3:]])
"""The axis may be anywhere. With a slant, that can stand in for other proportions, so these are left to the lines."""
_WIDE, _FISHEYE = 1.3, 1.8
"""From this reach on, a polynomial folds back before the image's corners. The rational model is then used, with the
denominator that a fisheye has: this multiple of the first term."""
_WILD = 12.0
"""Bounds the logs, which the fit of a wrong guess can send anywhere."""
_DOWNWARDS = np.diag([1.0, -1, -1])


@dataclass(frozen=True)
class CameraModel:
    view: FieldView
    lens: Lens | None
    """If it is known, the parameters end with HEIGHT."""
    reach: float = 1.0
    """Roughly, by what factor the image's diagonal grows when the distortion is taken out."""
    cropped: bool = False
    """Whether the image is cut from one side of the lens's view, as by a sensor's region of interest."""

    def camera(self, parameters: Floats) -> Camera:
        rotation = _rotation(*parameters[TILT_X:HEIGHT], 0) @ _rotation(0, 0, parameters[YAW]) @ _DOWNWARDS
        height, *zoom = np.exp(parameters[HEIGHT:AXIS_U].clip(-_WILD, _WILD))
        distance = height / -rotation[2, 2]
        position = np.array([*parameters[:YAW], 0]) - distance * rotation[:, 2]
        lens = self.lens or self._lens(distance * zoom[0], parameters[AXIS_U:])
        return Camera(*self.view.size, lens, rotation, position)

    def ground(self, parameters: Floats, pixels: Floats, height: float = 0.0) -> Floats:
        """(n, 2) points under (n, 2) pixels, as the line fit takes them."""
        return as_pairs(onto_plane(self.camera(parameters), as_complex(pixels), height))

    def parameters(self, rotation: Floats, position: Floats, focal: float) -> Floats:
        """For a camera at that pose. An unknown lens starts with `focal` pixels and no distortion."""
        axis = rotation[:, 2]
        distance, sideways = position[2] / -axis[2], math.hypot(axis[0], axis[1])
        tilt = np.array([axis[1], -axis[0], 0]) * math.atan2(sideways, -axis[2]) / (sideways + 1e-12)
        x, y, _ = _rotation(*-tilt) @ rotation[:, 0]
        pose = [*(position + distance * axis)[:2], math.atan2(y, x), *tilt[:2], math.log(position[2])]
        return np.array(pose if self.lens else [*pose, math.log(focal / distance), *np.zeros(len(_LENS))])

    def prior(self, around: Floats, height: float, doubt: float) -> GaussianPrior:
        """`doubt` is the standard deviation of the `height`, as a share of it."""
        mean = np.array([*around[:HEIGHT], math.log(height), *around[ZOOM : ZOOM + 1], *np.zeros(len(_LENS))])
        deviation = np.array([*np.full(HEIGHT, _LOOSE), doubt, _LOOSE, *(_CROPPED_LENS if self.cropped else _LENS)])
        return GaussianPrior(mean[: self.count], deviation[: self.count])

    @property
    def count(self) -> int:
        return ZOOM if self.lens else AXIS_U + len(_LENS)

    def _lens(self, focal: float, terms: Floats) -> Lens:
        u, v, oblong, k1, k2, k3, p1, p2 = terms
        centre, ratio = self.view.middle + self.view.radius * complex(u, v), focal / self.view.radius
        matrix = np.array([[focal, 0, centre.real], [0, focal * (1 + oblong), centre.imag], [0, 0, 1]])
        if self.reach > _WIDE:
            below, k2, k3 = -_FISHEYE * k1, k2 / self.reach**4, k3 / self.reach**6
        else:  # a barrel lens has a second term of about the first one's square
            below, k2 = 0.0, k2 + min(k1, 0) ** 2
        distortion = np.array([k1 + below, k2, p1, p2, k3, below, 0, 0]) * ratio ** np.array([2, 4, 1, 1, 6, 2, 0, 0])
        return Lens(matrix, distortion, False)


def _rotation(*vector: float) -> Floats:
    """A fit needs thousands, and SciPy's takes several times as long."""
    return cv2.Rodrigues(np.array(vector, float))[0]


def half_turned(parameters: Floats) -> Floats:
    """The camera that sees the same of a symmetric field, from across the centre spot."""
    turned = parameters.copy()
    turned[[AIM_X, AIM_Y, TILT_X, TILT_Y]] *= -1
    turned[YAW] += math.pi
    return turned


def as_complex(points: Floats) -> Complexes:
    return points[:, 0] + 1j * points[:, 1]


def as_pairs(points: Complexes) -> Floats:
    return points[:, None].view(float)
