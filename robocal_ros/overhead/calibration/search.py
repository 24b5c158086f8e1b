"""Where the field may lie in the image: any four straight lines may be any rectangle of its markings.

Each such guess is a homography from undistorted coordinates to the field. It is scored by the line points it explains.
"""

import math
from itertools import combinations

import numpy as np

from robocal_ros.arrays import Complexes, Floats
from robocal_ros.errors import RefusedError
from robocal_ros.field_lines.fit import back_project
from robocal_ros.field_lines.matching import LineMap, match, match_score
from robocal_ros.field_lines.view import FieldView
from robocal_ros.geometry.field import Field
from robocal_ros.kernels import kernel
from robocal_ros.overhead.calibration.model import as_complex, as_pairs
from robocal_ros.overhead.calibration.straight_lines import Undistortion
from robocal_ros.overhead.calibration.view import REFERENCE_HALF_DIAGONAL

# Making guesses
FOCALS = np.geomspace(0.35, 8, 24)  # Half diagonals: from 140 to 14 degrees of view.
_MAX_ANISOTROPY = 0.07  # An optical axis far from the image's middle, or rough corners, give about half of this.
_MIN_SIDE = 25 / REFERENCE_HALF_DIAGONAL  # Half diagonals. A smaller quadrilateral fixes no homography.
_MIN_CORNER_SINE = math.sin(math.radians(20))  # Lines that cross at a flatter angle fix no corner.
_MAX_LINES = 7  # Along each axis of the field, the longest first. A league's field has five.

# Choosing among them
_ROUNDS = (60, 6.0), (300, 3.0)  # For each round of scoring: the line points, and the tolerance in reference pixels.
_KEPT = 2000  # Guesses that go on from each round.
_SAME_GUESS = 0.008  # Share of the field's length. Guesses that differ by less would end in the same fit.
_RESULTS = 8  # The different guesses that get a fit.


def quadrilaterals(ends: Complexes) -> Complexes:
    """(n, 4) corners of what four lines enclose, where that can be a rectangle on the floor. `ends` is (2, m)."""
    points = np.stack([ends.real, ends.imag, np.ones(ends.shape)], axis=-1)
    lines = np.cross(points[0], points[1])
    fours = np.array(list(combinations(range(len(lines)), 4)), int).reshape(-1, 4)
    sides = fours[:, [[0, 1, 2, 3], [0, 1, 3, 2], [0, 2, 1, 3]]].reshape(-1, 4)
    vanishing = np.cross(lines[sides[:, :2]], lines[sides[:, 2:]])
    horizons = np.cross(vanishing[:, 0], vanishing[:, 1])
    heights = np.einsum("enkj,nj->nek", points[:, sides], horizons).reshape(-1, 8)
    sides = sides[(heights > 0).all(axis=1) | (heights < 0).all(axis=1)]
    x, y, w = np.moveaxis(np.cross(lines[sides], lines[np.roll(sides, 1, axis=1)]), -1, 0)
    return _convex((x + 1j * y) / (w + 1e-12))


def given_quadrilateral(corners: Complexes) -> Complexes:
    """(1, 4), from undistorted corners in any order."""
    found = _convex(corners[np.argsort(np.angle(corners - corners.mean()))][None])
    if not len(found):
        raise RefusedError("the four 'corners' cannot be a rectangle on the floor; give each as u, v in pixels")
    return found


def field_rectangles(field: Field) -> Floats:
    """(n, 4): the least x and y, and the greatest, of each rectangle that the field's lines enclose if prolonged."""
    lines = field.straight_lines()
    spans = []
    lines = lines[np.argsort(-np.hypot(*(lines[:, 2:4] - lines[:, :2]).T))]
    for axis in (0, 1):
        places = lines[np.abs(lines[:, axis] - lines[:, axis + 2]) < 1e-3, axis].round(3)
        spans.append(list(combinations(sorted(list(dict.fromkeys(places.tolist()))[:_MAX_LINES]), 2)))
    return np.array([(x0, y0, x1, y1) for x0, x1 in spans[0] for y0, y1 in spans[1]])


def best_homographies(
    view: FieldView,
    undistort: Undistortion,
    lines: LineMap,
    field: Field,
    quads: Complexes,
    rectangles: Floats,
    focals: Floats,
) -> Floats:
    """(n, 3, 3) homographies that lay one of `quads` on one of `rectangles`: a few different ones, the best first."""
    guesses = _guesses(quads, rectangles, focals)
    for count, tolerance in _ROUNDS:
        ground = back_project(lambda pixels: as_pairs(undistort(as_complex(pixels))), view.thinned(count).points)
        ground = ground[np.isfinite(ground).all(axis=1)]
        guesses = guesses[np.argsort(-_scores(lines, ground, guesses, tolerance * view.pixel_scale))[:_KEPT]]
    on_field = transformed(guesses, ground[::10, :2] @ (1, 1j))
    left = np.ones(len(guesses), bool)
    distinct: list[int] = []
    while left.any() and len(distinct) < _RESULTS:
        distinct.append(best := int(left.argmax()))
        # A field looks the same after half a turn. Which way round it lies is settled later.
        gaps = np.minimum(*(np.mean(np.abs(on_field - sign * on_field[best]), axis=1) for sign in (1, -1)))
        left &= gaps > _SAME_GUESS * field.length
    return guesses[distinct]


def transformed(homographies: Floats, points: Complexes) -> Complexes:
    """(..., n) for (..., 3, 3) homographies and (n,) points."""
    x, y, w = np.moveaxis(homographies @ np.array([points.real, points.imag, np.ones(len(points))]), -2, 0)
    return (x + 1j * y) / w


def anisotropy(image_from_field: Floats, focals: Floats) -> Floats:
    """(n, focals) how unequally the field's axes must be scaled for a camera to give each of (n, 3, 3) homographies.

    It is 0 for a real camera with that focal length.
    """
    axes = image_from_field[:, :, 0] + 1j * image_from_field[:, :, 1]
    across, along = axes[:, :2], axes[:, 2:] * focals
    roundness = np.sum(across**2, axis=1, keepdims=True) + along**2
    return np.abs(roundness) / (np.sum(np.abs(across) ** 2, axis=1, keepdims=True) + np.abs(along) ** 2)


def _convex(quads: Complexes) -> Complexes:
    """Those that are convex and neither too small nor too flat, each running anticlockwise as seen from above."""
    steps = np.roll(quads, -1, axis=1) - quads
    lengths = np.abs(steps) + 1e-12
    turns = (steps * np.roll(steps, 1, axis=1).conj()).imag / (lengths * np.roll(lengths, 1, axis=1))
    keep = (np.abs(np.sign(turns).sum(axis=1)) == 4) & (np.abs(turns) > _MIN_CORNER_SINE).all(axis=1)
    return np.where(turns[:, :1] < 0, quads, quads[:, ::-1])[keep & (lengths > _MIN_SIDE).all(axis=1)]


def _guesses(quads: Complexes, rectangles: Floats, focals: Floats) -> Floats:
    """Every pairing that a camera with one of the focal lengths could give."""
    quads = np.concatenate([np.roll(quads, turn, axis=1) for turn in range(4)])
    a, b, c, d = np.stack([quads.real.T, quads.imag.T, np.ones(quads.T.shape)], axis=-1)
    weights = np.linalg.solve(np.stack([b, d, -a], axis=-1), c[..., None])
    a, b, d = weights[:, 2] * a, weights[:, 0] * b, weights[:, 1] * d
    image_from_square = np.stack([b - a, d - a, a], axis=-1)
    square_from_image = np.linalg.inv(image_from_square)
    guesses = []
    for x0, y0, x1, y1 in rectangles:
        possible = anisotropy(image_from_square / (x1 - x0, y1 - y0, 1), focals).min(axis=1) < _MAX_ANISOTROPY
        guesses.append(np.array([[x1 - x0, 0, x0], [0, y1 - y0, y0], [0, 0, 1]]) @ square_from_image[possible])
    return np.concatenate(guesses)


@kernel
def _scores(lines: LineMap, ground: Floats, homographies: Floats, tolerance: float) -> Floats:
    """`ground` is (n, 8) ground points in undistorted coordinates. Each marking counts by the root of its points, so
    that many short ones outweigh the long barriers around a field, which look just like its outline."""
    scores = np.zeros(len(homographies))
    points = np.zeros(len(lines.markings))
    for k in range(len(homographies)):
        h = homographies[k]
        points[:] = 0.0
        for i in range(len(ground)):
            s = ground[i]
            w = h[2, 0] * s[0] + h[2, 1] * s[1] + h[2, 2]
            if w > 1e-6:
                x, y = (h[0, 0] * s[0] + h[0, 1] * s[1] + h[0, 2]) / w, (h[1, 0] * s[0] + h[1, 1] * s[1] + h[1, 2]) / w
                a, b = (h[0, 0] - x * h[2, 0]) / w, (h[0, 1] - x * h[2, 1]) / w
                c, d = (h[1, 0] - y * h[2, 0]) / w, (h[1, 1] - y * h[2, 1]) / w
                x_u, x_v, y_u, y_v = a * s[2] + b * s[4], a * s[3] + b * s[5], c * s[2] + d * s[4], c * s[3] + d * s[5]
                _, cost, _, _, marking = match(lines, (x, y, x_u, x_v, y_u, y_v, s[6], s[7]), tolerance)
                points[marking] += match_score(cost, tolerance) ** 2
        for total in points:
            scores[k] += math.sqrt(total + 1)
    return scores
