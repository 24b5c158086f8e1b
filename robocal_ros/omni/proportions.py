"""Whether the field in the image has the proportions of the stated one.

Fields are nearly scaled copies of each other, and a supple mirror can bend one into another until nine points in ten
fit. But straight lines fix the mirror by themselves, up to scale. So the fit is repeated with every marking free to
shift sideways; on the right field that gains nothing.
"""

import numpy as np

from robocal_ros.arrays import Floats
from robocal_ros.geometry.field import Field
from robocal_ros.geometry.line_fit import Prior, fit_to_lines
from robocal_ros.geometry.line_map import BY_X, BY_Y, MARKING, line_map
from robocal_ros.omni.refine import Refined

_AS_LAID, _LEAST_AS_LAID = 0.002, 0.025
"""How far a field's markings lie from where its file says: as a share of its length, and at least these metres."""
_ANOTHER_FIELD = 0.03
"""Likewise, when the file is that of another field."""
_TOLERANCES = np.array([4.0, 3, 2])


def evidence_of_another_field(refined: Refined, stated: Floats, field: Field) -> float:
    """The log of the odds that the lines give for other proportions against the stated ones."""
    model, matches = refined.model, refined.fit.matches
    lines, count = line_map(field, model.unit), len(refined.fit.parameters)
    shifts = np.zeros(len(lines.markings))
    markings, normals = matches[:, MARKING].astype(int), matches[:, BY_X : BY_Y + 1]
    normals = normals / (np.hypot(*normals.T)[:, None] + 1e-12)

    def camera(parameters: Floats, pixels: Floats) -> Floats:
        return model.camera(parameters[:count], pixels) - parameters[count:][markings, None] * normals

    def with_shifts(prior: Prior, deviation: float) -> Prior:
        return Prior(np.concatenate([prior.mean, shifts]), np.concatenate([prior.deviation, shifts + deviation]))

    priors = model.priors(stated, refined.stretch)
    loose = [with_shifts(prior, _ANOTHER_FIELD * field.length) for prior in priors]
    as_laid = [with_shifts(prior, max(_AS_LAID * field.length, _LEAST_AS_LAID)) for prior in priors]
    parameters, prior = np.concatenate([refined.fit.parameters, shifts]), loose[len(loose) // 2]
    for _ in range(2):
        fit = fit_to_lines(
            camera, parameters, prior, lines, model.points, model.pieces, model.unit * _TOLERANCES, model.doubts
        )
        evidence = [fit.solve(option)[2] for option in loose]
        parameters, prior = fit.parameters, loose[int(np.argmax(evidence))]
    return max(evidence) - max(fit.solve(option)[2] for option in as_laid)
