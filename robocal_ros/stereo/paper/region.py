"""The region in which a network can be trusted. An answer must pass two tests, both made on its cubic terms.

1. It lies among the samples. Its leverage (as in regression) is low only where the samples determine a cubic
   polynomial, and so not between two planes of samples.
2. It projects back to the pixels that it came from. A smooth model of each camera does that. This test finds a network
   that pulls a point onto the nearest plane of samples, and pixels that belong to different points.

A `sphere` is x, y, z of the samples' centre and their RMS distance from it, in metres.
"""

import numpy as np

from robocal_ros.arrays import Floats
from robocal_ros.errors import RefusedError
from robocal_ros.kernels import kernel, leaf_kernel
from robocal_ros.stereo.network_file import CUBIC_TERMS, Region

# Lying among the samples
_THICKNESS = 0.25  # Of the tolerance. Planes and lines of samples are thickened by this, so points near them pass.
_LEVERAGE_MARGIN = 2.0  # Times the leverage that 99 % of the samples stay within, to end a little beyond them.

# Projecting back to the pixels
_LEAST_TOLERANCE = 0.02  # Metres. A hovering drone strays a centimetre or so from the height that was sampled.
_TOLERANCE_MARGIN = 2.0  # Times the error that 95 % of the samples stay within, so that nearly all good answers pass.
_MOST_ERROR = 0.15  # Of the samples' radius. A network with a larger error on its own samples has learnt nothing.
_RIDGE = 1e-3  # The weight that keeps a camera's distortion terms at zero where the samples do not determine them.


def fit_region(coordinates: Floats, points: Floats, answers: Floats) -> Region:
    """From the samples' (n, inputs) pixel coordinates and (n, 3) points, and a network's (n, 3) answers to them."""
    centre = points.mean(axis=0)
    radius = float(np.sqrt(points.var(axis=0).sum()))
    sphere = np.append(centre, radius)
    terms = _all_terms(points, sphere)
    cameras = [_fit_camera(terms, pixels) for pixels in np.hsplit(coordinates, coordinates.shape[1] // 2)]
    numerators, depths = (np.concatenate(part) for part in zip(*cameras, strict=True))
    metric = _metric(points - centre, coordinates)
    _, errors = leverages_and_errors(coordinates, answers, sphere, np.eye(CUBIC_TERMS), numerators, depths, metric)
    error = float(np.quantile(errors, 0.95))
    if not error < _MOST_ERROR * radius:
        raise RefusedError(
            f"the network misses its own samples by up to {error:.2g} m; "
            "check that each row's pixels show its point, with the cameras in the same order throughout"
        )
    tolerance = max(_LEAST_TOLERANCE, _TOLERANCE_MARGIN * error)
    return Region(
        centre=centre.tolist(),
        radius=radius,
        tolerance=tolerance,
        leverage=_leverage(points, sphere, _THICKNESS * tolerance).tolist(),
        numerators=numerators.tolist(),
        depths=depths.tolist(),
        metric=metric.tolist(),
    )


def _fit_camera(terms: Floats, pixels: Floats) -> tuple[Floats, Floats]:
    """One camera's rows of `numerators` and `depths`. A pinhole fit gives the depth; the cubic takes up distortion."""
    linear, none = terms[:, :4], np.zeros((len(terms), 4))
    u, v = (pixels - pixels.mean(axis=0)).T[:, :, None]
    design = np.block([[linear, none, -u * linear[:, 1:]], [none, linear, -v * linear[:, 1:]]])
    depth = np.append(1.0, np.linalg.lstsq(design, np.append(u, v), rcond=None)[0][8:])
    ridge = np.diag(np.where(np.arange(CUBIC_TERMS) < 4, 0, _RIDGE * np.sqrt(len(terms))))
    design, goal = (
        np.vstack([terms / (linear @ depth)[:, None], ridge]),
        np.vstack([pixels, np.zeros((CUBIC_TERMS, 2))]),
    )
    return np.linalg.lstsq(design, goal, rcond=None)[0].T.copy(), np.array([depth, depth])


def _metric(offsets: Floats, coordinates: Floats) -> Floats:
    """Turns pixel differences into metres. Those that no movement explains count at the most pixels per metre."""
    pixels_per_metre = np.linalg.lstsq(offsets, coordinates - coordinates.mean(axis=0), rcond=1e-2)[0]
    _, scales, directions = np.linalg.svd(pixels_per_metre)
    scales = np.append(scales, np.zeros(len(directions) - 3))
    return np.ascontiguousarray(directions / np.where(scales > 1e-6 * scales[0], scales, scales[0])[:, None])


def _leverage(points: Floats, sphere: Floats, thickness: float) -> Floats:
    """The matrix that whitens the samples' cubic terms, scaled so that the region ends at a length of 1."""
    thickened = points + thickness * np.random.default_rng(0).standard_normal((8, *points.shape))
    terms = _all_terms(thickened.reshape(-1, 3), sphere)
    _, scales, directions = np.linalg.svd(terms, full_matrices=False)
    whitening = directions / scales[:, None]
    return whitening / np.sqrt(_LEVERAGE_MARGIN * np.quantile(np.square(terms @ whitening.T).sum(axis=1), 0.99))


@leaf_kernel
def _terms(point: Floats, sphere: Floats, out: Floats) -> None:
    """The cubic terms of a point: 1, x, y, z, and then the higher ones."""
    out[0] = 1.0
    for i in range(3):
        out[1 + i] = (point[i] - sphere[i]) / sphere[3]
    at = 4
    for i in range(1, 4):
        for j in range(1, i + 1):
            for k in range(j + 1):
                out[at] = out[i] * out[j] * out[k]
                at += 1


@kernel
def _all_terms(points: Floats, sphere: Floats) -> Floats:
    terms = np.empty((len(points), CUBIC_TERMS))
    for s in range(len(points)):
        _terms(points[s], sphere, terms[s])
    return terms


@leaf_kernel
def _row_times(matrix: Floats, row: int, vector: Floats) -> float:
    total = 0.0
    for i in range(matrix.shape[1]):
        total += matrix[row, i] * vector[i]
    return total


@leaf_kernel
def _length(matrix: Floats, vector: Floats) -> float:
    total = 0.0
    for row in range(len(matrix)):
        total += _row_times(matrix, row, vector) ** 2
    return total**0.5


@kernel
def leverages_and_errors(
    coordinates: Floats,
    answers: Floats,
    sphere: Floats,
    leverage: Floats,
    numerators: Floats,
    depths: Floats,
    metric: Floats,
) -> tuple[Floats, Floats]:
    """For (n, 3) answers to (n, inputs) pixel coordinates: each one's leverage, and its estimated error in metres."""
    leverages, errors = np.empty(len(answers)), np.empty(len(answers))
    terms, residuals = np.empty(CUBIC_TERMS), np.empty(len(metric))
    for s in range(len(answers)):
        _terms(answers[s], sphere, terms)
        for i in range(len(residuals)):
            residuals[i] = _row_times(numerators, i, terms) / _row_times(depths, i, terms) - coordinates[s, i]
        leverages[s], errors[s] = _length(leverage, terms), _length(metric, residuals)
    return leverages, errors
