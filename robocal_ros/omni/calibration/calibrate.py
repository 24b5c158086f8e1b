"""From images taken at known poses to a calibration that has proved itself, or to a refusal."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from robocal_ros.arrays import Bytes, Floats
from robocal_ros.errors import ImageError, RefusedError, SettingError
from robocal_ros.field_lines.matching import farthest_corner
from robocal_ros.geometry.field import Field
from robocal_ros.geometry.pose2d import wrap_angle
from robocal_ros.omni.calibration.refine import Refined, refine
from robocal_ros.omni.calibration.result import Mirror, MirrorCalibration, MirrorReport
from robocal_ros.omni.calibration.search import search
from robocal_ros.omni.calibration.verdict import Findings, NoFitError, assumptions, check_agreement, judge
from robocal_ros.omni.calibration.view import MirrorView, mirror_view, reduction
from robocal_ros.omni.localisation.obstacles import ObstacleScanner
from robocal_ros.omni.mapping import Mapping
from robocal_ros.omni.paper.method import paper_mapping, paper_problem, paper_search, without_pole
from robocal_ros.omni.pictures import ground_view, overlay
from robocal_ros.omni.settings import MAX_TURN, OFF_FIELD, MirrorCalibrationSettings

_LEEWAYS = 1.0, 0.45, 0.25
"""For the carpet's colour: as in most halls, then for ever paler images."""
_HALF_FITTING, _STRETCHES = (0.5, 0.83), (-0.028, 0.028)
"""Between these shares of explained points, a search with square pixels may have matched one side's lines only. It is
then repeated with these stretches, which are about those of analogue cameras."""
_PAPER_RUNS = 10
"""The paper's search often ends in a local optimum, and is then run again with the next seed."""
_AS_GOOD = 0.05
"""A search from the previous calibration must explain as many of the line points as that did, less this share."""


class PosedImage(NamedTuple):
    bgr: Bytes
    pose: tuple[float, ...]
    """Where the robot is said to have stood."""


def calibrate(
    stations: Sequence[PosedImage],
    field: Field,
    settings: MirrorCalibrationSettings,
    previous: MirrorCalibration | None = None,
) -> MirrorCalibration:
    """Raises RefusedError, with the reason and what to try, unless the lines bear the result out."""
    _check_on_field(stations, field)
    size = _common_size(stations)
    if previous and (previous.image_size, previous.mirror.mirrored) != (size, settings.mirrored):
        previous = None
    if settings.method != "default":
        return _attempt(stations, field, settings, previous, previous.carpet_leeway if previous else 1.0)
    if previous:
        with suppress(RefusedError):
            calibration = _attempt(stations, field, settings, previous, previous.carpet_leeway)
            if calibration.report.explained > previous.report.explained - _AS_GOOD:
                return calibration
    refusals: list[RefusedError] = []
    for leeway in _LEEWAYS:
        try:
            return _attempt(stations, field, settings, None, leeway)
        except RefusedError as refusal:
            if not (refusals or isinstance(refusal, NoFitError)):
                raise
            refusals.append(refusal)
    try:
        _attempt(stations, field, settings.model_copy(update={"mirrored": not settings.mirrored}), None, 1.0)
    except RefusedError:
        raise refusals[0] from None
    # Not accepted: a pose with the wrong sign of x or y looks exactly the same.
    raise RefusedError(
        "the lines fit only the mirror image of the stated pose; check the signs of x, y and yaw, and if they are "
        f"right set 'mirrored' to {str(not settings.mirrored).lower()}"
    )


def _attempt(
    stations: Sequence[PosedImage],
    field: Field,
    settings: MirrorCalibrationSettings,
    previous: MirrorCalibration | None,
    leeway: float,
) -> MirrorCalibration:
    height, width = stations[0].bgr.shape[:2]
    views = [mirror_view(station.bgr, leeway) for station in stations]
    start = previous.reduced_mapping if previous else None
    # Lines show only the sum of heading and mounting yaw, so the fit works with the poses of the image's axes.
    stated = np.array([station.pose for station in stations]) + np.array([0, 0, settings.mount_yaw or 0])
    method = _default_method if settings.method == "default" else _paper_method
    mapping, poses, findings = method(views, stated, field, settings, start)

    mount_yaw = float(np.mean((poses - stated)[:, 2])) if settings.mount_yaw is None else settings.mount_yaw
    mapping = replace(mapping, mount_yaw=mount_yaw)
    rays = ObstacleScanner(mapping, views[0].bgr.shape)
    clear_from = np.min([rays.clear_from(view.bgr, view.carpet) for view in views], axis=0)
    report = MirrorReport(
        method=settings.method,
        poses=tuple((round(x, 4), round(y, 4), round(wrap_angle(yaw - mount_yaw), 5)) for x, y, yaw in poses.tolist()),
        error=round(findings.error, 4),
        uncertainty=round(findings.uncertainty, 4),
        supported_range=(round(findings.supported[0], 2), round(findings.supported[1], 2)),
        explained=round(findings.explained, 3),
        largest_shift=round(findings.largest_shift, 3),
        rocking=round(findings.rocking, 4),
        assumed=assumptions(poses, settings.mirrored),
    )
    mirror = Mirror.of(mapping.enlarged(reduction(width, height)))
    return MirrorCalibration(
        image_size=(width, height),
        report=report,
        mirror=mirror,
        carpet_leeway=leeway,
        clear_from=clear_from.round(2).tolist(),
    )


def pictures(calibration: MirrorCalibration, bgr: Bytes, field: Field) -> dict[str, Bytes]:
    """For the image of the last station."""
    arguments = bgr, calibration.mapping, np.array(calibration.report.poses[-1]), field
    return {"overlay": overlay(*arguments), "ground_view": ground_view(*arguments)}


def _default_method(
    views: Sequence[MirrorView],
    stated: Floats,
    field: Field,
    settings: MirrorCalibrationSettings,
    start: Mapping | None,
) -> tuple[Mapping, Floats, Findings]:
    lead = int(np.argmax([len(view.points) for view in views]))
    rng = np.random.default_rng(settings.seed)

    def fitted(stretch: float) -> Refined:
        basins = search(views[lead], field, stated[lead], settings.mirrored, rng, start, stretch=stretch)
        return refine(basins, lead, views, stated, field, settings.mirror_height)

    refined = fitted(0.0)
    if _HALF_FITTING[0] < refined.explained.mean() < _HALF_FITTING[1]:
        refined = max(refined, *map(fitted, _STRETCHES), key=lambda fit: fit.score)
    findings = judge(refined, views, stated, field)
    return refined.mapping.continued(findings.outermost), refined.poses, findings


def _paper_method(
    views: Sequence[MirrorView],
    stated: Floats,
    field: Field,
    settings: MirrorCalibrationSettings,
    start: Mapping | None,
) -> tuple[Mapping, Floats, Findings]:
    if len(views) > 1:
        raise SettingError("the paper's method takes one image; use the default method for several")
    problem = paper_problem(views[0], field, stated[0], settings.mirrored, MAX_TURN, start, settings.seed)
    reference = None
    for seed in range(_PAPER_RUNS * settings.seed, _PAPER_RUNS * (settings.seed + 1)):
        solution = paper_search(problem, settings.method, farthest_corner(field, stated), seed)
        found = paper_mapping(solution, views[0], settings.mirrored)
        mapping, poses = replace(found, mount_yaw=0.0, height=settings.mirror_height), stated.copy()
        poses[0, 2] += found.mount_yaw
        # Fitness is no proof. The result stands only if it is near a least-squares fit that passes the verdict.
        try:
            if reference is None:
                refined = refine([(without_pole(mapping), poses[0])], 0, views, stated, field, settings.mirror_height)
                reference = refined, judge(refined, views, stated, field)
            return mapping, poses, check_agreement(mapping, poses[0], *reference)
        except RefusedError as refusal:
            reason = refusal
    raise RefusedError(f"the paper's method failed in {_PAPER_RUNS} runs, so try the default; in the last, {reason}")


def _check_on_field(stations: Sequence[PosedImage], field: Field) -> None:
    for x, y, _ in (station.pose for station in stations):
        if abs(x) > field.length / 2 + OFF_FIELD or abs(y) > field.width / 2 + OFF_FIELD:
            raise RefusedError(f"the position {x:g}, {y:g} is off the field; give it in metres from the centre spot")


def _common_size(stations: Sequence[PosedImage]) -> tuple[int, int]:
    sizes = {station.bgr.shape[:2] for station in stations}
    if len(sizes) > 1:
        raise ImageError("the images differ in size; take all of them with the same camera settings")
    height, width = sizes.pop()
    return width, height
