"""The paper's search, and the check of its result.

A good fitness is no proof. So a result stands only if it lies near a least-squares fit that passes the verdict.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from robocal_ros.arrays import Floats
from robocal_ros.errors import RefusedError, SettingError
from robocal_ros.field_lines.findings import Findings, median_errors
from robocal_ros.field_lines.matching import GRADIENT, RESIDUAL
from robocal_ros.geometry.field import Field
from robocal_ros.geometry.pose2d import to_field
from robocal_ros.omni.calibration.refine import WORKING_RANGE, RefinedFit, refine, working_area
from robocal_ros.omni.calibration.verdict import judge
from robocal_ros.omni.calibration.view import MirrorView
from robocal_ros.omni.mapping import PROFILE_RADII, Mapping
from robocal_ros.omni.paper.method import paper_mapping, paper_problem, paper_search
from robocal_ros.omni.settings import MAX_TURN, MirrorCalibrationSettings

_RUNS = 10  # The search often ends in a local optimum. It is then run again with the next seed.
_MAX_DISAGREEMENT = 0.08  # Metres from the least-squares fit, which has an error of its own.
_BODY_RADIUS = 0.25  # Share of the mapping's radius that the robot's body usually hides.


def paper_calibration(
    views: Sequence[MirrorView],
    stated: Floats,
    field: Field,
    settings: MirrorCalibrationSettings,
    previous: Mapping | None,
) -> tuple[Mapping, Floats, RefinedFit, Findings]:
    """The mapping, the (1, 3) pose of the image's axes, the least-squares fit that confirms them, and the findings."""
    if len(views) > 1:
        raise SettingError("the paper's method takes one image; use the default method for several")
    problem = paper_problem(views[0], field, stated[0], settings.mirrored, MAX_TURN, previous, settings.seed)
    findings = None
    for seed in range(_RUNS * settings.seed, _RUNS * (settings.seed + 1)):
        solution = paper_search(problem, settings.method, field.farthest_corner(stated), seed)
        found = paper_mapping(solution, views[0], settings.mirrored)
        mapping = replace(found, mount_yaw=0.0, height=settings.mirror_height)
        poses = stated + np.array([0, 0, found.mount_yaw])
        try:
            if findings is None:
                refined = refine([(_without_pole(mapping), poses[0])], 0, views, stated, field, settings.mirror_height)
                findings = judge(refined, stated)
            return mapping, poses, refined, _check_agreement(mapping, poses[0], refined, findings)
        except RefusedError as refusal:
            reason = refusal
    raise RefusedError(f"the paper's method failed in {_RUNS} runs, so try the default; in the last, {reason}")


def _without_pole(mapping: Mapping) -> Mapping:
    """Equation 3 need not give a distance of zero on the axis. No smooth profile can start from the pole that makes."""
    edge = np.interp(_BODY_RADIUS, PROFILE_RADII, mapping.profile)
    return replace(mapping, profile=np.where(PROFILE_RADII < _BODY_RADIUS, edge, mapping.profile))


def _check_agreement(mapping: Mapping, pose: Floats, refined: RefinedFit, findings: Findings) -> Findings:
    """The findings for `mapping`, from those for the `refined` fit. Raises RefusedError unless the two are close."""
    ground = working_area(refined.supported_range[1])
    gaps = mapping.to_field(pose, refined.mapping.to_pixels(ground)) - to_field(refined.poses[0], ground)
    gap = float(np.nan_to_num(np.hypot(*gaps.T), nan=WORKING_RANGE[1]).mean())
    if gap > _MAX_DISAGREEMENT:
        raise RefusedError(f"its mapping is {100 * gap:.0f} cm from the one that fits the lines best")
    matches, pixels = refined.fit.matches, refined.model.points[:, :2]
    shifts = mapping.to_field(pose, pixels) - refined.mapping.to_field(refined.poses[0], pixels)
    residuals = matches[:, RESIDUAL] + np.sum(shifts * matches[:, GRADIENT], axis=1)
    errors = median_errors(residuals, matches, refined.inliers)
    pixel_error, ground_error = map(max, errors, (findings.pixel_error, findings.ground_error))
    return Findings(pixel_error, ground_error, math.hypot(gap, findings.uncertainty), findings.explained)
