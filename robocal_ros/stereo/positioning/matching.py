"""Which blobs in different cameras may show the same marker, and where that marker would be."""

from typing import NamedTuple

import numpy as np

from robocal_ros.arrays import Complexes, Floats, Ints, Table
from robocal_ros.geometry.helmert import squared_norm
from robocal_ros.geometry.lens import project_point
from robocal_ros.geometry.rigid import transform_point
from robocal_ros.geometry.triangulation import COLUMNS, ERROR, triangulate_into
from robocal_ros.kernels import inline_kernel, kernel, leaf_kernel, non_literal

_MAX_POINTS = 256  # This bounds the time that clutter takes.
_REFLECTION_MARGIN = 0.02  # Metres by which a reflection may miss its marker's mirror image, and must lie below z = 0.
_GLOSSY_DEPTH = 0.15  # Metres. A mirror image this far below z = 0 is no part of a body, so the floor is glossy.


class MatchedPoints(NamedTuple):
    """Markers on one epipolar line also pair up crosswise, so a blob may be part of several points."""

    triangulated: Floats  # (n, COLUMNS), as `triangulate_into` gives them.
    blob_indices: Ints  # (n, cameras): each camera's blob, or -1.
    colours: Ints
    deepest_reflection: float  # Metres below the floor, of the points that were left out as reflections.


class RigGeometry(NamedTuple):
    """What the positioner's steps need to know of the rig."""

    cameras: Floats  # Packed for the kernels of `geometry.triangulation`.
    noise: float  # Pixels: the standard deviation of a blob's position that the calibration showed.
    tolerance: float  # Pixels by which the rays to one marker may miss each other.
    volume: Floats  # (2, 3): the lowest and the highest corner of where markers can be, in metres.

    def match(self, blobs: Table) -> MatchedPoints:
        """The points where the rays of BLOB rows meet, inside the volume and without reflections in the floor."""
        return _match_points(self.cameras, blobs, self.tolerance, self.volume)

    def exclude_glossy_floor(self, points: MatchedPoints) -> None:
        """End the volume at a floor that has shown a reflection, which may stay in view while its marker is hidden."""
        if points.deepest_reflection > _GLOSSY_DEPTH:
            self.volume[0, 2] = -_REFLECTION_MARGIN


@kernel
def _match_points(cameras: Floats, blobs: Table, tolerance: float, volume: Floats) -> MatchedPoints:
    points = np.empty((_MAX_POINTS, COLUMNS))
    indices = np.empty((_MAX_POINTS, len(cameras)), np.int64)
    colours = np.empty(_MAX_POINTS, np.int64)
    pixels = np.empty(len(cameras), np.complex128)
    count = non_literal(0)
    for i in range(len(blobs)):
        for j in range(i + 1, len(blobs)):
            a, b = blobs[i]["camera"], blobs[j]["camera"]
            if a == b or blobs[i]["color"] != blobs[j]["color"] or count == _MAX_POINTS:
                continue
            known = False
            for k in range(count):
                known |= indices[k, a] == i and indices[k, b] == j
            pixels[:], indices[count] = np.nan, -1
            pixels[a], pixels[b] = blobs[i]["pixel"], blobs[j]["pixel"]
            indices[count, a], indices[count, b] = i, j
            triangulate_into(cameras, pixels, points[count])
            if not known and points[count, ERROR] < tolerance and _is_inside(points[count], volume):
                colours[count] = blobs[i]["color"]
                _add_other_cameras(cameras, blobs, colours[count], tolerance, pixels, indices[count], points[count])
                count += 1

    kept, deepest = 0, 0.0
    reflections = [_is_reflection(points, colours, count, i) for i in range(count)]
    for i in range(count):
        if reflections[i]:
            deepest = max(deepest, -points[i, 2])
        else:
            for k in range(COLUMNS):
                points[kept, k] = points[i, k]
            for k in range(len(cameras)):
                indices[kept, k] = indices[i, k]
            colours[kept] = colours[i]
            kept += 1
    return MatchedPoints(points[:kept], indices[:kept], colours[:kept], deepest)


@inline_kernel
def _is_inside(point: Floats, volume: Floats) -> bool:
    inside = True
    for axis in range(3):
        inside &= volume[0, axis] <= point[axis] <= volume[1, axis]
    return inside


@inline_kernel
def pixel_of(camera: Floats, x: float, y: float, z: float) -> complex:
    """Where a packed camera sees a point in the world, as u + iv."""
    x, y, z = transform_point(camera, x, y, z)
    return project_point(camera[3], x, y, z)[0]


@inline_kernel
def nearest_blob(blobs: Table, camera: int, colour: int, pixel: complex, radius: float) -> int:
    """Its index, or -1 if there is none within `radius` pixels."""
    nearest, best = -1, radius * radius
    for i in range(len(blobs)):
        blob = blobs[i]
        if blob["camera"] == camera and blob["color"] == colour and squared_norm(blob["pixel"] - pixel) < best:
            nearest, best = i, squared_norm(blob["pixel"] - pixel)
    return nearest


@leaf_kernel
def _add_other_cameras(
    cameras: Floats, blobs: Table, colour: int, tolerance: float, pixels: Complexes, indices: Ints, point: Floats
) -> None:
    for camera in range(len(cameras)):
        if indices[camera] < 0:
            pixel = pixel_of(cameras[camera], point[0], point[1], point[2])
            indices[camera] = nearest_blob(blobs, camera, colour, pixel, 3 * tolerance)
            if indices[camera] >= 0:
                pixels[camera] = blobs[indices[camera]]["pixel"]
                triangulate_into(cameras, pixels, point)


@leaf_kernel
def _is_reflection(points: Floats, colours: Ints, count: int, i: int) -> bool:
    """A glossy floor at z = 0 shows every camera the same false marker."""
    x, y, z = points[i, 0], points[i, 1], points[i, 2]
    for j in range(count if z < -_REFLECTION_MARGIN else 0):
        squared_miss = (x - points[j, 0]) ** 2 + (y - points[j, 1]) ** 2 + (z + points[j, 2]) ** 2
        if colours[i] == colours[j] and squared_miss < _REFLECTION_MARGIN**2:
            return True
    return False


@kernel
def ray_misses(pair: Floats, first: Table, second: Table, limit: float) -> Floats:
    """The pixels by which each blob of the first camera misses its best partner in the second, up to `limit`."""
    misses = np.full(len(first), limit)
    pixels, point = np.empty(2, np.complex128), np.empty(COLUMNS)
    for i in range(len(first)):
        for j in range(len(second)):
            pixels[0], pixels[1] = first[i]["pixel"], second[j]["pixel"]
            triangulate_into(pair, pixels, point)
            if first[i]["color"] == second[j]["color"] and point[ERROR] < misses[i]:
                misses[i] = point[ERROR]
    return misses
