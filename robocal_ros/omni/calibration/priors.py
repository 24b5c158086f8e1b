"""What may be true before any line is seen: rival priors for each block of a `MirrorModel`'s parameters."""

from itertools import product

import numpy as np

from robocal_ros.arrays import Floats
from robocal_ros.field_lines.averaging import CandidatePriors
from robocal_ros.field_lines.fit import GaussianPrior
from robocal_ros.field_lines.matching import line_map
from robocal_ros.geometry.field import Field
from robocal_ros.omni.calibration.conic import conic_profiles
from robocal_ros.omni.calibration.model import BUMPS, MirrorModel
from robocal_ros.omni.mapping import PROFILE_RADII, Mapping

SQUARE, OBLONG = 0.0003, 0.03
"""Standard deviations of the pixels' stretch."""
_SQUINTS, _ROUGH_SQUINT = (0.004, 0.015), 0.006
"""Of the perspective."""
_FORMS = (0.04, 0.01, 0.003), (0.15, 0.06, 0.02), (0.5, 0.25, 0.12), (1.0, 0.4, 0.2)
"""Of the profile's bend, twist and curl: from a hyperboloid's, through a sphere's, to any."""
_RIPPLES = (0.002, 0.0005), (0.03, 0.004), (0.2, 0.025)
"""Of its pointed tip and its bumps."""
_ROUGH_FORM = (0.6, 0.3, 0.15), (0.08, 0.012)
_LEVELLINGS = np.array([-0.42, -0.3, -0.15, 0.0, 0.25, 0.6, 1.0, 1.6, 2.5, 4.0])
"""Conic mirrors from a sphere to a blunt cone, close enough for a straight line to lead from each to the next."""
_VIEW, _CONIC_SPREAD = 0.25, (0.05, 0.08, 0.1)
"""Radians at which a camera usually sees the horizon; and the deviations of the horizon's radius about its present
estimate, of that angle, and of the mirror's height as a share of the stated one."""
_OFF_CONIC = np.array([0.003, 0.001, 0.01, 0.003, 0.001, 0.002, *np.full(len(BUMPS), 0.0003)])
"""Of the profile's weights about a conic's: the lens distorts a little, and no mirror is ground exactly."""
_CONIC_ODDS = 0.5
"""Against all other shapes together. Mirrors that can be bought are conics, but teams also grind their own; and at
higher odds such a mirror passes for a conic where only its rim shows lines."""
_BY_RULER, _BY_EYE = 0.004, 0.12
"""Metres: the standard deviation of a robot's position."""
_STEADY, _ROCKING = 0.0003, 0.012
"""Of the tilt from one view to the next. The second is half a degree, as on soft carpet or with a wheel on a seam."""
_AS_STATED = 0.05
"""Metres. A robot that is found this near to its stated position may have been placed exactly."""
_EXACT, _AS_LAID, _LEAST_AS_LAID = 0.002, 0.002, 0.025
"""How far markings lie from where the file says: metres on a surveyed field; and on one laid with tape, as a share of
its length and at least these metres."""
_LAYINGS = (1.0, 0.0), (0.5, 0.3), (0.3, 1.0), (0.1, 2.5)
"""The odds of a field whose markings are off by this multiple of that."""
_MISREAD_ODDS = 0.15
"""That the sizes in the file run to the lines' outer edges and it says their centres, or the other way round."""


def rough_prior(model: MirrorModel, stated: Floats, stretch: float, shift: float) -> GaussianPrior:
    """One prior that suits any mirror well enough to start with. `shift` is the markings' deviation in metres."""
    mirror = _optics(_ROUGH_SQUINT, stretch), _free_form(*_ROUGH_FORM)
    return GaussianPrior.joined([*mirror, _poses(stated, _BY_EYE, _ROCKING), markings(model, shift)])


def optics(stretch: float) -> CandidatePriors:
    return [(1.0, _optics(squint, stretch)) for squint in _SQUINTS]


def free_forms() -> CandidatePriors:
    return [(1 / (len(_FORMS) * len(_RIPPLES)), _free_form(*kind)) for kind in product(_FORMS, _RIPPLES)]


def conics(model: MirrorModel, mapping: Mapping) -> CandidatePriors:
    """Conic mirrors at about the stated height whose horizon is near that of `mapping`; none if it has no horizon."""
    profile = mapping.continued(1.0).profile
    beyond = int(np.argmax(profile <= 0))
    if PROFILE_RADII[beyond] < 0.9:
        return []
    horizon = np.interp(0, -profile[beyond - 1 : beyond + 1], PROFILE_RADII[beyond - 1 : beyond + 1])
    mirrors = np.array([(levelling, horizon, _VIEW, mapping.height) for levelling in _LEVELLINGS])
    spreads = np.array([(0.5 * gap, *_CONIC_SPREAD) for gap in np.gradient(_LEVELLINGS)]) * [1, 1, 1, mapping.height]
    step = 0.01
    nearby = mirrors[:, None] + step * np.vstack([np.zeros(4), np.eye(4)]) * spreads[:, None]
    used = (PROFILE_RADII > 0.1) & (PROFILE_RADII < 1.05)
    # The curves overlap, so of the weights that give a profile the smallest are taken.
    scale = _free_form(*_ROUGH_FORM).deviation
    to_weights = np.linalg.pinv(model.curves[:, used] * scale[:, None], 1e-6) * scale
    weights = (conic_profiles(nearby.reshape(-1, 4), PROFILE_RADII[used]) @ to_weights).reshape(len(mirrors), 5, -1)
    return [(_CONIC_ODDS / len(mirrors), GaussianPrior(w[0], _OFF_CONIC, (w[1:] - w[0]) / step)) for w in weights]


def placements(stated: Floats, found: Floats) -> CandidatePriors:
    exact = np.hypot(*(found - stated)[:, :2].T).max() < _AS_STATED
    kinds = product((_BY_EYE, _BY_RULER)[: 1 + exact], (_STEADY, _ROCKING)[: len(stated)])
    return [(1.0, _poses(stated, *kind)) for kind in kinds]


def as_laid(model: MirrorModel) -> float:
    return max(_AS_LAID * model.field.length, _LEAST_AS_LAID)


def markings(model: MirrorModel, shift: float) -> GaussianPrior:
    return GaussianPrior(np.zeros(len(model.lines.markings)), np.full(len(model.lines.markings), max(shift, _EXACT)))


def layings(model: MirrorModel) -> CandidatePriors:
    """The field as its file says, or with every line off by half its width; each laid more or less carefully."""
    misread = model.lines.shifts_to(line_map(measured_otherwise(model.field)))
    stated = [(odds, markings(model, multiple * as_laid(model))) for odds, multiple in _LAYINGS]
    return [*stated, *((_MISREAD_ODDS * odds, GaussianPrior(misread, prior.deviation)) for odds, prior in stated[:2])]


def measured_otherwise(field: Field) -> Field:
    other = "outer_edges" if field.measured_to == "line_centres" else "line_centres"
    return field.model_copy(update={"measured_to": other})


def _optics(squint: float, stretch: float) -> GaussianPrior:
    return GaussianPrior(
        np.zeros(8), np.array([0.03, 0.03, 0.035, 0.035, squint, squint, stretch, min(stretch, 0.001)])
    )


def _free_form(form: tuple[float, ...], ripple: tuple[float, float]) -> GaussianPrior:
    deviation = np.array([3, 3, *form, ripple[0], *np.full(len(BUMPS), ripple[1])])
    return GaussianPrior(np.zeros(len(deviation)), deviation)


def _poses(stated: Floats, placement: float, lean: float) -> GaussianPrior:
    poses = GaussianPrior(stated.ravel(), np.tile([placement, placement, 0.3], len(stated)))
    return GaussianPrior.joined([poses, GaussianPrior(np.zeros(2 * len(stated)), np.full(2 * len(stated), lean))])
