"""A robot pattern: its file, and the arrays that kernels read. Marker 0 is the team marker, at the origin."""

from itertools import combinations
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
import pydantic

from robocal_ros.arrays import Complexes, Floats, Ints
from robocal_ros.files.documents import read_document
from robocal_ros.files.storage import built_in_or_path
from robocal_ros.imaging.colours import Colour
from robocal_ros.schema import Schema

BALL_RADIUS = 0.0215  # Metres. The league plays with a golf ball.

Length = Annotated[float, pydantic.Field(gt=0, le=1)]
IdColour = Literal["pink", "green", "cyan", "white"]


class Disc(Schema):
    x: float
    y: float
    radius: Length


class Sector(Schema):
    """Reaches from the team marker to the pattern's rim."""

    start_degrees: float
    end_degrees: float


class PatternFile(Schema):
    format_version: Literal[1] = 1
    radius: Length
    team_marker_radius: Length
    discs: tuple[Disc, ...] = pydantic.Field((), max_length=7)
    sectors: tuple[Sector, ...] = pydantic.Field((), max_length=4)
    ids: dict[Annotated[int, pydantic.Field(ge=0, le=255)], tuple[IdColour, ...]] = pydantic.Field(min_length=1)

    @pydantic.model_validator(mode="after")
    def _readable(self) -> "PatternFile":
        count = len(self.discs or self.sectors)
        if bool(self.discs) == bool(self.sectors) or count < 3:
            raise ValueError("give either 'discs' or 'sectors', and at least three of them")
        if any(len(code) != count for code in self.ids.values()) or len(set(self.ids.values())) < len(self.ids):
            raise ValueError(f"each of the 'ids' needs a list of {count} colours of its own")
        if self.sectors and any(len(set(code)) < count for code in self.ids.values()):
            raise ValueError("the sectors of one robot must all differ in colour")
        if any(not 0 < sector.end_degrees - sector.start_degrees <= 180 for sector in self.sectors):
            raise ValueError("a sector must end after its start, by at most 180 degrees")
        discs = [(0j, self.team_marker_radius), *((complex(disc.x, disc.y), disc.radius) for disc in self.discs)]
        apart = all(abs(a - b) > r + s for (a, r), (b, s) in combinations(discs, 2))
        if not apart or any(abs(at) + radius > 1.01 * self.radius for at, radius in discs):
            raise ValueError("the markers must lie apart and within 'radius'; sizes are in metres")
        return self


class Pattern(NamedTuple):
    """Lengths are in metres. A point on the robot is x - iy, because an image has v downwards and shows y mirrored."""

    radius: float
    is_sectors: bool
    centres: Complexes  # (markers,): the centroids.
    areas: Floats  # (markers,)
    radii: Floats  # (markers,): those of discs with these areas.
    colour_masks: Ints  # (markers,): bit c is set if the marker can have Colour c.
    ids: Ints
    codes: Ints  # (ids, markers - 1): for each id, the Colour of each marker after the team marker.
    gaps: Complexes  # A few points of bare plate between the discs, as far from them as can be.
    plate_points: Complexes  # Points all over the bare plate.


def read_pattern_file(name: str) -> PatternFile:
    """A built-in pattern by its name, or a pattern file."""
    return read_document(built_in_or_path("patterns", name), PatternFile)


def pattern_from(file: PatternFile) -> Pattern:
    inner, outer = file.team_marker_radius, file.radius
    markers = [(0j, np.pi * inner**2), *((complex(disc.x, disc.y), np.pi * disc.radius**2) for disc in file.discs)]
    for sector in file.sectors:
        markers.append(sector_moments(inner, outer, np.radians(sector.start_degrees), np.radians(sector.end_degrees)))
    centres = np.conj([at for at, _ in markers])
    areas = np.array([area for _, area in markers])
    codes = np.array([[Colour[name.upper()] for name in code] for code in file.ids.values()], np.int64)
    colour_masks = np.array([1 << Colour.BLUE | 1 << Colour.YELLOW, *np.bitwise_or.reduce(1 << codes)], np.int64)
    radii = np.sqrt(areas / np.pi)
    ids = np.array(list(file.ids), np.int64)
    gaps, plate_points = _plate_points(centres, radii)
    return Pattern(outer, bool(file.sectors), centres, areas, radii, colour_masks, ids, codes, gaps, plate_points)


def sector_moments(
    inner: Floats | float, outer: Floats | float, start: Floats | float, end: Floats | float
) -> tuple[Any, Any]:
    """The centroid x + iy and the area of a ring sector (eq. 39 and 38). Angles are radians. Arrays work too."""
    area = (end - start) * (outer**2 - inner**2) / 2
    return (outer**3 - inner**3) / 3 * 1j * (np.exp(1j * start) - np.exp(1j * end)) / area, area


def _plate_points(centres: Complexes, radii: Floats) -> tuple[Complexes, Complexes]:
    """`gaps` and `plate_points`. They reach no further out than the markers' centres, as robots' outlines differ."""
    reach = np.abs(centres).max()

    def clearance(points: Complexes) -> Floats:
        return (np.abs(points[..., None] - centres) - radii).min(axis=-1)

    spokes = np.exp(2j * np.pi * np.arange(16) / 16)[:, None] * np.linspace(0.3, 0.95, 14) * reach
    gaps = spokes[np.arange(16), clearance(spokes).argmax(axis=1)]
    steps = np.linspace(-reach, reach, 14)
    grid = (steps + 1j * steps[:, None]).ravel()
    return gaps, np.concatenate([gaps, grid[(np.abs(grid) < 1.08 * reach) & (clearance(grid) > 0.4 * radii.min())]])
