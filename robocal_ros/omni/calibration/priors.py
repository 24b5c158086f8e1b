"""What may be true before any line is seen: candidate priors for each block of a `MirrorModel`'s parameters.

The constants are standard deviations, unless they say otherwise.
"""

from itertools import product

import numpy as np

from robocal_ros.arrays import Floats
from robocal_ros.field_lines.averaging import CandidatePriors
from robocal_ros.field_lines.fit import GaussianPrior
from robocal_ros.field_lines.matching import line_map
from robocal_ros.geometry.field import Field
from robocal_ros.omni.calibration.model import BUMP_RADII, MirrorModel
from robocal_ros.omni.mapping import PROFILE_RADII, Mapping

# The optics
SQUARE_PIXELS = 0.0003  # Of the stretch, for a digital camera.
OBLONG_PIXELS = 0.03  # Of the stretch, for an analogue camera.
_PERSPECTIVES = 0.004, 0.015  # For a camera that is aligned well with the mirror's axis, and for one that is not.
_ROUGH_PERSPECTIVE = 0.006  # Between those, for the first fits.

# A profile of free form. These are weights of the curves in `MirrorModel.basis`.
# The three higher polynomials: from a hyperboloid's, through a sphere's, to any mirror's.
_SHAPES = (0.04, 0.01, 0.003), (0.15, 0.06, 0.02), (0.5, 0.25, 0.12), (1.0, 0.4, 0.2)
_RIPPLES = (0.002, 0.0005), (0.03, 0.004), (0.2, 0.025)  # The pointed tip and the bumps: from smooth to uneven.
_ROUGH_FORM = (0.6, 0.3, 0.15), (0.08, 0.012)  # A shape and a ripple between those, for the first fits.

# A conic profile
# The shapes that `conic_profiles` takes, from a sphere to a blunt cone. Between neighbours the profile is linear.
_CONIC_SHAPES = np.array([-0.42, -0.3, -0.15, 0.0, 0.25, 0.6, 1.0, 1.6, 2.5, 4.0])
_USUAL_HORIZON_ANGLE = 0.25  # The mean, in radians from the camera's axis, at which it sees the horizon.
_CONIC_DEVIATIONS = 0.05, 0.08, 0.1  # The horizon's radius; that angle; and the height, as a share of the stated one.
# The basis weights about those of a conic. The lens distorts a little, and no mirror is ground exactly.
_OFF_CONIC = np.array([0.003, 0.001, 0.01, 0.003, 0.001, 0.002, *np.full(len(BUMP_RADII), 0.0003)])
# The odds against all free forms together. Mirrors that can be bought are conics, but teams also grind their own. At
# higher odds, such a mirror passes for a conic where only its rim shows lines.
_CONIC_ODDS = 0.5
_ACROSS = np.linspace(0.01, 1.3, 130)  # Sampled distances from the axis, with 1 where the mirror shows the horizon.
_SIZE = 0.03  # Metres in that unit. The size moves the floor by only as much, so a usual one serves for all mirrors.

# The robot's poses
_BY_RULER = 0.004  # Metres, for a robot that was placed with a ruler.
_BY_EYE = 0.12  # Metres, for one that was placed by eye.
_MAX_BY_RULER = 0.05  # A limit in metres. A robot that is found farther from its stated position was placed by eye.
_STEADY = 0.0003  # Of the tilt from one view to the next, on a hard and level floor.
_ROCKING = 0.012  # The same on soft carpet, or with a wheel on a seam. It is half a degree.

# The shifts of the markings from where the field file puts them
_SURVEYED_SHIFT = 0.002  # Metres, on a surveyed field.
_TAPED_SHIFT = 0.002  # Share of the field's length, on a field that was laid with tape.
_MIN_TAPED_SHIFT = 0.025  # Metres. A small field is laid no better than this.
_FIELD_ACCURACIES = (1.0, 0.0), (0.5, 0.3), (0.3, 1.0), (0.1, 2.5)  # Pairs of odds and a multiple of that shift.
_MISREAD_ODDS = 0.15  # The odds that 'measured_to' in the field file is wrong.


def rough_prior(model: MirrorModel, stated: Floats, stretch: float, shift: float) -> GaussianPrior:
    """One prior that suits any mirror well enough to start with. `stretch` and `shift` are standard deviations."""
    mirror = _optics(_ROUGH_PERSPECTIVE, stretch), _free_form(*_ROUGH_FORM)
    return GaussianPrior.joined([*mirror, _poses(stated, _BY_EYE, _ROCKING), marking_shifts(model, shift)])


def optics(stretch: float) -> CandidatePriors:
    return [(1.0, _optics(perspective, stretch)) for perspective in _PERSPECTIVES]


def free_forms() -> CandidatePriors:
    return [(1 / (len(_SHAPES) * len(_RIPPLES)), _free_form(*kind)) for kind in product(_SHAPES, _RIPPLES)]


def conics(model: MirrorModel, mapping: Mapping) -> CandidatePriors:
    """Conic mirrors at about the stated height whose horizon is near that of `mapping`; none if it has no horizon."""
    profile = mapping.extrapolated(1.0).profile
    beyond = int(np.argmax(profile <= 0))
    if PROFILE_RADII[beyond] < 0.9:
        return []
    horizon = np.interp(0, -profile[beyond - 1 : beyond + 1], PROFILE_RADII[beyond - 1 : beyond + 1])
    mirrors = np.array([(shape, horizon, _USUAL_HORIZON_ANGLE, mapping.height) for shape in _CONIC_SHAPES])
    deviations = np.array([(0.5 * gap, *_CONIC_DEVIATIONS) for gap in np.gradient(_CONIC_SHAPES)])
    deviations[:, 3] *= mapping.height
    step = 0.01  # Of a deviation, for finite differences.
    nearby = mirrors[:, None] + step * np.vstack([np.zeros(4), np.eye(4)]) * deviations[:, None]
    used = (PROFILE_RADII > 0.1) & (PROFILE_RADII < 1.05)
    # The curves overlap, so of the weights that give a profile the smallest are taken.
    scale = _free_form(*_ROUGH_FORM).deviation
    to_weights = np.linalg.pinv(model.basis[:, used] * scale[:, None], 1e-6) * scale
    weights = (conic_profiles(nearby.reshape(-1, 4), PROFILE_RADII[used]) @ to_weights).reshape(len(mirrors), 5, -1)
    return [(_CONIC_ODDS / len(mirrors), GaussianPrior(w[0], _OFF_CONIC, (w[1:] - w[0]) / step)) for w in weights]


def conic_profiles(mirrors: Floats, radii: Floats) -> Floats:
    """(m, n) profiles at n radii, for (m, 4) conic mirrors that a pinhole camera sees along their axis.

    A mirror is: its shape (-0.4 a sphere, 0 a paraboloid, 1 a hyperboloid, 5 nearly a cone); the radius
    of the horizon in the image; the angle from the camera's axis at which that is seen; and the height in metres.
    """
    shape, horizon, angle, height = mirrors.T[..., None]
    curvature = np.tan(np.pi / 4 - angle / 2) * np.sqrt(1 + shape)
    root = np.sqrt(1 + shape * _ACROSS**2)
    rise = curvature * _ACROSS**2 / (1 + root)
    ray_slope = _ACROSS / (1 / np.tan(angle) - curvature / (1 + np.sqrt(1 + shape)) + rise)
    from_below = 2 * np.arctan(curvature * _ACROSS / root) + np.arctan(ray_slope)
    seen_at = horizon * ray_slope / np.tan(angle)
    profiles = seen_at / (_SIZE * _ACROSS + (height + _SIZE * rise) * np.tan(from_below))
    return np.array([np.interp(radii, *pair) for pair in zip(seen_at, profiles, strict=True)])


def placements(stated: Floats, found: Floats) -> CandidatePriors:
    """How exactly the robot stood at the (views, 3) `stated` poses, given those that the fit has `found` so far."""
    as_stated = np.hypot(*(found - stated)[:, :2].T).max() < _MAX_BY_RULER
    positions = [_BY_EYE, _BY_RULER] if as_stated else [_BY_EYE]
    leans = [_STEADY, _ROCKING] if len(stated) > 1 else [_STEADY]
    return [(1.0, _poses(stated, *kind)) for kind in product(positions, leans)]


def usual_shift(model: MirrorModel) -> float:
    """Metres: the standard deviation of a marking's shift, on a field of this size that was laid with tape."""
    return max(_TAPED_SHIFT * model.field.length, _MIN_TAPED_SHIFT)


def marking_shifts(model: MirrorModel, deviation: float) -> GaussianPrior:
    return GaussianPrior.zero_mean(np.full(len(model.lines.markings), max(deviation, _SURVEYED_SHIFT)))


def field_accuracies(model: MirrorModel) -> CandidatePriors:
    """The field as its file says, or with every line off by half its width; each laid more or less carefully."""
    misread = model.lines.shifts_to(line_map(measured_otherwise(model.field)))
    stated = [(odds, marking_shifts(model, multiple * usual_shift(model))) for odds, multiple in _FIELD_ACCURACIES]
    return [*stated, *((_MISREAD_ODDS * odds, GaussianPrior(misread, prior.deviation)) for odds, prior in stated[:2])]


def measured_otherwise(field: Field) -> Field:
    """The field with the other value of `measured_to`."""
    other = "outer_edges" if field.measured_to == "line_centres" else "line_centres"
    return field.model_copy(update={"measured_to": other})


def _optics(perspective: float, stretch: float) -> GaussianPrior:
    centre, tilt = 0.03, 0.035
    return GaussianPrior.zero_mean([centre, centre, tilt, tilt, perspective, perspective, stretch, min(stretch, 0.001)])


def _free_form(shape: tuple[float, ...], ripple: tuple[float, float]) -> GaussianPrior:
    return GaussianPrior.zero_mean([3, 3, *shape, ripple[0], *np.full(len(BUMP_RADII), ripple[1])])


def _poses(stated: Floats, position: float, lean: float) -> GaussianPrior:
    poses = GaussianPrior(stated.ravel(), np.tile([position, position, 0.3], len(stated)))
    return GaussianPrior.joined([poses, GaussianPrior.zero_mean(np.full(2 * len(stated), lean))])
