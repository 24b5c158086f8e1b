"""Every pose of a body that explains blobs: seeded from matched points, then fitted to the pixels of all cameras."""

import math
from typing import NamedTuple

import numpy as np

from robocal_ros.arrays import Complexes, Floats, Ints, Table
from robocal_ros.geometry.helmert import norm
from robocal_ros.geometry.lens import image_of
from robocal_ros.geometry.rigid import Vector, moved, nudge, turned, turned_back
from robocal_ros.kernels import inlined, kernel, leaf
from robocal_ros.stereo.positioning.matching import Points, nearest_blob, pixel_of

_MOST_FITS = 64
_SIZE = 6
"""The unknowns are a rotation vector and a translation, both in the world's axes, and then the relative size."""
_PRIOR = 1e-2
"""Square pixels per square radian. It only holds still what one or two markers leave open."""
_STRETCH = 0.05
"""The share by which a seed's edge may be off. Far more than is accepted later, so that the fault can be named."""
_SEED_REACH, _OUTLIER = 5.0, 1.5
"""In tolerances: how far from a seed's markers blobs are looked for, and how far from a fit's they may lie."""
_TOUCHING, _MERGED = 3.0, 0.05
"""Radii of a blob within which two markers may both be in it, and its weight then: it is only roughly between them."""


class Fit(NamedTuple):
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
) -> list[Fit]:
    """Fits of the (markers, 3) `model`, no two with the same blobs. `expected`, (3, 4), is one more seed unless NaN."""
    fits = [_fit(cameras, blobs, model, colours, expected.copy(), tolerance)]
    if fits[0].paired == len(model) > 2:  # no other pose can do better
        return fits
    if not fits[0].paired:
        fits.pop()
    seeds = _seeds(points, model, colours, tolerance)
    for s in range(len(seeds)):
        known = len(fits) == _MOST_FITS
        for fit in fits:
            known |= _contains(fit.claims, seeds[s], points.members)
        if not known:
            new = _fit(cameras, blobs, model, colours, _seed_pose(model, points.found, seeds[s]), tolerance)
            for fit in fits:
                known |= _same(fit.claims, new.claims)
            if not known and new.paired >= min(len(model), 3):
                fits.append(new)
    return fits


@kernel
def _seeds(points: Points, model: Floats, colours: Ints, tolerance: float) -> Ints:
    """(n, 6): three markers, and three points that form the same triangle. Smaller bodies repeat their last marker."""
    seeds, count, size = np.empty((16 * _MOST_FITS, 6), np.int64), 0, len(model)
    n, last = len(points.colours), size - 1
    for a in range(max(size - 2, 1)):
        for b in range(min(a + 1, last), max(last, min(size, 2))):
            for c in range(min(b + 1, last), size):
                for i in range(n):
                    for j in range(n if points.colours[i] == colours[a] else 0):
                        if points.colours[j] == colours[b] and _spans(points, i, j, model, a, b, tolerance):
                            for k in range(n):
                                if (
                                    count < len(seeds)
                                    and points.colours[k] == colours[c]
                                    and _spans(points, j, k, model, b, c, tolerance)
                                    and _spans(points, i, k, model, a, c, tolerance)
                                ):
                                    seed, count = seeds[count], count + 1
                                    seed[0], seed[1], seed[2], seed[3], seed[4], seed[5] = a, b, c, i, j, k
    return seeds[:count]


@inlined
def _edge(rows: Floats, start: int, end: int) -> Vector:
    return rows[end, 0] - rows[start, 0], rows[end, 1] - rows[start, 1], rows[end, 2] - rows[start, 2]


@inlined
def _length(v: Vector) -> float:
    return math.sqrt(v[0] * v[0] + v[1] * v[1] + v[2] * v[2])


@inlined
def _cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inlined
def _unit(v: Vector, otherwise: Vector) -> Vector:
    v = v if _length(v) > 1e-9 else otherwise
    return v[0] / _length(v), v[1] / _length(v), v[2] / _length(v)


@leaf
def _spans(points: Points, i: int, j: int, model: Floats, a: int, b: int, tolerance: float) -> bool:
    if a == b or i == j:
        return a == b and i == j
    found, length = points.found, _length(_edge(model, a, b))
    spread = math.sqrt(2 * (found[i, 3] + found[i, 7] + found[i, 11]))
    return abs(_length(_edge(found, i, j)) - length) < tolerance * spread + _STRETCH * length


@leaf
def _axes(rows: Floats, a: int, b: int, c: int) -> tuple[Vector, Vector, Vector]:
    """Those of a triangle; any that suit if it is a line or a point."""
    x = _unit(_edge(rows, a, b), (1.0, 0.0, 0.0))
    z = _unit(_cross(x, _edge(rows, a, c)), _cross(x, (0.31, 0.53, 0.79)))
    return x, _cross(z, x), z


@kernel
def _seed_pose(model: Floats, found: Floats, seed: Ints) -> Floats:
    own, seen, pose = _axes(model, seed[0], seed[1], seed[2]), _axes(found, seed[3], seed[4], seed[5]), np.zeros((3, 4))
    for row in range(3):
        for column in range(3):
            for k in range(3):
                pose[row, column] += seen[k][row] * own[k][column]
    for k in range(3):
        arm = turned(pose, model[seed[k], 0], model[seed[k], 1], model[seed[k], 2])
        for row in range(3):
            pose[row, 3] += (found[seed[3 + k], row] - arm[row]) / 3
    return pose


@leaf
def _contains(claims: Ints, seed: Ints, members: Ints) -> bool:
    for k in range(3):
        for camera in range(claims.shape[1]):
            if members[seed[3 + k], camera] >= 0 and members[seed[3 + k], camera] != claims[seed[k], camera]:
                return False
    return True


@leaf
def _same(a: Ints, b: Ints) -> bool:
    same = True
    for marker, camera in np.ndindex(a.shape):
        same &= a[marker, camera] == b[marker, camera]
    return same


@kernel
def _fit(cameras: Floats, blobs: Table, model: Floats, colours: Ints, pose: Floats, tolerance: float) -> Fit:
    """Gauss-Newton from `pose`, which is changed. The worst blob is let go for as long as it is an outlier."""
    claims, pixels = np.empty((len(model), len(cameras)), np.int64), np.empty(len(model), np.complex128)
    inverse, step, work, cost = np.empty((7, 7)), np.empty(7), np.empty((3, 7)), 0.0
    for reach in (_SEED_REACH * tolerance, 2 * _OUTLIER * tolerance):
        for camera in range(len(cameras)):
            for marker in range(len(model)):
                x, y, z = moved(pose, model[marker, 0], model[marker, 1], model[marker, 2])
                pixels[marker] = pixel_of(cameras[camera], x, y, z)
            _claim(blobs, camera, pixels, colours, reach, claims)
        for _ in range(claims.size + 1):
            for _ in range(3):
                cost, worst, outlier = _solve(cameras, blobs, model, claims, pose, inverse, step, work)
                nudge(pose, step, pose)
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
    return Fit(pose, own, covariance, paired, seen, views, cost, step[_SIZE], math.sqrt(inverse[_SIZE, _SIZE]))


@inlined
def _sharers(claims: Ints, camera: int, blob: int) -> int:
    count = 0
    for marker in range(len(claims)):
        count += blob >= 0 and claims[marker, camera] == blob
    return count


@leaf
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


@leaf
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
        camera = blobs[blob]["camera"]
        sharers, gap = _sharers(claims, camera, blob), blobs[blob]["pixel"]
        if not sharers:
            continue
        work[:2] = 0.0
        for marker in range(len(model)):
            if claims[marker, camera] == blob:
                gap -= _add_slopes(cameras[camera], pose, model[marker], 1 / sharers, work) / sharers
        weight = 1.0 if sharers == 1 else _MERGED
        cost += weight * norm(gap)
        if weight * norm(gap) > worst:
            worst, worst_blob = weight * norm(gap), blob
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


@leaf
def _add_slopes(camera: Floats, pose: Floats, marker: Floats, share: float, slopes: Floats) -> complex:
    """A marker's pixel. The derivatives of its u and v by the unknowns are added to the first two rows of `slopes`."""
    arm = turned(pose, marker[0], marker[1], marker[2])
    x, y, z = moved(camera, arm[0] + pose[0, 3], arm[1] + pose[1, 3], arm[2] + pose[2, 3])
    pixel, by_x, by_y, by_z = image_of(camera[3], x, y, z)
    for row, axis in enumerate((share + 0j, -1j * share)):
        along = turned_back(camera, (by_x * axis).real, (by_y * axis).real, (by_z * axis).real)
        about = _cross(arm, along)
        for i in range(3):
            slopes[row, i] += about[i]
            slopes[row, 3 + i] += along[i]
            slopes[row, _SIZE] += arm[i] * along[i]
    return pixel


@leaf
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
