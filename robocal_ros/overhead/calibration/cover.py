"""How the lines in an image and the markings of a field cover each other, under some camera."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.spatial import cKDTree

from robocal_ros.arrays import Bools, Complexes, Floats, Ints
from robocal_ros.field_lines.fit import back_project
from robocal_ros.field_lines.matching import COST, MARKING, MISS, LineMap, match_all
from robocal_ros.field_lines.misses import pixels_per_metre
from robocal_ros.field_lines.projection import trace
from robocal_ros.geometry.camera import Camera, floor_pixels, onto_plane
from robocal_ros.geometry.field import Field
from robocal_ros.imaging.carpet import are_carpet
from robocal_ros.overhead.calibration.model import as_complex, as_pairs
from robocal_ros.overhead.calibration.view import FieldView

ON_MARKING, _FINEST = 0.03, 2.5
"""A point this many metres from a marking, or this many units, lies on it. Tape is laid to a centimetre or two."""
_THINNEST = 0.8
"""A marking need not be seen if it would look thinner than this share of the thinnest that are."""
_GAP = 6
"""Units. Line points stop this far short of a crossing or a robot."""
_ANY_DISTANCE = 60
"""Units: a tolerance so wide that a point is matched by its direction first."""
_CLEAR = 0.1
"""Metres beyond the outline up to which a line is on the field. Goals and barriers come after that."""


@dataclass(frozen=True)
class Cover:
    """Lengths are in pixels, and the arrays have one for each marking."""

    on: Bools
    """(n,) which of the view's line points lie on a marking."""
    ground: Complexes
    """(n,) where they are on the field."""
    found: Floats
    """Of lines on the marking."""
    stray: Floats
    """Of lines on the field that are on no marking, and nearest to this one."""
    bare: Floats
    """Of carpet where the marking should be in plain view."""
    offsets: Floats
    """Metres between the marking and its stray lines, on average."""
    beside: float
    """Of lines beside the field."""

    @property
    def merit(self) -> float:
        """A missing or a stray line counts less than a found one, as fields often have some."""
        return float(self.found.sum() - (self.bare.sum() + self.stray.sum()) / 2)


def cover(view: FieldView, camera: Camera, field: Field, lines: LineMap) -> Cover:
    count = len(lines.markings)
    sightings = back_project(lambda pixels: as_pairs(onto_plane(camera, as_complex(pixels), 0.0)), view.points)
    near, far = (match_all(lines, sightings, tolerance * view.unit) for tolerance in (_FINEST, _ANY_DISTANCE))
    reach = np.maximum(_FINEST * view.unit, ON_MARKING * pixels_per_metre(near))
    on = near[:, COST] < reach**2
    stray = ~on & (np.abs(sightings[:, :2]) < np.add(field.corner, _CLEAR)).all(axis=1) & (far[:, MARKING] >= 0)

    def total(markings: Floats | Ints, lengths: Floats) -> Floats:
        return np.bincount(markings.astype(int), lengths, count).astype(float)

    strays = total(far[stray, MARKING], view.lengths[stray])
    metres = np.abs(far[stray, MISS]) / pixels_per_metre(far[stray])
    offsets = total(far[stray, MARKING], view.lengths[stray] * metres) / (strays + 1e-9)

    drawn = trace(field, partial(floor_pixels, camera))
    ahead = np.flatnonzero(drawn.widths > 0)
    gaps = _GAP * view.unit + drawn.widths[ahead] * max(ON_MARKING / field.line_width, 1)
    seen = cKDTree(view.points[on, :2]).query(drawn.pixels[ahead], distance_upper_bound=gaps.max(initial=0))[0] < gaps
    thinnest = _THINNEST * np.percentile(drawn.widths[ahead[seen]], 5) if seen.any() else 0
    unseen = ahead[~seen & (drawn.widths[ahead] > thinnest)]
    u, v = np.rint(drawn.pixels[unseen]).astype(int).T
    bare = unseen[are_carpet(view.carpet.colour, view.bgr[v, u])]
    return Cover(
        on,
        as_complex(sightings),
        total(near[on, MARKING], view.lengths[on]),
        strays,
        total(drawn.markings[bare], drawn.lengths[bare]),
        offsets,
        float(view.lengths[~on & ~stray].sum()),
    )
