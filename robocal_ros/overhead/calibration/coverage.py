"""How well the lines in an image and the markings of a field cover each other, under some camera."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.spatial import cKDTree

from robocal_ros.arrays import Bools, Floats, Ints
from robocal_ros.field_lines.fit import back_project
from robocal_ros.field_lines.matching import COST, MARKING, RESIDUAL, LineMap, match_all, pixels_per_metre
from robocal_ros.field_lines.projection import project_markings
from robocal_ros.field_lines.view import FieldView
from robocal_ros.geometry.camera import Camera, floor_pixels, onto_plane
from robocal_ros.geometry.field import Field
from robocal_ros.imaging.carpet import are_carpet
from robocal_ros.overhead.calibration.model import as_complex, as_pairs

# Found and stray lines
MAX_MARKING_OFFSET = 0.03  # Metres. A point this near to a marking lies on it, as tape is laid to a centimetre or two.
_INLIER_TOLERANCE = 2.5  # Reference pixels. A point this near does too, where that is more.
_STRAY_TOLERANCE = 60  # Reference pixels. It is so wide that a stray point is matched by its direction first.
_FIELD_BORDER = 0.1  # Metres beyond the outline up to which a line is on the field. Goals and barriers come after that.

# Missing markings
_GAP = 6  # Reference pixels. Line points stop this far short of a crossing or a robot.
_MIN_VISIBLE_WIDTH = 0.8  # Share of the thinnest markings that are seen. One that would look thinner need not be.


@dataclass(frozen=True)
class Coverage:
    """Lengths are in pixels. There are n line points and m markings."""

    inliers: Bools  # (n,) which line points lie on a marking.
    found: Floats  # (m,) the length of the lines on each marking.
    stray: Floats  # (m,) the length of the lines on the field that lie on no marking, and are nearest to this one.
    stray_offsets: Floats  # (m,) the mean metres between each marking and those lines.
    missing: Floats  # (m,) the length of bare carpet where each marking should be in plain view.
    off_field: float  # The length of the lines beside the field.

    @property
    def score(self) -> float:
        """A missing or a stray line counts less than a found one, as fields often have some."""
        return float(self.found.sum() - (self.missing.sum() + self.stray.sum()) / 2)

    @property
    def missing_share(self) -> float:
        return float(self.missing.sum() / (self.found.sum() + self.missing.sum() + 1e-9))


def measure_coverage(view: FieldView, camera: Camera, field: Field, lines: LineMap) -> Coverage:
    def per_marking(markings: Floats | Ints, lengths: Floats) -> Floats:
        return np.bincount(markings.astype(int), lengths, len(lines.markings)).astype(float)

    ground = back_project(lambda pixels: as_pairs(onto_plane(camera, as_complex(pixels), 0.0)), view.points)
    near = match_all(lines, ground, _INLIER_TOLERANCE * view.pixel_scale)
    limits = np.maximum(_INLIER_TOLERANCE * view.pixel_scale, MAX_MARKING_OFFSET * pixels_per_metre(near))
    inliers = near[:, COST] < limits**2
    found = per_marking(near[inliers, MARKING], view.lengths[inliers])

    far = match_all(lines, ground, _STRAY_TOLERANCE * view.pixel_scale)
    on_field = (np.abs(ground[:, :2]) < np.add(field.corner, _FIELD_BORDER)).all(axis=1) & (far[:, MARKING] >= 0)
    is_stray = on_field & ~inliers
    stray = per_marking(far[is_stray, MARKING], view.lengths[is_stray])
    metres = np.abs(far[is_stray, RESIDUAL]) / pixels_per_metre(far[is_stray])
    offsets = per_marking(far[is_stray, MARKING], view.lengths[is_stray] * metres) / (stray + 1e-9)

    missing = per_marking(*_missing_steps(view, inliers, camera, field))
    off_field = float(view.lengths[~inliers & ~on_field].sum())
    return Coverage(inliers, found, stray, offsets, missing, off_field)


def _missing_steps(view: FieldView, inliers: Bools, camera: Camera, field: Field) -> tuple[Ints, Floats]:
    """The marking and the length of each short step along the markings at which the image shows bare carpet."""
    pixels, lengths, widths, markings = project_markings(field, partial(floor_pixels, camera))
    in_view = np.flatnonzero(widths > 0)
    gaps = _GAP * view.pixel_scale + widths[in_view] * max(MAX_MARKING_OFFSET / field.line_width, 1)
    seen = cKDTree(view.points[inliers, :2]).query(pixels[in_view], distance_upper_bound=gaps.max(initial=0))[0] < gaps
    min_width = _MIN_VISIBLE_WIDTH * np.percentile(widths[in_view[seen]], 5) if seen.any() else 0
    unseen = in_view[~seen & (widths[in_view] > min_width)]
    u, v = np.rint(pixels[unseen]).astype(int).T
    bare = unseen[are_carpet(view.carpet.colour, view.bgr[v, u])]
    return markings[bare], lengths[bare]
