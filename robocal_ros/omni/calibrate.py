"""From images taken at known poses to a calibration that has proved itself, or to a refusal."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from robocal_ros.arrays import Bytes, Floats
from robocal_ros.errors import ImageError, RefusedError, SettingError
from robocal_ros.geometry.field import Field
from robocal_ros.geometry.line_pose import wrapped
from robocal_ros.omni.calibration import Calibration, Mirror, Report
from robocal_ros.omni.mapping import Mapping
from robocal_ros.omni.obstacles import Rays
from robocal_ros.omni.paper import paper_problem, paper_search
from robocal_ros.omni.pictures import ground_view, overlay
from robocal_ros.omni.refine import Refined, refine
from robocal_ros.omni.search import search
from robocal_ros.omni.settings import MAX_TURN, CalibrationSettings
from robocal_ros.omni.verdict import Findings, assumptions, check_agreement, judge
from robocal_ros.omni.view import View, look, reduction

_AS_GOOD = 0.05
"""A search from the previous calibration must explain as many of the line points as that did, less this share."""


class Station(NamedTuple):
    bgr: Bytes
    pose: tuple[float, ...]
    """Where the robot is said to have stood."""


def calibrate(
    stations: Sequence[Station], field: Field, settings: CalibrationSettings, previous: Calibration | None = None
) -> Calibration:
    """Raises RefusedError, with the reason and what to try, unless the lines bear the result out."""
    height, width = _common_size(stations, field)
    views = [look(station.bgr) for station in stations]
    if previous and (previous.image_size, previous.mirror.mirrored) != ((width, height), settings.mirrored):
        previous = None
    # Lines show only the sum of heading and mounting yaw, so the fit works with the poses of the image's axes.
    stated = np.array([station.pose for station in stations]) + np.array([0, 0, settings.mount_yaw or 0])
    method = _default_method if settings.method == "default" else _paper_method
    mapping, poses, findings = method(views, stated, field, settings, previous)

    mount_yaw = float(np.mean((poses - stated)[:, 2])) if settings.mount_yaw is None else settings.mount_yaw
    mapping = replace(mapping, mount_yaw=mount_yaw)
    rays = Rays(mapping, views[0].bgr.shape)
    clear_from = np.min([rays.clear_from(view.bgr, view.carpet) for view in views], axis=0)
    report = Report(
        method=settings.method,
        poses=tuple((round(x, 4), round(y, 4), round(wrapped(yaw - mount_yaw), 5)) for x, y, yaw in poses.tolist()),
        error=round(findings.error, 4),
        uncertainty=round(findings.uncertainty, 4),
        supported_range=(round(findings.supported[0], 2), round(findings.supported[1], 2)),
        explained=round(findings.explained, 3),
        assumed=assumptions(poses, settings.mirrored),
    )
    mirror = Mirror.of(mapping.enlarged(reduction(width, height)))
    return Calibration(
        image_size=(width, height), report=report, mirror=mirror, clear_from=clear_from.round(2).tolist()
    )


def pictures(calibration: Calibration, bgr: Bytes, field: Field) -> dict[str, Bytes]:
    """For the image of the last station."""
    arguments = bgr, calibration.mapping, np.array(calibration.report.poses[-1]), field
    return {"overlay": overlay(*arguments), "ground_view": ground_view(*arguments)}


def _default_method(
    views: Sequence[View], stated: Floats, field: Field, settings: CalibrationSettings, previous: Calibration | None
) -> tuple[Mapping, Floats, Findings]:
    rng = np.random.default_rng(settings.seed)
    lead = int(np.argmax([len(view.points) for view in views]))

    def attempt(start: Mapping | None, mirrored: bool = settings.mirrored) -> tuple[Mapping, Floats, Findings]:
        basins = search(views[lead], field, stated[lead], mirrored, rng, start)
        refined = _refine(basins, lead, views, stated, field, settings)
        findings = judge(refined, views, stated, field)
        return refined.mapping.continued(findings.outermost), refined.poses, findings

    if previous:
        with suppress(RefusedError):
            result = attempt(previous.reduced_mapping)
            if result[2].explained > previous.report.explained - _AS_GOOD:
                return result
    try:
        return attempt(None)
    except RefusedError as refusal:
        try:
            attempt(None, not settings.mirrored)
        except RefusedError:
            raise refusal from None
    # Not accepted: a pose with the wrong sign of x or y looks exactly the same.
    raise RefusedError(
        "the lines fit only the mirror image of the stated pose; check the signs of x, y and yaw, and if they are "
        f"right set 'mirrored' to {str(not settings.mirrored).lower()}"
    )


def _paper_method(
    views: Sequence[View], stated: Floats, field: Field, settings: CalibrationSettings, previous: Calibration | None
) -> tuple[Mapping, Floats, Findings]:
    if len(views) > 1:
        raise SettingError("the paper's method takes one image; use the default method for several")
    start = previous.reduced_mapping if previous else None
    problem = paper_problem(views[0], field, stated[0], settings.mirrored, MAX_TURN, start, settings.seed)
    found = paper_search(problem, settings.method, views[0], settings.mirrored, settings.seed)
    mapping, poses = (
        replace(found, mount_yaw=0.0, height=settings.mirror_height),
        stated + np.array([0, 0, found.mount_yaw]),
    )
    # Fitness is no proof. The result stands only if a least-squares fit from it passes, and ends near it.
    try:
        refined = _refine([(mapping, poses[0])], 0, views, stated, field, settings)
        return mapping, poses, check_agreement(mapping, poses[0], refined, judge(refined, views, stated, field))
    except RefusedError as refusal:
        raise RefusedError(f"the paper's method failed, so try another seed or the default method: {refusal}") from None


def _refine(
    basins: list[tuple[Mapping, Floats]],
    lead: int,
    views: Sequence[View],
    stated: Floats,
    field: Field,
    settings: CalibrationSettings,
) -> Refined:
    basins = [(replace(mapping, height=settings.mirror_height), pose) for mapping, pose in basins]
    return refine(basins, lead, views, stated, field)


def _common_size(stations: Sequence[Station], field: Field) -> tuple[int, int]:
    for x, y, _ in (station.pose for station in stations):
        if abs(x) > 0.5 * field.length + 2 or abs(y) > 0.5 * field.width + 2:
            raise RefusedError(f"the position {x:g}, {y:g} is off the field; give it in metres from the centre spot")
    sizes = {station.bgr.shape[:2] for station in stations}
    if len(sizes) > 1:
        raise ImageError("the images differ in size; take all of them with the same camera settings")
    height, width = sizes.pop()
    return height, width
