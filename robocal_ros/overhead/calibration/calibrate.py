"""From one image of a field to a camera that has proved itself, or to a refusal."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from robocal_ros.arrays import Bytes, Complexes, Floats
from robocal_ros.errors import RefusedError
from robocal_ros.field_lines.matching import line_map
from robocal_ros.files.camera_file import CameraFile, Pose, placed_camera
from robocal_ros.geometry.camera import floor_pixels, onto_plane
from robocal_ros.geometry.field import Field
from robocal_ros.geometry.lens import Lens
from robocal_ros.imaging.curves import draw_curve
from robocal_ros.overhead.calibration import orientation, refine, search, straights, verdict
from robocal_ros.overhead.calibration.model import CameraModel, as_complex, half_turned
from robocal_ros.overhead.calibration.refine import Fitted
from robocal_ros.overhead.calibration.result import Findings, OverheadCalibration, OverheadReport
from robocal_ros.overhead.calibration.settings import OverheadCalibrationSettings
from robocal_ros.overhead.calibration.view import FieldView, overhead_view

_TIE = 0.03
"""Fits whose merits differ by less than this share are as good as each other."""
_ELSEWHERE = 0.02
"""Of the field's length. Fits that differ by more put the camera in different places."""
_CROP_FITS = 2
"""An axis in the image's corner is further than one fit goes."""


def calibrate(
    bgr: Bytes, field: Field, settings: OverheadCalibrationSettings, lens: Lens | None = None
) -> OverheadCalibration:
    """Raises RefusedError, with the reason and what to try, unless the lines bear the result out."""
    corners = as_complex(np.reshape(settings.corners, (-1, 2)))
    fitted, rival = _choose(_rough_fits(overhead_view(bgr), lens, field, settings, corners), settings)
    x0, y0, x1, y1 = _part_box(field, settings)
    fine = partial(refine.fine, corners=corners, box=(np.array([x0, x1]) + 1j * np.array([[y0], [y1]])).ravel())

    fitted = _centred_or_cropped(fitted, settings.height or fitted.height, fine)
    verdict.check_match(fitted, bool(len(corners)))
    if rival:
        raise RefusedError(f"too few field lines are in view: they fit the field in two places; {verdict.MORE_LINES}")
    if not orientation.shows_part(fitted.camera, field, settings):
        seen = orientation.part_seen(fitted.camera, field)
        raise RefusedError(
            f"the image shows the part '{seen}' of the field, not '{settings.part}'; check "
            "'part' and 'x_towards' (seen from above, +y is a quarter turn anticlockwise from +x)"
        )
    verdict.check_height(fitted, settings.height)
    if settings.height:
        fitted = fine(fitted, settings.height, refine.MEASURED)
        verdict.check_match(fitted, bool(len(corners)))
    return _result(fitted, verdict.judge(fitted), settings)


def pictures(calibration: OverheadCalibration, bgr: Bytes, field: Field) -> dict[str, Bytes]:
    """The field's markings drawn over the image."""
    camera, picture = placed_camera(calibration)[0], bgr.copy()
    for curve in field.polylines(field.length / 1000):
        draw_curve(picture, floor_pixels(camera, curve))
    return {"overlay": picture}


def _rough_fits(
    view: FieldView, lens: Lens | None, field: Field, settings: OverheadCalibrationSettings, corners: Complexes
) -> list[Fitted]:
    flatten = straights.by_lens(view, lens) if lens else straights.by_straightness(view)
    model, lines = CameraModel(view, lens, abs(flatten(np.zeros(1, complex))[0])), line_map(field, view.unit)
    focals = np.array([lens.matrix[0, 0] / view.radius]) if lens else search.FOCALS
    if len(corners):
        quads, boxes = search.given_quadrilateral(flatten(corners)), _part_box(field, settings)[None]
    else:
        quads, boxes = search.quadrilaterals(straights.straight_lines(view, flatten)), search.rectangles(field)
    if not len(quads):
        raise RefusedError(
            f"too few field lines are in view: two along the field and two across are needed; {verdict.MORE_LINES}"
        )
    fits = []
    for guess in search.search(view, flatten, lines, field, quads, boxes, focals):
        if (start := refine.from_homography(model, flatten, guess, focals, settings.height)) is not None:
            turn = orientation.is_reversed(model.camera(start), field, settings)
            fits.append(refine.rough(model, field, lines, half_turned(start) if turn else start, settings.height))
    if not fits:
        what, also = ("'corners'", ", and 'part'") if len(corners) else ("lines in the image", "")
        raise RefusedError(f"the {what} do not have the proportions of the field; {verdict.CHECK_FIELD}{also}")
    return fits


def _choose(fits: list[Fitted], settings: OverheadCalibrationSettings) -> tuple[Fitted, bool]:
    """The best fit, and whether another is as good."""
    fits = sorted(fits, key=lambda fit: -fit.cover.merit)
    least = fits[0].cover.merit - _TIE * abs(fits[0].cover.merit)
    tied = [fit for fit in fits if fit.cover.merit >= least]
    best, *rivals = [fit for fit in tied if orientation.shows_part(fit.camera, fit.field, settings)] or tied
    pixels, ground = best.model.view.pixels[best.cover.on], best.cover.ground[best.cover.on]
    others = (onto_plane(rival.camera, pixels, 0.0) for rival in rivals)
    gaps = (min(np.sum(np.abs(other - ground)), np.sum(np.abs(other + ground))) for other in others)
    return best, any(gap > _ELSEWHERE * best.field.length * len(ground) for gap in gaps)


def _centred_or_cropped(start: Fitted, height: float, fine: Callable[[Fitted, float, float], Fitted]) -> Fitted:
    """With its axis held near the middle, a cropped image would be fitted by putting the markings out of place."""
    centred = fine(start, height, refine.UNKNOWN)
    if start.model.lens:
        return centred
    cropped = refine.rough(replace(start.model, cropped=True), start.field, start.lines, start.parameters, height)
    for _ in range(_CROP_FITS):
        if verdict.excludes_crop(cropped):
            return centred
        cropped = fine(cropped, height, refine.UNKNOWN)
    as_good = cropped.cover.merit >= centred.cover.merit - _TIE * abs(centred.cover.merit)
    return cropped if as_good and verdict.proves_crop(cropped) else centred


def _part_box(field: Field, settings: OverheadCalibrationSettings) -> Floats:
    """The least x and y of the stated part, and the greatest."""
    side, corner = np.array([settings.side.real, settings.side.imag]), np.array(field.corner)
    return np.concatenate([-corner * (side <= 0), corner * (side >= 0)])


def _result(fitted: Fitted, findings: Findings, settings: OverheadCalibrationSettings) -> OverheadCalibration:
    camera = fitted.camera
    report = OverheadReport(
        **{name: round(value, 5) for name, value in findings},
        part=orientation.part_seen(camera, fitted.field),
        lens="given" if fitted.model.lens else "from the lines",
        height="given" if settings.height else "from the lines",
        assumed=orientation.assumptions(camera, fitted.field, settings),
    )
    pose = Pose.of(np.column_stack([camera.field_from_camera, camera.position]), "field")
    return OverheadCalibration(
        **dict(CameraFile.of("overhead", fitted.model.view.size, camera.lens, pose)), report=report
    )
