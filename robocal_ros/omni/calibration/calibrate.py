"""From images taken at known poses to a calibration, or to a refusal. `verdict.py` lists every reason for one."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from robocal_ros.arrays import Bytes, Floats
from robocal_ros.errors import ImageError, RefusedError
from robocal_ros.field_lines.findings import Findings
from robocal_ros.geometry.field import Field
from robocal_ros.geometry.pose2d import wrap_angle
from robocal_ros.omni.calibration.refine import RefinedFit, refine
from robocal_ros.omni.calibration.result import Mirror, MirrorCalibration, MirrorReport
from robocal_ros.omni.calibration.search import search
from robocal_ros.omni.calibration.self_occlusion import hidden_ranges
from robocal_ros.omni.calibration.verdict import LinesMismatchError, assumptions, check_on_field, judge
from robocal_ros.omni.calibration.view import MirrorView, mirror_view
from robocal_ros.omni.image_scale import reduction
from robocal_ros.omni.mapping import Mapping
from robocal_ros.omni.pictures import ground_view, overlay
from robocal_ros.omni.settings import MirrorCalibrationSettings

# Shares of inliers. Between them, a search with square pixels may have matched the lines on one side only.
_HALF_MATCHED = 0.5, 0.83
_ANALOGUE_STRETCHES = -0.028, 0.028  # Of the pixels of analogue cameras. The search is then repeated with these.
_CARPET_LEEWAYS = 1.0, 0.45, 0.25  # Factors on the spread of the carpet's colour: for most halls, then for pale images.
_MAX_INLIER_LOSS = 0.05  # Share of the points. A search from the previous calibration that loses more has gone astray.


class PosedImage(NamedTuple):
    bgr: Bytes
    pose: tuple[float, ...]  # Where on the field the robot is said to have stood: x and y in metres, yaw in radians.


def calibrate(
    images: Sequence[PosedImage],
    field: Field,
    settings: MirrorCalibrationSettings,
    previous: MirrorCalibration | None = None,
) -> MirrorCalibration:
    """Raises RefusedError, with the reason and what to try, unless the lines confirm the result.

    A `previous` calibration only makes the search quicker.
    """
    # Lines show only the sum of heading and mounting yaw, so the fit works with the poses of the image's axes.
    stated = np.array([image.pose for image in images]) + np.array([0, 0, settings.mount_yaw or 0])
    check_on_field(stated, field)
    size = _common_size(images)

    def attempt(settings: MirrorCalibrationSettings, start: Mapping | None, leeway: float) -> MirrorCalibration:
        views = [mirror_view(image.bgr, leeway) for image in images]
        if settings.method == "default":
            refined = _search_and_refine(views, stated, field, settings, start)
            findings = judge(refined, stated)
            mapping, poses = refined.mapping.extrapolated(refined.outermost_radius), refined.poses
        else:
            from robocal_ros.omni.paper.calibrate import paper_calibration

            mapping, poses, refined, findings = paper_calibration(views, stated, field, settings, start)
        mount_yaw = float(np.mean((poses - stated)[:, 2])) if settings.mount_yaw is None else settings.mount_yaw
        mapping = replace(mapping, mount_yaw=mount_yaw)
        return MirrorCalibration(
            image_size=size,
            report=_report(refined, findings, poses, mount_yaw, settings),
            mirror=Mirror.of(mapping.enlarged(reduction(*size))),
            carpet_leeway=leeway,
            clear_from=hidden_ranges(mapping, views).round(2).tolist(),
        )

    usable = previous and (previous.image_size, previous.mirror.mirrored) == (size, settings.mirrored)
    return _with_retries(attempt, settings, previous if usable else None)


def pictures(calibration: MirrorCalibration, bgr: Bytes, field: Field) -> dict[str, Bytes]:
    """`bgr` is the last of the images that the calibration was made from."""
    arguments = bgr, calibration.mapping, np.array(calibration.report.poses[-1]), field
    return {"overlay": overlay(*arguments), "ground_view": ground_view(*arguments)}


def _search_and_refine(
    views: Sequence[MirrorView],
    stated: Floats,
    field: Field,
    settings: MirrorCalibrationSettings,
    start: Mapping | None,
) -> RefinedFit:
    """Search in the image that has the most line points, and then fit all images together."""
    lead = int(np.argmax([len(view.points) for view in views]))
    rng = np.random.default_rng(settings.seed)

    def fit_with(stretch: float) -> RefinedFit:
        guesses = search(views[lead], field, stated[lead], settings.mirrored, rng, start, stretch=stretch)
        return refine(guesses, lead, views, stated, field, settings.mirror_height)

    refined = fit_with(0.0)
    if _HALF_MATCHED[0] < refined.inliers.mean() < _HALF_MATCHED[1]:
        return max(refined, *map(fit_with, _ANALOGUE_STRETCHES), key=lambda fit: fit.score)
    return refined


def _with_retries(
    attempt: Callable[[MirrorCalibrationSettings, Mapping | None, float], MirrorCalibration],
    settings: MirrorCalibrationSettings,
    previous: MirrorCalibration | None,
) -> MirrorCalibration:
    """Start from the previous calibration, then from nothing, and then with ever narrower colours of the carpet."""
    start, leeway = (previous.reduced_mapping, previous.carpet_leeway) if previous else (None, 1.0)
    if settings.method != "default":
        return attempt(settings, start, leeway)
    if previous:
        with suppress(RefusedError):
            calibration = attempt(settings, start, leeway)
            if calibration.report.explained > previous.report.explained - _MAX_INLIER_LOSS:
                return calibration
    try:
        return attempt(settings, None, _CARPET_LEEWAYS[0])
    except LinesMismatchError as mismatch:  # Any other refusal is final.
        first_refusal = mismatch
    for leeway in _CARPET_LEEWAYS[1:]:
        with suppress(RefusedError):
            return attempt(settings, None, leeway)
    # This last attempt only finds a better reason. A pose with the wrong sign of x or y would fit just as well.
    try:
        attempt(settings.model_copy(update={"mirrored": not settings.mirrored}), None, _CARPET_LEEWAYS[0])
    except RefusedError:
        raise first_refusal from None
    raise RefusedError(
        "the lines fit only the mirror image of the stated pose; check the signs of x, y and yaw, and if they are "
        f"right set 'mirrored' to {str(not settings.mirrored).lower()}"
    )


def _report(
    refined: RefinedFit, findings: Findings, poses: Floats, mount_yaw: float, settings: MirrorCalibrationSettings
) -> MirrorReport:
    near, far = refined.supported_range
    return MirrorReport(
        method=settings.method,
        poses=tuple((round(x, 4), round(y, 4), round(wrap_angle(yaw - mount_yaw), 5)) for x, y, yaw in poses.tolist()),
        error=round(findings.ground_error, 4),
        uncertainty=round(findings.uncertainty, 4),
        supported_range=(round(near, 2), round(far, 2)),
        explained=round(findings.explained, 3),
        largest_shift=round(refined.largest_shift, 3),
        rocking=round(refined.largest_lean, 4),
        assumed=assumptions(poses, settings.mirrored),
    )


def _common_size(images: Sequence[PosedImage]) -> tuple[int, int]:
    sizes = {image.bgr.shape[:2] for image in images}
    if len(sizes) > 1:
        raise ImageError("the images differ in size; take all of them with the same camera settings")
    height, width = sizes.pop()
    return width, height
