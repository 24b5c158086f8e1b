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
from robocal_ros.field_lines.view import FieldView
from robocal_ros.geometry.camera import Camera, onto_plane
from robocal_ros.geometry.lens import Lens

# The parameters: where the optical axis meets the floor; the turn about the vertical; the tilt, as a rotation vector;
# and the logs of the height and of the pixels per metre. Then come the eight of `_LENS_DEVIATIONS`.
AIM_X, AIM_Y, YAW, TILT_X, TILT_Y, HEIGHT, ZOOM, AXIS_U, AXIS_V, STRETCH = range(10)
_MAX_LOG = 12.0  # It bounds the two logs, which the fit of a wrong guess can send anywhere.
_DOWNWARDS = np.diag([1.0, -1, -1])  # The rotation of a camera that looks straight down.

# Standard deviations of the prior
_LOOSE = 3.0  # For the parameters that the lines always fix.
# For a lens, in half diagonals: the optical axis from the image's middle; the pixels from square, which also covers a
# field that was laid a little long; the three radial terms; and the two tangential ones.
_LENS_DEVIATIONS = np.array([0.025, 0.025, 0.002, 0.3, 0.06, 0.03, 0.0007, 0.0007])
# In a cropped image the axis may be anywhere. With a slant, that can imitate a stretch, so the lines must tell both.
_CROPPED_DEVIATIONS = np.array([0.4, 0.4, 0.02, *_LENS_DEVIATIONS[3:]])

# Very wide lenses
_WIDE = 1.3  # Above this `diagonal_growth`, a polynomial folds back inside the image, so the rational model is used.
_FISHEYE = 1.8  # That model's k4 is this multiple of the first radial term, negated, as in a fisheye.


@dataclass(frozen=True)
class CameraModel:
    view: FieldView
    lens: Lens | None  # If it is known, the parameters end with HEIGHT.
    diagonal_growth: float = 1.0  # The rough factor by which the image's diagonal grows when it is undistorted.
    cropped: bool = False  # Whether the image is cut from one side of the lens's view, as by a region of interest.

    def camera(self, parameters: Floats) -> Camera:
        rotation = _rotation(*parameters[TILT_X:HEIGHT], 0) @ _rotation(0, 0, parameters[YAW]) @ _DOWNWARDS
        height, *zoom = np.exp(parameters[HEIGHT:AXIS_U].clip(-_MAX_LOG, _MAX_LOG))
        distance = height / -rotation[2, 2]
        position = np.array([*parameters[:YAW], 0]) - distance * rotation[:, 2]
        lens = self.lens or self._lens(distance * zoom[0], parameters[AXIS_U:])
        return Camera(*self.view.size, lens, rotation, position)

    def ground(self, parameters: Floats, pixels: Floats, height: float = 0.0) -> Floats:
        """(n, 2) metres on the field, where the rays of (n, 2) pixels are `height` above the floor."""
        return as_pairs(onto_plane(self.camera(parameters), as_complex(pixels), height))

    def parameters(self, rotation: Floats, position: Floats, focal: float) -> Floats:
        """For a camera at that pose on the field. An unknown lens starts with `focal` pixels and no distortion."""
        axis = rotation[:, 2]
        distance = position[2] / -axis[2]
        sideways = math.hypot(axis[0], axis[1])
        tilt = np.array([axis[1], -axis[0], 0]) * math.atan2(sideways, -axis[2]) / (sideways + 1e-12)
        x, y, _ = _rotation(*-tilt) @ rotation[:, 0]
        pose = [*(position + distance * axis)[:2], math.atan2(y, x), *tilt[:2], math.log(position[2])]
        return np.array(pose if self.lens else [*pose, math.log(focal / distance), *np.zeros(len(_LENS_DEVIATIONS))])

    def prior(self, around: Floats, height: float, height_deviation: float) -> GaussianPrior:
        """Loosely `around` some parameters. `height` is in metres, and `height_deviation` is a share of it."""
        lens = _CROPPED_DEVIATIONS if self.cropped else _LENS_DEVIATIONS
        mean = np.array([*around[:HEIGHT], math.log(height), *around[ZOOM : ZOOM + 1], *np.zeros(len(lens))])
        deviation = np.array([*np.full(HEIGHT, _LOOSE), height_deviation, _LOOSE, *lens])
        return GaussianPrior(mean[: self.count], deviation[: self.count])

    @property
    def count(self) -> int:
        return ZOOM if self.lens else AXIS_U + len(_LENS_DEVIATIONS)

    def _lens(self, focal: float, terms: Floats) -> Lens:
        u, v, stretch, k1, k2, k3, p1, p2 = terms
        centre = self.view.middle + self.view.half_diagonal * complex(u, v)
        ratio = focal / self.view.half_diagonal
        matrix = np.array([[focal, 0, centre.real], [0, focal * (1 + stretch), centre.imag], [0, 0, 1]])
        if self.diagonal_growth > _WIDE:
            k4 = -_FISHEYE * k1
            k2, k3 = k2 / self.diagonal_growth**4, k3 / self.diagonal_growth**6
        else:  # a barrel lens has a second term of about the first one's square
            k4 = 0.0
            k2 += min(k1, 0) ** 2
        distortion = np.array([k1 + k4, k2, p1, p2, k3, k4, 0, 0]) * ratio ** np.array([2, 4, 1, 1, 6, 2, 0, 0])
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
