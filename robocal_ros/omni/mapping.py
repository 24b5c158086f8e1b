"""From a pixel of an omnidirectional image to the floor around the robot, and back.

A pixel's offset d from the mirror's axis, in units of `radius`, shows the floor at d / (g(|d|) + tilt . d). The profile
g is any curve; it falls to zero at the horizon, where the distance itself would have a pole.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from robocal_ros.arrays import Floats
from robocal_ros.geometry.pose2d import from_field, rotation, to_field
from robocal_ros.kernels import kernel

PROFILE_RADII = np.linspace(0, 1.6, 161)  # Where the profile is tabulated. The farthest lines lie near 1.
_PER_RADIUS = 1 / float(PROFILE_RADII[1])


@dataclass(frozen=True)
class Mapping:
    centre: tuple[float, float]  # The pixel on the mirror's axis.
    radius: float  # Pixels from there to about the farthest lines.
    profile: Floats  # g at `PROFILE_RADII`, in 1/m.
    mirrored: bool = True  # Whether the robot's left is to the right of its front in the image.
    mount_yaw: float = 0.0  # From the robot's front to the direction that is up in the image, anticlockwise.
    tilt: tuple[float, float] = (0.0, 0.0)
    """The mirror's lean in radians, divided by its height; forwards and to the left before `mount_yaw`."""
    perspective: tuple[float, float] = (0.0, 0.0)  # From a camera that does not look straight along the mirror's axis.
    stretch: tuple[float, float] = (0.0, 0.0)
    """From pixels that are not square: along the image's axes, and along its diagonals."""
    height: float = 0.75
    """Metres. It puts the robot's origin below the mirror, and not where a leaning axis meets the floor."""

    def to_ground(self, pixels: Floats) -> Floats:
        """(n, 2) metres in the robot's frame for (n, 2) pixels; NaN at and above the horizon."""
        a, b = self.stretch
        hand = 1.0 if self.mirrored else -1.0
        axes = (b * hand / self.radius, -(1 + a) / self.radius, (1 - a) * hand / self.radius, -b / self.radius)
        terms = np.array([*self.centre, *axes, *self.perspective, *self.tilt, self.height, self.mount_yaw])
        return _to_ground(terms, self.profile, np.ascontiguousarray(pixels, dtype=float))

    def to_pixels(self, ground: Floats) -> Floats:
        """(n, 2) pixels that show (n, 2) metres in the robot's frame; NaN for points beyond the profile."""
        tilt = np.array(self.tilt)
        level = ground @ rotation(self.mount_yaw) + self.height**2 * tilt
        distance = np.hypot(*level.T) + 1e-12
        angles = np.maximum.accumulate(np.arctan2(PROFILE_RADII, self.profile))
        radii = np.interp(np.arctan2(distance, 1 - level @ tilt), angles, PROFILE_RADII, right=np.nan)
        offsets = level * (radii / distance)[:, None]
        offsets /= 1 - (offsets @ self.perspective)[:, None]
        a, b = self.stretch
        return self.centre + self.radius * offsets @ np.linalg.inv(image_axes(self.mirrored) @ [[1 + a, b], [b, 1 - a]])

    def to_field(self, pose: Floats, pixels: Floats) -> Floats:
        """As `to_ground`, but in the field's frame, for a robot at `pose`."""
        return to_field(pose, self.to_ground(pixels))

    def field_to_pixels(self, pose: Floats, points: Floats) -> Floats:
        """As `to_pixels`, but from the field's frame, for a robot at `pose`."""
        return self.to_pixels(from_field(pose, points))

    def profile_derivatives(self, pixels: Floats, changes: Floats) -> Floats:
        """(k, n, 2): the derivatives of `to_ground` by k curves that are added to the profile; 0 above the horizon."""
        # With no height the floor is at d / denominator. Adding one to the profile reveals that denominator and |d|.
        level, lowered = (replace(self, height=0.0, profile=self.profile + add).to_ground(pixels) for add in (0, 1))
        distance, nearer = np.hypot(*level.T), np.hypot(*lowered.T)
        inverse_denominator = np.nan_to_num(distance / (nearer + 1e-300) - 1)
        place = np.nan_to_num(nearer * (1 + 1 / np.maximum(inverse_denominator, 1e-9))) * _PER_RADIUS
        knot = np.minimum(place, len(PROFILE_RADII) - 2).astype(int)
        change = changes[:, knot] + (place - knot) * np.diff(changes)[:, knot]
        return change[..., None] * (-np.nan_to_num(level) * inverse_denominator[:, None])

    def extrapolated(self, outermost: float) -> "Mapping":
        """With the profile beyond the radius `outermost` replaced by a parabola, which reaches a horizon."""
        last = min(int(outermost * _PER_RADIUS) + 2, len(PROFILE_RADII) - 1)
        squares = PROFILE_RADII**2
        profile = self.profile.copy()
        slope = (profile[last] - profile[last - 5]) / (squares[last] - squares[last - 5])
        profile[last:] = profile[last] + min(slope, 0.0) * (squares[last:] - squares[last])
        return replace(self, profile=profile)

    def enlarged(self, factor: float) -> "Mapping":
        """The same mapping for an image of `factor` times the size."""
        u, v = ((value + 0.5) * factor - 0.5 for value in self.centre)
        return replace(self, centre=(u, v), radius=self.radius * factor)


def image_axes(mirrored: bool) -> Floats:
    """(2, 2). A row of u and v times this matrix is a row of forwards (up in the image) and left."""
    return np.array([[0.0, 1.0 if mirrored else -1.0], [-1.0, 0.0]])


def polynomial_basis(radii: Floats) -> Floats:
    """(4, n) polynomials in the squared radius, whose weighted sums come close to the profile of most mirrors.

    The weights are the profile at radius 0 and at radius 1, then a quadratic and a cubic term that vanish at both.
    """
    s = radii**2
    return np.array([1 - s, s, s * (1 - s), s * (1 - s) * (2 * s - 1)])


def polynomial_weights(radii: Floats, profile: Floats) -> Floats:
    """The (4,) weights of `polynomial_basis` that come closest to a profile, out to radius 1."""
    return np.linalg.lstsq(polynomial_basis(radii[radii <= 1]).T, profile[radii <= 1], rcond=None)[0]


@kernel
def _to_ground(terms: Floats, profile: Floats, pixels: Floats) -> Floats:
    """a and b are the offset d: forwards and left, before the mounting yaw."""
    tilt_a, tilt_b, height = terms[8], terms[9], terms[10]
    cos, sin = math.cos(terms[11]), math.sin(terms[11])
    ground = np.full((len(pixels), 2), np.nan)
    for i in range(len(pixels)):
        u, v = pixels[i, 0] - terms[0], pixels[i, 1] - terms[1]
        a, b = terms[2] * u + terms[3] * v, terms[4] * u + terms[5] * v
        depth = 1 + terms[6] * a + terms[7] * b
        a, b = a / depth, b / depth
        place = math.sqrt(a * a + b * b) * _PER_RADIUS
        if place < len(profile) - 1:
            knot = int(place)
            g = profile[knot] + (place - knot) * (profile[knot + 1] - profile[knot])
            denominator = g + tilt_a * a + tilt_b * b
            if denominator > 0:
                x, y = a / denominator - height**2 * tilt_a, b / denominator - height**2 * tilt_b
                ground[i, 0], ground[i, 1] = cos * x - sin * y, sin * x + cos * y
    return ground
