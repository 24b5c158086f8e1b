"""Whether the field in the image has the proportions of the stated one.

Fields are nearly scaled copies of each other, and a supple mirror can bend one into another until nine points in ten
fit. But straight lines fix the mirror by themselves, up to scale. So the fit is repeated with every marking free to
shift sideways; on the right field that gains nothing.
"""

from robocal_ros.arrays import Floats
from robocal_ros.field_lines.averaging import log_evidence
from robocal_ros.field_lines.fit import descend
from robocal_ros.omni.calibration import priors
from robocal_ros.omni.calibration.refine import Refined

_ANOTHER_FIELD = 0.01, 0.03
"""How far markings lie from where the file of another field says, as shares of its length. The fit is made
with the first: with more freedom its scale wanders, and close lines are taken for each other."""
_TOLERANCES = 4, 3, 2, 2
"""Units, for each step."""


def evidence_of_another_field(refined: Refined, stated: Floats) -> float:
    """The log of the odds that the lines give for other proportions against the stated ones."""
    model = refined.model
    shifts = priors.as_laid(model), *(share * model.field.length for share in _ANOTHER_FIELD)
    loose = priors.rough_prior(model, stated, refined.stretch, shifts[1])
    fit = descend(model.linearise, refined.fit.parameters, loose, _TOLERANCES)
    blocks = priors.optics(refined.stretch), priors.free_forms(), priors.placements(stated, refined.poses)
    fields = [(1.0, priors.markings(model, shift)) for shift in shifts]
    as_laid, *others = log_evidence(fit, [*blocks, fields]).max(axis=(0, 1, 2))
    return float(max(others) - as_laid)
