"""The pose of a flat target from the directions in which its points are seen, in closed form."""

import numpy as np

from robocal_ros.arrays import Floats, Ints
from robocal_ros.geometry.rigid import nearest_rotation
from robocal_ros.kernels import kernel


@kernel
def homographies(points: Floats, directions: Floats, view: Ints, views: int) -> Floats:
    """(views, 3, 3): each takes x, y, 1 of its view's (n, 3) `points` to a positive multiple of their `directions`.

    It minimises the squared distances from the rays, for a fixed sum of the distances along them. Unlike the usual
    direct linear transform, this works for unit directions beside and behind a fisheye too.
    """
    normal = np.zeros((views, 9, 9))
    along = np.zeros((views, 9))
    for i in range(len(view)):
        if np.isnan(directions[i, 0]):
            continue
        p, d, v = (points[i, 0], points[i, 1], 1.0), directions[i], view[i]
        for a in range(3):
            for j in range(3):
                along[v, 3 * a + j] += d[a] * p[j]
                for b in range(3):
                    across = ((a == b) - d[a] * d[b]) * p[j]
                    for k in range(3):
                        normal[v, 3 * a + j, 3 * b + k] += across * p[k]
    found = np.zeros((views, 9))
    for v in range(views):
        for j in range(9):
            normal[v, j, j] += 1e-13 * normal[v, j, j] + 1e-30  # Exact data would make it singular.
        found[v] = np.linalg.solve(normal[v], along[v])
    return found.reshape(views, 3, 3)


def plane_poses(points: Floats, directions: Floats, view: Ints, views: int) -> Floats:
    """(views, 3, 4) camera_from_target, for (n, 3) `points` with z = 0, their unit `directions` and their `view`."""
    counts = np.maximum(np.bincount(view, minlength=views), 1)
    centres = np.column_stack([np.bincount(view, axis, views) / counts for axis in points.T])
    h = homographies(points - centres[view], directions, view, views)
    scale = np.sqrt(np.square(h[:, :, :2]).sum(axis=(1, 2)) / 2)[:, None, None] + 1e-300
    rotation = nearest_rotation(h * (1, 1, 0) / scale)
    return np.concatenate([rotation, h[:, :, 2:] / scale - rotation @ centres[:, :, None]], axis=2)


def mirrored_poses(camera_from_target: Floats, centres: Floats) -> Floats:
    """The (views, 3, 4) poses that are tilted the other way about the (views, 3) `centres`. Both look alike."""
    rotation = camera_from_target[..., :3]
    middle = rotation @ centres[:, :, None] + camera_from_target[..., 3:]
    sight = middle / (np.linalg.norm(middle, axis=1, keepdims=True) + 1e-300)
    other = (rotation - 2 * sight * (sight.swapaxes(1, 2) @ rotation)) * (1, 1, -1)
    return np.concatenate([other, middle - other @ centres[:, :, None]], axis=2)
