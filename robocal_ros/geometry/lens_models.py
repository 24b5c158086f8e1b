"""Which terms of a lens are fitted, and what can be said of a lens without data."""

import math
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.polynomial import Polynomial

from robocal_ros.arrays import Complexes, Floats
from robocal_ros.geometry.lens import CX, CY, FISHEYE, FX, FY, TERMS, project_points, unproject_pixels

_MATRIX = ((FX,), (FY,), (CX,), (CY,))
_WIDEST_PERSPECTIVE = math.radians(85)
_WIDEST_FISHEYE = math.radians(100)
"""Corners that would lie further from the axis are outside the circle that a fisheye lights."""
_RATIONAL_STIFFNESS = 0.01
"""Pixels per unit of a term. The rational model's halves can cancel; this picks the small terms among equals."""


@dataclass(frozen=True)
class LensModel:
    name: str
    terms: tuple[int, ...]
    fisheye: bool = False
    matrix: tuple[tuple[int, ...], ...] = _MATRIX
    """The fitted places of the matrix. Those in one group change together."""
    prior: Floats = field(default_factory=lambda: np.empty((0, FISHEYE + 1)))
    """Further residuals in pixels: each row holds factors for the packed lens, and then what their sum should be."""

    @property
    def groups(self) -> tuple[tuple[int, ...], ...]:
        return (*self.matrix, *((term,) for term in self.terms))

    def in_full(self) -> "LensModel":
        """With all the terms of plumb_bob or equidistant, if it has only some of them."""
        full = MODELS["fisheye" if self.fisheye else "pinhole"]
        return replace(self, name=full.name, terms=full.terms) if self.terms < full.terms else self

    def with_prior(self, rows: Floats) -> "LensModel":
        return replace(self, prior=np.vstack([self.prior, rows]))


def _small_terms(stiffness: float) -> Floats:
    return stiffness * np.eye(TERMS, FISHEYE + 1)


MODELS = {
    model.name: model
    for model in (
        LensModel("radial", (0, 1)),
        LensModel("tangential", (0, 1, 2, 3)),
        LensModel("pinhole", (0, 1, 2, 3, 4)),
        LensModel("fisheye2", (0, 1), fisheye=True),
        LensModel("fisheye", (0, 1, 2, 3), fisheye=True),
        LensModel("rational", tuple(range(TERMS)), prior=_small_terms(_RATIONAL_STIFFNESS)),
    )
}
"""The simplest first. The first three are ROS's plumb_bob, and the next two its equidistant."""


def ideal_lens(focal_length: float, size: tuple[int, int], fisheye: bool = False) -> Floats:
    """Packed, centred and without distortion."""
    return np.array([*[0] * TERMS, focal_length, focal_length, (size[0] - 1) / 2, (size[1] - 1) / 2, 0, fisheye], float)


def image_corners(size: tuple[int, int]) -> Complexes:
    return np.array([0, size[0] - 1, complex(size[0] - 1, size[1] - 1), complex(0, size[1] - 1)])


def angles_from_axis(packed: Floats, pixels: Complexes) -> Floats:
    """Radians between the optical axis and what each pixel shows."""
    x, y, z = unproject_pixels(packed, pixels).T
    return np.arctan2(np.hypot(x, y), z)


def widest_angle(packed: Floats, pixels: Complexes) -> float:
    """The greatest of `angles_from_axis`, where it is defined."""
    return float(np.nanmax(angles_from_axis(packed, pixels), initial=0.01))


def convert_lens(packed: Floats, model: LensModel, widest: float) -> Floats:
    """The lens in `model` that is most like `packed`, from the axis out to `widest` radians."""
    angles = np.linspace(0, widest if model.fisheye else min(widest, _WIDEST_PERSPECTIVE), 24)
    rows = np.vstack([_profile_rows(model.fisheye, angles, _radii(packed, angles)) * packed[FX], _small_terms(0.1)])
    lens, terms = packed.copy(), list(model.terms)
    lens[:TERMS], lens[FISHEYE] = 0, model.fisheye
    lens[terms] = np.linalg.lstsq(rows[:, terms], rows[:, -1], rcond=None)[0]
    return lens


def reaches_corners(packed: Floats, size: tuple[int, int]) -> bool:
    """Whether the image grows steadily with the angle until it is full, so that each pixel has one direction."""
    k, square = packed, Polynomial([0, 1])
    above = Polynomial([1, *k[:4]] if packed[FISHEYE] else [1, k[0], k[1], k[4]])
    below = Polynomial([1] if packed[FISHEYE] else [1, *k[5:TERMS]])
    slope = above * below + 2 * square * (above.deriv() * below - above * below.deriv())
    roots = np.concatenate([slope.trim(1e-14).roots(), below.trim(1e-14).roots()])
    fold = math.sqrt(roots.real[(roots.imag == 0) & (roots.real > 0)].min(initial=np.inf))
    if packed[FISHEYE] and fold > _WIDEST_FISHEYE:
        return True
    return bool((angles_from_axis(packed, image_corners(size)) < (fold if packed[FISHEYE] else math.atan(fold))).all())


def continuation(packed: Floats, widest: float, size: tuple[int, int]) -> Floats:
    """A prior that carries a lens on evenly from `widest` radians, where its data end, to the image's corners."""
    inner, outer = _radii(packed, np.array([0.7, 0.9]) * widest)
    offsets = image_corners(size) - complex(packed[CX], packed[CY])
    radii = np.linspace(outer, 1.05 * np.hypot(offsets.real / packed[FX], offsets.imag / packed[FY]).max(), 6)
    angles = widest * (0.9 + 0.2 * (radii - outer) / max(outer - inner, 1e-6))
    within = np.minimum(angles, max(1.05 * _WIDEST_FISHEYE, widest) if packed[FISHEYE] else _WIDEST_PERSPECTIVE)
    rows = _profile_rows(bool(packed[FISHEYE]), within, np.interp(within, angles, radii) if packed[FISHEYE] else radii)
    return np.vstack([rows * packed[FX], _small_terms(10.0)])


def _radii(packed: Floats, angles: Floats) -> Floats:
    """How far from the centre these angles land, in focal lengths, without the tangential terms."""
    points = np.column_stack([np.sin(angles), np.zeros_like(angles), np.cos(angles)])
    return (project_points(packed, points) - project_points(packed, points * (-1, 1, 1))).real / (2 * packed[FX])


def _profile_rows(fisheye: bool, angles: Floats, radii: Floats) -> Floats:
    """That `angles` land at `radii`, as equations that are linear in the terms."""
    flat = angles if fisheye else np.tan(angles)
    powers, rows = flat[:, None] ** (2, 4, 6, 8), np.zeros((len(flat), FISHEYE + 1))
    if fisheye:
        rows[:, :4] = flat[:, None] * powers
    else:
        rows[:, (0, 1, 4)], rows[:, 5:TERMS] = flat[:, None] * powers[:, :3], -radii[:, None] * powers[:, :3]
    rows[:, -1] = radii - flat
    return rows if fisheye else rows / (1 + powers[:, 1:2])
