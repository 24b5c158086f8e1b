"""The lens models, which say what terms are fitted; and what a packed lens tells without any data."""

import math
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.polynomial import Polynomial

from robocal_ros.arrays import Complexes, Floats
from robocal_ros.geometry.lens import CX, CY, FISHEYE, FX, FY, TERMS, project_points, unproject_pixels

_MAX_PERSPECTIVE_ANGLE = math.radians(85)  # From the axis. Towards 90 degrees, a perspective image grows without end.
_MAX_FISHEYE_ANGLE = math.radians(100)  # From the axis. Image corners further out lie outside a fisheye's lit circle.
# Pixels per unit of a term. The rational model's numerator and denominator can cancel, so small terms are preferred.
_RATIONAL_PRIOR = 0.01


@dataclass(frozen=True)
class LensModel:
    name: str
    terms: tuple[int, ...]  # The fitted distortion terms, as indices into `Lens.distortion`. The others are zero.
    fisheye: bool = False
    # The fitted entries of the matrix, as indices into a packed lens. Those in one group change together.
    matrix: tuple[tuple[int, ...], ...] = ((FX,), (FY,), (CX,), (CY,))
    # (rows, FISHEYE + 1): further residuals in pixels, which are prior[:, :-1] @ packed[:FISHEYE] - prior[:, -1].
    prior: Floats = field(default_factory=lambda: np.empty((0, FISHEYE + 1)))
    flexible: bool = False  # It has so many radial terms that it needs dense data, or data far from the axis.

    @property
    def groups(self) -> tuple[tuple[int, ...], ...]:
        """For each free parameter, the entries of a packed lens that it changes."""
        return (*self.matrix, *((term,) for term in self.terms))

    @property
    def named_terms(self) -> dict[str, int]:
        names = ("k1", "k2", "k3", "k4") if self.fisheye else ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6")
        return {names[term]: term for term in self.terms}

    def with_all_terms(self) -> "LensModel":
        """With all the terms of plumb_bob or equidistant, if it has only some of them."""
        full = MODELS["fisheye" if self.fisheye else "pinhole"]
        return replace(self, name=full.name, terms=full.terms) if set(self.terms) < set(full.terms) else self

    def with_prior(self, rows: Floats) -> "LensModel":
        return replace(self, prior=np.vstack([self.prior, rows]))


def _small_terms_prior(pixels_per_unit: float) -> Floats:
    return pixels_per_unit * np.eye(TERMS, FISHEYE + 1)


# They are tried in this order, so the simplest comes first. `camera/settings.py` lists their names for users.
MODELS = {
    model.name: model
    for model in (
        LensModel("radial", (0, 1)),  # k1, k2 of plumb_bob
        LensModel("tangential", (0, 1, 2, 3)),  # k1, k2, p1, p2 of plumb_bob
        LensModel("pinhole", (0, 1, 2, 3, 4)),  # All of plumb_bob
        LensModel("fisheye2", (0, 1), fisheye=True),  # k1, k2 of equidistant
        LensModel("fisheye", (0, 1, 2, 3), fisheye=True, flexible=True),  # All of equidistant
        LensModel("rational", tuple(range(TERMS)), prior=_small_terms_prior(_RATIONAL_PRIOR), flexible=True),
    )
}


def ideal_lens(focal_length: float, size: tuple[int, int], fisheye: bool = False) -> Floats:
    """A packed lens without distortion, centred in a (width, height) image. The focal length is in pixels."""
    return np.array([*[0] * TERMS, focal_length, focal_length, (size[0] - 1) / 2, (size[1] - 1) / 2, 0, fisheye], float)


def image_corners(size: tuple[int, int]) -> Complexes:
    return np.array([0, size[0] - 1, complex(size[0] - 1, size[1] - 1), complex(0, size[1] - 1)])


def angles_from_axis(packed: Floats, pixels: Complexes) -> Floats:
    """(n,) radians between the optical axis and what each pixel shows. NaN for a pixel that has no direction."""
    x, y, z = unproject_pixels(packed, pixels).T
    return np.arctan2(np.hypot(x, y), z)


def widest_angle(packed: Floats, pixels: Complexes) -> float:
    """Radians: the greatest of `angles_from_axis`."""
    return float(np.nanmax(angles_from_axis(packed, pixels), initial=0.01))


def convert_lens(packed: Floats, model: LensModel, widest: float) -> Floats:
    """The packed lens in `model` that is most like `packed`, from the axis out to `widest` radians."""
    angles = np.linspace(0, widest if model.fisheye else min(widest, _MAX_PERSPECTIVE_ANGLE), 24)
    profile = _profile_equations(model.fisheye, angles, _radii(packed, angles))
    rows = np.vstack([profile * packed[FX], _small_terms_prior(0.1)])
    lens = packed.copy()
    lens[:TERMS] = 0
    lens[FISHEYE] = model.fisheye
    lens[list(model.terms)] = np.linalg.lstsq(rows[:, model.terms], rows[:, -1], rcond=None)[0]
    return lens


def reaches_corners(packed: Floats, size: tuple[int, int]) -> bool:
    """Whether the radius in the image grows with the angle out to the corners, so that each pixel has one direction."""
    k, fisheye = packed[:TERMS], packed[FISHEYE]
    # The distorted radius is r * numerator / denominator, which are polynomials in r². It folds back at the first
    # zero of its slope, or at the first pole.
    numerator = Polynomial([1, *k[:4]] if fisheye else [1, k[0], k[1], k[4]])
    denominator = Polynomial([1] if fisheye else [1, *k[5:]])
    change = numerator.deriv() * denominator - numerator * denominator.deriv()
    slope = numerator * denominator + Polynomial([0, 2]) * change
    roots = np.concatenate([slope.trim(1e-14).roots(), denominator.trim(1e-14).roots()])
    fold = math.sqrt(roots.real[(roots.imag == 0) & (roots.real > 0)].min(initial=np.inf))
    if fisheye and fold > _MAX_FISHEYE_ANGLE:
        return True
    return bool((angles_from_axis(packed, image_corners(size)) < (fold if fisheye else math.atan(fold))).all())


def extrapolation_prior(packed: Floats, widest: float, size: tuple[int, int]) -> Floats:
    """A prior that the radius grows linearly with the angle from `widest` radians, where the data end, to the corners.

    The line passes through the radii at 70 % and 90 % of that angle, which the data fix well.
    """
    fisheye = bool(packed[FISHEYE])
    inner, outer = _radii(packed, np.array([0.7, 0.9]) * widest)
    offsets = image_corners(size) - complex(packed[CX], packed[CY])
    radii = np.linspace(outer, 1.05 * np.hypot(offsets.real / packed[FX], offsets.imag / packed[FY]).max(), 6)
    angles = widest * (0.9 + 0.2 * (radii - outer) / max(outer - inner, 1e-6))
    limited = np.minimum(angles, max(1.05 * _MAX_FISHEYE_ANGLE, widest) if fisheye else _MAX_PERSPECTIVE_ANGLE)
    rows = _profile_equations(fisheye, limited, np.interp(limited, angles, radii) if fisheye else radii)
    return np.vstack([rows * packed[FX], _small_terms_prior(10.0)])


def _radii(packed: Floats, angles: Floats) -> Floats:
    """Focal lengths from the centre at which these angles land. Using both sides cancels the tangential terms."""
    points = np.column_stack([np.sin(angles), np.zeros_like(angles), np.cos(angles)])
    return (project_points(packed, points) - project_points(packed, points * (-1, 1, 1))).real / (2 * packed[FX])


def _profile_equations(fisheye: bool, angles: Floats, radii: Floats) -> Floats:
    """Equations that `angles` land at `radii`. They are linear in the terms, and have the form of a model's prior."""
    undistorted = angles if fisheye else np.tan(angles)
    powers = undistorted[:, None] ** (2, 4, 6, 8)
    rows = np.zeros((len(angles), FISHEYE + 1))
    rows[:, -1] = radii - undistorted
    if fisheye:
        rows[:, :4] = undistorted[:, None] * powers
        return rows
    rows[:, (0, 1, 4)] = undistorted[:, None] * powers[:, :3]
    rows[:, 5:TERMS] = -radii[:, None] * powers[:, :3]
    return rows / (1 + powers[:, 1:2])  # Without this weight, the widest angles would outweigh all others.
