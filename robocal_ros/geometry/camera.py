"""A calibrated camera at a known place in a fixed frame."""

from typing import NamedTuple

import numpy as np

from robocal_ros.arrays import Complexes, Floats
from robocal_ros.geometry.lens import Lens, pixels_of, ray_of
from robocal_ros.kernels import kernel

_MAX_ROUND_TRIP_ERROR = 0.01  # Metres. A point that a folded lens model brings into view misses by far more.


class Camera(NamedTuple):
    width: int
    height: int
    lens: Lens
    field_from_camera: Floats  # (3, 3) the rotation from the optical frame.
    position: Floats  # (3,) metres in the field's frame.


def project(camera: Camera, points: Complexes, height: float) -> Complexes:
    """The pixels u + iv of (n,) points x + iy of the field that lie `height` metres above the floor."""
    in_field = np.column_stack([points.real, points.imag, np.full(len(points), height)])
    x, y, z = ((in_field - camera.position) @ camera.field_from_camera).T
    return pixels_of(camera.lens, (x + 1j * y) * (1 / np.where(z > 0, z, np.nan)))


@kernel
def onto_plane(camera: Camera, pixels: Complexes, height: float) -> Complexes:
    """(n,) metres x + iy at which the rays of (n,) pixels u + iv are `height` above the floor; NaN if never."""
    r, position = camera.field_from_camera, camera.position
    points = np.empty_like(pixels)
    for i in range(len(pixels)):
        ray = ray_of(camera.lens, pixels[i])
        x, y = ray.real, ray.imag
        depth = (height - position[2]) / (r[2, 0] * x + r[2, 1] * y + r[2, 2])
        direction = complex(r[0, 0] * x + r[0, 1] * y + r[0, 2], r[1, 0] * x + r[1, 1] * y + r[1, 2])
        points[i] = complex(position[0], position[1]) + direction * (depth if depth > 0 else np.nan)
    return points


def floor_pixels(camera: Camera, points: Floats) -> Floats:
    """The (n, 2) pixels of (n, 2) points on the floor; NaN for those out of view.

    Far outside the image a lens model folds back into it, so each pixel must also lead back to its point.
    """
    ground = points @ (1, 1j)
    pixels = project(camera, ground, 0.0)
    inside = (np.abs(pixels.real - (camera.width - 1) / 2) < camera.width / 2) & (
        np.abs(pixels.imag - (camera.height - 1) / 2) < camera.height / 2
    )
    inside[inside] = np.abs(onto_plane(camera, pixels[inside], 0.0) - ground[inside]) < _MAX_ROUND_TRIP_ERROR
    return np.where(inside[:, None], pixels[:, None].view(float), np.nan)
