"""Every pose of a body that explains blobs: seeded from matched points, then fitted to the pixels of all cameras."""

import math
from typing import NamedTuple

import numpy as np

from robocal_ros.arrays import Complexes, Floats, Ints, Table
from robocal_ros.geometry.helmert import squared_norm
from robocal_ros.geometry.lens import project_point
from robocal_ros.geometry.rigid import rotate_vector, rotate_vector_back, transform_point, update_pose
from robocal_ros.kernels import inline_kernel, kernel, leaf_kernel, non_literal
from robocal_ros.stereo.positioning.matching import Points, nearest_blob, pixel_of
from robocal_ros.stereo.positioning.seeds import cross, find_seeds, seed_pose

_MOST_FITS = 64
_SIZE = 6
"""The unknowns are a rotation vector and a translation, both in the world's axes, and then the relative size."""
_PRIOR = 1e-2
"""Square pixels per square radian. It only holds still what one or two markers leave open."""
_SEED_REACH, _OUTLIER = 5.0, 1.5
"""In tolerances: how far from a seed's markers blobs are looked for, and how far from a fit's they may lie."""
_TOUCHING, _MERGED = 3.0, 0.05
"""Radii of a blob within which two markers may both be in it, and its weight then: it is only roughly between them."""


class PoseFit(NamedTuple):
    pose: Floats
    """(3, 4): world from body."""
    claims: Ints
    """(markers, cameras): the blob that shows that marker alone, or -1."""
    covariance: Floats
    """(6, 6) of rotation and translation, for pixels of unit variance."""
    paired: int
    """Markers that two or more cameras see."""
    seen: int
    """Markers that any camera sees, if only merged with another."""
    views: int
    """Blobs in `claims`."""
    cost: float
    """Square pixels."""
    stretch: float
    """The share by which a larger body would fit better."""
    stretch_spread: float
    """Its standard deviation, for pixels of unit variance."""


@kernel
def place(
    cameras: Floats, blobs: Table, points: Points, model: Floats, colours: Ints, expected: Floats, tolerance: float
) -> list[PoseFit]:
    """Fits of the (markers, 3) `model`, no two with the same blobs. `expected`, (3, 4), is one more seed unless NaN."""
    fits = [_fit(cameras, blobs, model, colours, expected.copy(), tolerance)]
    if fits[0].paired == len(model) > 2:  # no other pose can do better
        return fits
    if not fits[0].paired:
        fits.pop()
    seeds = find_seeds(points, model, colours, tolerance)
    for s in range(len(seeds)):
        known = len(fits) == _MOST_FITS
        for fit in fits:
            known |= _contains(fit.claims, seeds[s], points.members)
        if not known:
            new = _fit(cameras, blobs, model, colours, seed_pose(model, points.found, seeds[s]), tolerance)
            for fit in fits:
                known |= _same(fit.claims, new.claims)
            if not known and new.paired >= min(len(model), 3):
                fits.append(new)
    return fits


@leaf_kernel
def _contains(claims: Ints, seed: Ints, members: Ints) -> bool:
    for k in range(3):
        for camera in range(claims.shape[1]):
            if members[seed[3 + k], camera] >= 0 and members[seed[3 + k], camera] != claims[seed[k], camera]:
                return False
    return True


@leaf_kernel
def _same(a: Ints, b: Ints) -> bool:
    same = True
    for marker, camera in np.ndindex(a.shape):
        same &= a[marker, camera] == b[marker, camera]
    return same


@kernel
def _fit(cameras: Floats, blobs: Table, model: Floats, colours: Ints, pose: Floats, tolerance: float) -> PoseFit:
    """Gauss-Newton from `pose`, which is changed. The worst blob is let go for as long as it is an outlier."""
    claims, pixels = np.empty((len(model), len(cameras)), np.int64), np.empty(len(model), np.complex128)
    inverse, step, work, cost = np.empty((7, 7)), np.empty(7), np.empty((3, 7)), 0.0
    for reach in (_SEED_REACH * tolerance, 2 * _OUTLIER * tolerance):
        for camera in range(len(cameras)):
            for marker in range(len(model)):
                x, y, z = transform_point(pose, model[marker, 0], model[marker, 1], model[marker, 2])
                pixels[marker] = pixel_of(cameras[camera], x, y, z)
            _claim(blobs, camera, pixels, colours, reach, claims)
        for _ in range(claims.size + 1):
            for _ in range(3):
                cost, worst, outlier = _solve(cameras, blobs, model, claims, pose, inverse, step, work)
                update_pose(pose, step, pose)
            if not worst > (_OUTLIER * tolerance) ** 2:
                break
            for marker, camera in np.ndindex(claims.shape):
                claims[marker, camera] = -1 if claims[marker, camera] == outlier else claims[marker, camera]
    own, covariance, paired, seen, views = claims.copy(), np.empty((6, 6)), 0, 0, 0
    for marker in range(len(model)):
        count = merged = 0
        for camera in range(len(cameras)):
            sharers = _sharers(claims, camera, claims[marker, camera])
            own[marker, camera] = claims[marker, camera] if sharers == 1 else -1
            count, merged = count + (sharers == 1), merged + (sharers > 1)
        paired, seen, views = paired + (count > 1), seen + (count + merged > 0), views + count
    for i, j in np.ndindex(6, 6):
        covariance[i, j] = inverse[i, j] - inverse[i, _SIZE] * inverse[j, _SIZE] / inverse[_SIZE, _SIZE]
    paired = paired if math.isfinite(cost) else 0
    return PoseFit(pose, own, covariance, paired, seen, views, cost, step[_SIZE], math.sqrt(inverse[_SIZE, _SIZE]))


@inline_kernel
def _sharers(claims: Ints, camera: int, blob: int) -> int:
    count = 0
    for marker in range(len(claims)):
        count += blob >= 0 and claims[marker, camera] == blob
    return count


@leaf_kernel
def _claim(blobs: Table, camera: int, pixels: Complexes, colours: Ints, reach: float, claims: Ints) -> None:
    """Each marker takes its nearest blob. Two whose images have run together take the one between them."""
    for marker in range(len(pixels)):
        claims[marker, camera] = nearest_blob(blobs, camera, colours[marker], pixels[marker], reach)
    for a in range(len(pixels)):
        for b in range(len(pixels) if claims[a, camera] < 0 else 0):
            middle = (pixels[a] + pixels[b]) / 2
            blob = nearest_blob(blobs, camera, colours[b], middle, reach)
            if a != b and blob >= 0 and (claims[b, camera] < 0 or claims[b, camera] == blob):
                at, apart = blobs[blob]["pixel"], abs(pixels[a] - pixels[b])
                if apart < _TOUCHING * blobs[blob]["radius"] and abs(at - middle) < abs(at - pixels[b]):
                    claims[a, camera] = claims[b, camera] = blob


@leaf_kernel
def _solve(
    cameras: Floats,
    blobs: Table,
    model: Floats,
    claims: Ints,
    pose: Floats,
    inverse: Floats,
    step: Floats,
    work: Floats,
) -> tuple[float, float, int]:
    """Fill `inverse` of the normal equations and `step`, whose motion is that for a body of the stated size.

    Returns the sum of squared residuals, and the largest with its blob.
    """
    cost, worst, worst_blob, gradient = 0.0, 0.0, -1, work[2]
    for i, j in np.ndindex(7, 7):
        inverse[i, j], gradient[i] = _PRIOR * (i == j), 0.0
    for blob in range(len(blobs)):
        camera = non_literal(blobs[blob]["camera"])
        sharers, gap = _sharers(claims, camera, blob), blobs[blob]["pixel"]
        if not sharers:
            continue
        work[:2] = 0.0
        for marker in range(len(model)):
            if claims[marker, camera] == blob:
                gap -= _add_slopes(cameras[camera], pose, model[marker], 1 / sharers, work) / sharers
        weight = 1.0 if sharers == 1 else _MERGED
        cost += weight * squared_norm(gap)
        if weight * squared_norm(gap) > worst:
            worst, worst_blob = weight * squared_norm(gap), blob
        for i in range(7):
            gradient[i] += weight * (work[0, i] * gap.real + work[1, i] * gap.imag)
            for j in range(7):
                inverse[i, j] += weight * (work[0, i] * work[0, j] + work[1, i] * work[1, j])
    _invert(inverse)
    for i in range(7):
        step[i] = 0.0
        for j in range(7):
            step[i] += inverse[i, j] * gradient[j]
    for i in range(_SIZE):
        step[i] -= inverse[i, _SIZE] * step[_SIZE] / inverse[_SIZE, _SIZE]
    return cost, worst, worst_blob


@leaf_kernel
def _add_slopes(camera: Floats, pose: Floats, marker: Floats, share: float, slopes: Floats) -> complex:
    """A marker's pixel. The derivatives of its u and v by the unknowns are added to the first two rows of `slopes`."""
    arm = rotate_vector(pose, marker[0], marker[1], marker[2])
    x, y, z = transform_point(camera, arm[0] + pose[0, 3], arm[1] + pose[1, 3], arm[2] + pose[2, 3])
    pixel, by_x, by_y, by_z = project_point(camera[3], x, y, z)
    for row, axis in enumerate((share + 0j, -1j * share)):
        along = rotate_vector_back(camera, (by_x * axis).real, (by_y * axis).real, (by_z * axis).real)
        about = cross(arm, along)
        for i in range(3):
            slopes[row, i] += about[i]
            slopes[row, 3 + i] += along[i]
            slopes[row, _SIZE] += arm[i] * along[i]
    return pixel


@leaf_kernel
def _invert(m: Floats) -> None:
    """Gauss-Jordan in place. A positive definite matrix needs no pivoting."""
    for k in range(len(m)):
        pivot, m[k, k] = 1 / m[k, k], 1.0
        for j in range(len(m)):
            m[k, j] *= pivot
        for i in range(len(m)):
            if i != k:
                factor, m[i, k] = m[i, k], 0.0
                for j in range(len(m)):
                    m[i, j] -= factor * m[k, j]
