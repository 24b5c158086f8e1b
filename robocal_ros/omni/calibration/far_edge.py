"""The far edge of the carpet, as evidence of where the horizon lies on the sides that show no line.

Nobody has measured how far the carpet reaches beyond the outline, but 10 m away a metre is about a pixel. So the edge
is taken as a rectangle with unknown margins, and only those sectors count that agree with the lines and each other.
"""

import math
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
from scipy.linalg import solve_triangular
from scipy.ndimage import minimum_filter1d, uniform_filter1d

from robocal_ros.arrays import Floats, Ints
from robocal_ros.field_lines.fit import LineFit, back_project
from robocal_ros.field_lines.points import WIDTH
from robocal_ros.geometry.pose2d import from_field
from robocal_ros.imaging.carpet import CARPET_LIMIT, carpet_distance
from robocal_ros.omni.calibration.model import MirrorModel
from robocal_ros.omni.calibration.view import MirrorView

# Where the edge is looked for
_SECTORS = 36  # Around the robot. Each gives one residual.
_RAYS = 20  # In each sector. Their median is robust against people and goals.
_MIN_DISTANCE = 6.0  # Metres. A nearer edge says more about the margin than about the mirror.
_WINDOW = 7.0  # Reference pixels to each side of the expected edge.
_STEP = 0.5  # Pixels between the samples along a ray.

# Finding it along a ray
_BLUR = 0.7  # Pixels of smoothing, against noise.
_AVERAGED_RAYS = 3  # Neighbours that are averaged, also against noise.
_PAINT_SAMPLES = 50  # The widest line points, which give the colour of paint.
_LASTING_SAMPLES = 9  # Beyond an edge, the colour must stay changed for this long.
_MIN_SLOPE_IN_GRAINS = 0.6  # Multiples of the carpet's grain, per pixel. A weaker edge is texture.
_MIN_SLOPE = 1.5  # Grey levels per pixel. It is the limit on a carpet without grain.

# Judging the sectors
_COMMON_MARGIN = 1.0  # Metres. The standard deviation of all margins together, about those of the field file.
_SIDE_MARGIN = 0.3  # Metres. The further standard deviation of each side's margin.
_BIAS = 0.25  # Pixels by which blur may move the edge all round, and again in each sector.
_OUTLIER = 3.0  # Standard deviations from where the lines and the other sectors put a sector's edge.
_MIN_RAYS = 1 / 3  # Share of a sector's rays that must find the edge.
_MIN_SECTORS = 0.5  # Share of the far sectors. If fewer agree, the hall is not what this model takes it for.


@dataclass(frozen=True)
class FarEdge:
    """One row for each sector, linear about the parameters at which it was measured."""

    parameters: Floats
    residuals: Floats  # (n,) pixels.
    jacobian: Floats  # (n, parameters).
    covariance: Floats  # (n, n) of the residuals.

    def joined_to(self, fit: LineFit) -> LineFit:
        """`fit` with these as further rows, whitened so that they are independent."""
        rows = np.column_stack([self.residuals + self.jacobian @ (fit.parameters - self.parameters), self.jacobian])
        rows = solve_triangular(np.linalg.cholesky(self.covariance), rows, lower=True)
        return fit.with_rows(rows[:, 0], rows[:, 1:])


def far_edge(
    model: MirrorModel, parameters: Floats, covariance: Floats, view: MirrorView, index: int
) -> FarEdge | None:
    """The edge in view number `index`, near where a fit with that covariance expects it; None if it is not there."""
    mapping, pose = model.view_mapping(parameters, index), model.poses(parameters)[index]
    on_field, sides = _outline(pose[:2], np.array(model.field.surface))
    ground = from_field(pose, on_field)
    pixels = mapping.to_pixels(ground)
    far = np.hypot(*ground.T) > _MIN_DISTANCE
    outwards = (pixels - mapping.centre) / np.hypot(*(pixels - mapping.centre).T)[:, None]
    beyond = np.where(far, _edge_offsets(view, np.nan_to_num(pixels), np.nan_to_num(outwards)), np.nan)
    beyond = beyond.reshape(_SECTORS, _RAYS)
    seen = np.flatnonzero(np.isfinite(beyond).mean(axis=1) > _MIN_RAYS)
    needed = max(_MIN_SECTORS * far.sum() / _RAYS, 1)
    if len(seen) < needed:
        return None
    residuals = np.nanmedian(beyond[seen], axis=1)
    scatter = np.nanmedian(np.abs(beyond[seen] - residuals[:, None]), axis=1)

    middles = seen * _RAYS + _RAYS // 2
    pixels, outwards, sides = pixels[middles], outwards[middles], sides[middles]
    normals = np.array([[1.0, 0], [0, 1], [-1, 0], [0, -1]])[sides]
    ground_points = back_project(partial(mapping.to_field, pose), np.hstack([pixels, outwards]))
    per_metre = 1 / np.einsum("nk,nkj,nj->n", normals, ground_points[:, 2:6].reshape(-1, 2, 2), outwards)
    jacobian = model.jacobian(parameters, index, pixels, normals * per_metre[:, None])
    margins = np.outer(per_metre, per_metre) * (_COMMON_MARGIN**2 + _SIDE_MARGIN**2 * (sides == sides[:, None]))
    noise = margins + _BIAS**2 + np.diag(_BIAS**2 + scatter**2)
    if not np.isfinite(noise).all():
        return None
    kept = _agreeing(residuals, noise + jacobian @ covariance @ jacobian.T)
    edge = FarEdge(parameters, residuals[kept], jacobian[kept], noise[np.ix_(kept, kept)])
    return edge if len(kept) >= needed else None


def _outline(position: Floats, corner: Floats) -> tuple[Floats, Ints]:
    """Where rays from `position` meet the rectangle, and on which of its sides, anticlockwise from +x."""
    bearings = (np.arange(_SECTORS * _RAYS) + 0.5) * math.tau / (_SECTORS * _RAYS)
    rays = np.column_stack([np.cos(bearings), np.sin(bearings)])
    reaches = np.maximum((np.sign(rays) * corner - position) / rays, 0)
    axes = reaches.argmin(axis=1)
    return position + rays * reaches.min(axis=1)[:, None], axes + 2 * (rays[np.arange(len(rays)), axes] < 0)


def _edge_offsets(view: MirrorView, pixels: Floats, outwards: Floats) -> Floats:
    """Pixels from each of `pixels` outwards to where the carpet ends; NaN where that is not seen."""
    steps = np.arange(-_WINDOW * view.pixel_scale, _WINDOW * view.pixel_scale, _STEP)
    places = (pixels[:, None] + steps[:, None] * outwards[:, None]).astype(np.float32)
    smooth = cv2.GaussianBlur(view.bgr.astype(np.float32), (0, 0), _BLUR)
    colours = cv2.remap(smooth, places[..., 0], places[..., 1], cv2.INTER_LINEAR).astype(float)
    in_image = ((places >= 0) & (places <= np.array(smooth.shape[1::-1]) - 1)).all(axis=(1, 2))
    on_carpet = in_image & [carpet_distance(view.carpet.colour, *bgr) < CARPET_LIMIT for bgr in colours[:, 0]]
    if not on_carpet.any():
        return np.full(len(pixels), np.nan)
    # The outline blurs into the edge, so changes of colour towards that of paint are left out.
    u, v = np.rint(view.points[view.points[:, WIDTH].argsort()[-_PAINT_SAMPLES:], :2]).astype(int).T
    paint = np.median(view.bgr[v, u], axis=0) - np.median(colours[on_carpet, 0], axis=0)
    across = np.linalg.svd(paint[None])[2][1:]
    changes = (colours - colours[:, :2].mean(axis=1, keepdims=True)) @ across.T
    tints = uniform_filter1d(changes, _AVERAGED_RAYS, 0, mode="wrap")
    slopes = np.linalg.norm(tints[:, 2:] - tints[:, :-2], axis=2) / (2 * _STEP)
    before, here, after = slopes[:, :-2], slopes[:, 1:-1], slopes[:, 2:]
    # After an edge the colour stays different, and after what is left of a line it does not.
    lasting = minimum_filter1d(np.linalg.norm(tints, axis=2), _LASTING_SAMPLES, 1, origin=-(_LASTING_SAMPLES // 2))[
        :, 4:
    ]
    weakest = max(_MIN_SLOPE_IN_GRAINS * view.carpet.grain, _MIN_SLOPE)
    peaks = (here > weakest) & (here >= before) & (here > after) & (lasting > 2 * weakest)
    first = np.arange(len(peaks)), peaks.argmax(axis=1)
    found = on_carpet & peaks.any(axis=1)
    curvature = np.where(found, (before - 2 * here + after)[first], np.nan)
    return steps[first[1] + 2] + _STEP * (before - after)[first] / (2 * curvature)


def _agreeing(residuals: Floats, covariance: Floats) -> Ints:
    """The indices that are left after dropping, one at a time, the residual that the others predict worst."""
    kept = np.arange(len(residuals))
    while len(kept):
        precision = np.linalg.inv(covariance[np.ix_(kept, kept)])
        surprises = np.abs(precision @ residuals[kept]) / np.sqrt(np.diag(precision))
        if surprises.max() < _OUTLIER:
            break
        kept = np.delete(kept, surprises.argmax())
    return kept
