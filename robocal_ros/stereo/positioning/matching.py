"""Which blobs in different cameras may show the same marker, and where it would be."""

from typing import NamedTuple

import numpy as np

from robocal_ros.arrays import Complexes, Floats, Ints, Table
from robocal_ros.geometry.helmert import squared_norm
from robocal_ros.geometry.lens import project_point
from robocal_ros.geometry.rigid import transform_point
from robocal_ros.geometry.triangulation import COLUMNS, ERROR, triangulate_into
from robocal_ros.kernels import inline_kernel, kernel, leaf_kernel, non_literal

MOST_POINTS = 256

MIRROR_SLACK = 0.02
"""Metres by which a reflection may miss the mirror image of its marker, and below the floor that it must lie."""


class Points(NamedTuple):
    """Markers on one epipolar line also pair up crosswise, so a blob may be part of several points."""

    found: Floats
    """(n, COLUMNS) results of triangulation."""
    members: Ints
    """(n, cameras): each camera's blob, or -1."""
    colours: Ints
    deepest_reflection: float
    """Metres below the floor, of the points that were left out as mirror images."""


@kernel
def match_points(cameras: Floats, blobs: Table, tolerance: float, volume: Floats) -> Points:
    """Points whose rays meet within `tolerance` pixels, inside the (2, 3) `volume`, and not mirrored by the floor."""
    found, members = np.empty((MOST_POINTS, COLUMNS)), np.empty((MOST_POINTS, len(cameras)), np.int64)
    colours, pixels, count = np.empty(MOST_POINTS, np.int64), np.empty(len(cameras), np.complex128), non_literal(0)
    for i in range(len(blobs)):
        for j in range(i + 1, len(blobs)):
            a, b = blobs[i]["camera"], blobs[j]["camera"]
            if a == b or blobs[i]["color"] != blobs[j]["color"] or count == MOST_POINTS:
                continue
            known = False
            for k in range(count):
                known |= members[k, a] == i and members[k, b] == j
            pixels[:], members[count] = np.nan, -1
            pixels[a], pixels[b], members[count, a], members[count, b] = blobs[i]["pixel"], blobs[j]["pixel"], i, j
            triangulate_into(cameras, pixels, found[count])
            if not known and found[count, ERROR] < tolerance and _is_inside(found[count], volume):
                colours[count] = blobs[i]["color"]
                _add_views(cameras, blobs, colours[count], tolerance, pixels, members[count], found[count])
                count += 1
    kept, deepest = 0, 0.0
    mirrored = [_is_mirrored(found, colours, count, i) for i in range(count)]
    for i in range(count):
        if mirrored[i]:
            deepest = max(deepest, -found[i, 2])
        else:
            for k in range(COLUMNS):
                found[kept, k] = found[i, k]
            for k in range(len(cameras)):
                members[kept, k] = members[i, k]
            colours[kept], kept = colours[i], kept + 1
    return Points(found[:kept], members[:kept], colours[:kept], deepest)


@inline_kernel
def _is_inside(point: Floats, volume: Floats) -> bool:
    inside = True
    for axis in range(3):
        inside &= volume[0, axis] <= point[axis] <= volume[1, axis]
    return inside


@inline_kernel
def pixel_of(camera: Floats, x: float, y: float, z: float) -> complex:
    x, y, z = transform_point(camera, x, y, z)
    return project_point(camera[3], x, y, z)[0]


@inline_kernel
def nearest_blob(blobs: Table, camera: int, colour: int, pixel: complex, reach: float) -> int:
    """Its index, or -1 if there is none within `reach` pixels."""
    nearest, best = -1, reach * reach
    for i in range(len(blobs)):
        if (
            blobs[i]["camera"] == camera
            and blobs[i]["color"] == colour
            and squared_norm(blobs[i]["pixel"] - pixel) < best
        ):
            nearest, best = i, squared_norm(blobs[i]["pixel"] - pixel)
    return nearest


@leaf_kernel
def _add_views(
    cameras: Floats, blobs: Table, colour: int, tolerance: float, pixels: Complexes, members: Ints, point: Floats
) -> None:
    for camera in range(len(cameras)):
        if members[camera] < 0:
            pixel = pixel_of(cameras[camera], point[0], point[1], point[2])
            members[camera] = nearest_blob(blobs, camera, colour, pixel, 3 * tolerance)
            if members[camera] >= 0:
                pixels[camera] = blobs[members[camera]]["pixel"]
                triangulate_into(cameras, pixels, point)


@leaf_kernel
def _is_mirrored(found: Floats, colours: Ints, count: int, i: int) -> bool:
    """A glossy floor at z = 0 shows every camera the same false marker."""
    for j in range(count if found[i, 2] < -MIRROR_SLACK else 0):
        miss = (found[i, 0] - found[j, 0]) ** 2 + (found[i, 1] - found[j, 1]) ** 2 + (found[i, 2] + found[j, 2]) ** 2
        if colours[i] == colours[j] and miss < MIRROR_SLACK**2:
            return True
    return False


@kernel
def pair_misfits(pair: Floats, first: Table, second: Table, limit: float) -> Floats:
    """(len(first),): pixels by which each blob's ray misses the best one of the second camera, `limit` at most."""
    misfits, pixels, point = np.full(len(first), limit), np.empty(2, np.complex128), np.empty(COLUMNS)
    for i in range(len(first)):
        for j in range(len(second)):
            pixels[0], pixels[1] = first[i]["pixel"], second[j]["pixel"]
            triangulate_into(pair, pixels, point)
            if first[i]["color"] == second[j]["color"] and point[ERROR] < misfits[i]:
                misfits[i] = point[ERROR]
    return misfits
