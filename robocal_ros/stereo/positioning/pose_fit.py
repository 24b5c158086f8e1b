"""Every pose of a body that explains some blobs: started from matched points, and fitted to all cameras' pixels."""

import math
from typing import NamedTuple

import numpy as np

from robocal_ros.arrays import Bools, Complexes, Floats, Ints, Table
from robocal_ros.geometry.helmert import squared_norm
from robocal_ros.geometry.lens import project_point
from robocal_ros.geometry.linear import invert
from robocal_ros.geometry.rigid import rotate_vector, rotate_vector_back, transform_point, update_pose
from robocal_ros.kernels import inline_kernel, kernel, leaf_kernel, non_literal
from robocal_ros.stereo.positioning.matching import MatchedPoints, nearest_blob, pixel_of
from robocal_ros.stereo.positioning.seeds import cross, find_seeds, seed_pose

_SCALE = 6  # The index of the last unknown. Before it come a rotation vector and a translation, in the world's axes.
_MAX_FITS = 64  # This bounds the time that clutter takes.
_DAMPING = 1e-2  # Square pixels per square radian. It only holds still what one or two markers leave open.
_SEED_RADIUS = 5.0  # Tolerances around a seed's markers in which blobs are looked for, because a seed is rough.
_MAX_RESIDUAL = 1.5  # Tolerances. A blob that is further from its fitted marker is an outlier.
_MERGE_DISTANCE = 3.0  # Radii of a blob. Two markers that appear closer together may both be in it.
_MERGED_WEIGHT = 0.05  # Of such a blob. It is small, because the blob is only roughly between its markers.


class PoseFit(NamedTuple):
    """Uncertainties are for pixels of unit variance."""

    pose: Floats  # (3, 4): world from body.
    assignment: Ints  # (markers, cameras): the index of the blob that shows this marker alone, or -1.
    covariance: Floats  # (6, 6), of rotation and translation.
    paired_markers: int  # Those that two or more cameras see.
    seen_markers: int  # Those that any camera sees, even if merged with another.
    blob_count: int  # In `assignment`.
    cost: float  # The sum of the squared residuals, in square pixels.
    scale_error: float  # The share by which a larger body would fit better.
    scale_deviation: float  # Its standard deviation.


@kernel
def fit_poses(
    cameras: Floats,
    blobs: Table,
    points: MatchedPoints,
    model: Floats,
    colours: Ints,
    predicted: Floats,
    tolerance: float,
) -> list[PoseFit]:
    """Fits of the (markers, 3) `model`, no two with the same blobs. The `predicted` pose, or NaN, is tried first."""
    fits = [_fit(cameras, blobs, model, colours, predicted.copy(), tolerance)]
    if fits[0].paired_markers == len(model) > 2:  # No other pose can do better.
        return fits
    if not fits[0].paired_markers:
        fits.pop()
    seeds = find_seeds(points, model, colours, tolerance)
    for s in range(len(seeds)):
        skip = len(fits) == _MAX_FITS
        for fit in fits:
            skip |= _contains_seed(fit.assignment, seeds[s], points.blob_indices)
        if not skip:
            new = _fit(cameras, blobs, model, colours, seed_pose(model, points.triangulated, seeds[s]), tolerance)
            for fit in fits:
                skip |= np.array_equal(fit.assignment, new.assignment)
            if not skip and new.paired_markers >= min(len(model), 3):
                fits.append(new)
    return fits


@kernel
def blobs_used(blobs: Table, assignment: Ints) -> Bools:
    used = np.zeros(len(blobs), np.bool_)
    for blob in assignment.flat:
        if blob >= 0:
            used[blob] = True
    return used


@leaf_kernel
def count_used(assignment: Ints, marked: Bools) -> int:
    """How many of the `marked` blobs are in the assignment."""
    count = 0
    for blob in assignment.flat:
        count += 1 if blob >= 0 and marked[blob] else 0
    return count


@leaf_kernel
def _contains_seed(assignment: Ints, seed: Ints, blob_indices: Ints) -> bool:
    for corner in range(3):
        for camera in range(assignment.shape[1]):
            blob = blob_indices[seed[3 + corner], camera]
            if blob >= 0 and blob != assignment[seed[corner], camera]:
                return False
    return True


@kernel
def _fit(cameras: Floats, blobs: Table, model: Floats, colours: Ints, pose: Floats, tolerance: float) -> PoseFit:
    """Gauss-Newton from `pose`, which is changed. Outliers are removed one at a time, the worst first."""
    assignment = np.empty((len(model), len(cameras)), np.int64)
    pixels = np.empty(len(model), np.complex128)
    inverse, step, work = np.empty((7, 7)), np.empty(7), np.empty((3, 7))
    cost = 0.0
    for radius in (_SEED_RADIUS * tolerance, 2 * _MAX_RESIDUAL * tolerance):
        for camera in range(len(cameras)):
            for marker in range(len(model)):
                x, y, z = transform_point(pose, model[marker, 0], model[marker, 1], model[marker, 2])
                pixels[marker] = pixel_of(cameras[camera], x, y, z)
            _assign_blobs(blobs, camera, pixels, colours, radius, assignment)
        for _ in range(assignment.size + 1):
            for _ in range(3):
                cost, worst, outlier = _gauss_newton_step(cameras, blobs, model, assignment, pose, inverse, step, work)
                update_pose(pose, step, pose)
            if not worst > (_MAX_RESIDUAL * tolerance) ** 2:
                break
            for marker, camera in np.ndindex(assignment.shape):
                if assignment[marker, camera] == outlier:
                    assignment[marker, camera] = -1
    return _summarise(pose, assignment, inverse, cost, step[_SCALE])


@kernel
def _summarise(pose: Floats, assignment: Ints, inverse: Floats, cost: float, scale_error: float) -> PoseFit:
    unmerged = assignment.copy()
    paired = seen = blob_count = 0
    for marker in range(len(assignment)):
        alone = merged = 0
        for camera in range(assignment.shape[1]):
            markers = _markers_in_blob(assignment, camera, assignment[marker, camera])
            unmerged[marker, camera] = assignment[marker, camera] if markers == 1 else -1
            alone += markers == 1
            merged += markers > 1
        paired += alone > 1 and math.isfinite(cost)
        seen += alone + merged > 0
        blob_count += alone
    covariance = np.empty((6, 6))  # For a body whose scale is known.
    for i, j in np.ndindex(6, 6):
        covariance[i, j] = inverse[i, j] - inverse[i, _SCALE] * inverse[j, _SCALE] / inverse[_SCALE, _SCALE]
    scale_deviation = math.sqrt(inverse[_SCALE, _SCALE])
    return PoseFit(pose, unmerged, covariance, paired, seen, blob_count, cost, scale_error, scale_deviation)


@inline_kernel
def _markers_in_blob(assignment: Ints, camera: int, blob: int) -> int:
    count = 0
    for marker in range(len(assignment)):
        count += blob >= 0 and assignment[marker, camera] == blob
    return count


@leaf_kernel
def _assign_blobs(blobs: Table, camera: int, pixels: Complexes, colours: Ints, radius: float, assignment: Ints) -> None:
    """Each marker takes its nearest blob. Two markers whose images have merged take the blob between them."""
    for marker in range(len(pixels)):
        assignment[marker, camera] = nearest_blob(blobs, camera, colours[marker], pixels[marker], radius)
    for a in range(len(pixels)):
        for b in range(len(pixels) if assignment[a, camera] < 0 else 0):
            middle = (pixels[a] + pixels[b]) / 2
            blob = nearest_blob(blobs, camera, colours[b], middle, radius)
            if a != b and blob >= 0 and (assignment[b, camera] < 0 or assignment[b, camera] == blob):
                touch = abs(pixels[a] - pixels[b]) < _MERGE_DISTANCE * blobs[blob]["radius"]
                if touch and abs(blobs[blob]["pixel"] - middle) < abs(blobs[blob]["pixel"] - pixels[b]):
                    assignment[a, camera] = assignment[b, camera] = blob


@leaf_kernel
def _gauss_newton_step(
    cameras: Floats,
    blobs: Table,
    model: Floats,
    assignment: Ints,
    pose: Floats,
    inverse: Floats,
    step: Floats,
    work: Floats,
) -> tuple[float, float, int]:
    """Fill `inverse` with the inverse of the normal equations, and `step` with the pose update and the scale error.

    Returns the sum of the squared residuals, the largest of them, and its blob.
    """
    jacobian, gradient = work[:2], work[2]
    cost, worst, worst_blob = 0.0, 0.0, -1
    gradient[:] = 0.0
    for i, j in np.ndindex(7, 7):
        inverse[i, j] = _DAMPING * (i == j)
    for blob in range(len(blobs)):
        camera = non_literal(blobs[blob]["camera"])
        markers = _markers_in_blob(assignment, camera, blob)
        if not markers:
            continue
        residual = blobs[blob]["pixel"]
        jacobian[:] = 0.0
        for marker in range(len(model)):
            if assignment[marker, camera] == blob:
                residual -= _project_marker(cameras[camera], pose, model[marker], 1 / markers, jacobian) / markers
        weight = 1.0 if markers == 1 else _MERGED_WEIGHT
        cost += weight * squared_norm(residual)
        if weight * squared_norm(residual) > worst:
            worst, worst_blob = weight * squared_norm(residual), blob
        for i in range(7):
            gradient[i] += weight * (jacobian[0, i] * residual.real + jacobian[1, i] * residual.imag)
            for j in range(7):
                inverse[i, j] += weight * (jacobian[0, i] * jacobian[0, j] + jacobian[1, i] * jacobian[1, j])
    invert(inverse)
    for i in range(7):
        step[i] = 0.0
        for j in range(7):
            step[i] += inverse[i, j] * gradient[j]
    for i in range(_SCALE):  # The scale is only measured, so the pose is updated as for a body of its stated size.
        step[i] -= inverse[i, _SCALE] * step[_SCALE] / inverse[_SCALE, _SCALE]
    return cost, worst, worst_blob


@leaf_kernel
def _project_marker(camera: Floats, pose: Floats, marker: Floats, share: float, jacobian: Floats) -> complex:
    """The marker's pixel. `share` times the derivatives of its u and v are added to the (2, 7) `jacobian`."""
    arm = rotate_vector(pose, marker[0], marker[1], marker[2])
    x, y, z = transform_point(camera, arm[0] + pose[0, 3], arm[1] + pose[1, 3], arm[2] + pose[2, 3])
    pixel, by_x, by_y, by_z = project_point(camera[3], x, y, z)
    for row, axis in enumerate((share + 0j, -1j * share)):
        by_translation = rotate_vector_back(camera, (by_x * axis).real, (by_y * axis).real, (by_z * axis).real)
        by_rotation = cross(arm, by_translation)
        for i in range(3):
            jacobian[row, i] += by_rotation[i]
            jacobian[row, 3 + i] += by_translation[i]
            jacobian[row, _SCALE] += arm[i] * by_translation[i]
    return pixel
