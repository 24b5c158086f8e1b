"""From one image of a field to a calibrated camera, or to a refusal."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from robocal_ros.arrays import Bytes, Complexes, Floats
from robocal_ros.errors import RefusedError
from robocal_ros.field_lines.findings import Findings
from robocal_ros.field_lines.matching import line_map
from robocal_ros.field_lines.projection import draw_markings
from robocal_ros.field_lines.view import FieldView
from robocal_ros.files.camera_file import CameraFile, Pose, placed_camera
from robocal_ros.geometry.camera import floor_pixels, onto_plane
from robocal_ros.geometry.field import Field
from robocal_ros.geometry.lens import Lens
from robocal_ros.overhead.calibration import orientation, refine, search, verdict
from robocal_ros.overhead.calibration.model import CameraModel, as_complex, half_turned
from robocal_ros.overhead.calibration.refine import CameraFit
from robocal_ros.overhead.calibration.result import OverheadCalibration, OverheadReport
from robocal_ros.overhead.calibration.settings import OverheadCalibrationSettings
from robocal_ros.overhead.calibration.straight_lines import straight_lines, undistortion
from robocal_ros.overhead.calibration.view import overhead_view

_SCORE_TIE = 0.03  # Fits whose scores differ by less than this share are as good as each other.
_SAME_PLACE = 0.02  # Share of the field's length. Fits that differ by more put the camera in different places.
_CROP_FITS = 2  # One fit cannot move the optical axis as far as the corner of the image.
_OVERLAY_STEPS = 1000  # Along the field's length. The drawn markings then run up to the image's border.


def calibrate(
    bgr: Bytes, field: Field, settings: OverheadCalibrationSettings, lens: Lens | None = None
) -> OverheadCalibration:
    """Raises RefusedError, with the reason and what to try, unless the lines confirm the result.

    Without a `lens`, one is estimated from the lines.
    """
    corners = as_complex(np.reshape(settings.corners, (-1, 2)))
    fine_fit = partial(refine.fine_fit, corners=corners, rectangle=_part_rectangle(field, settings))

    view = overhead_view(bgr)
    rough_fits = _search(view, lens, field, settings, corners)
    best, ambiguous = _choose(rough_fits, settings)
    # The height is at first left to the lines, so that they can contradict a wrong one.
    fitted = _centred_or_cropped(best, settings.height or best.height, fine_fit)
    verdict.check_lines_match_field(fitted, settings)
    verdict.check_place(fitted, settings, ambiguous)
    verdict.check_height(fitted, settings.height)
    if settings.height:
        fitted = fine_fit(fitted, settings.height, refine.MEASURED_HEIGHT)
        verdict.check_lines_match_field(fitted, settings)
    findings = verdict.check_accuracy(fitted)
    return _result(fitted, findings, settings)


def pictures(calibration: OverheadCalibration, bgr: Bytes, field: Field) -> dict[str, Bytes]:
    """The field's markings drawn over the image."""
    to_pixels = partial(floor_pixels, placed_camera(calibration)[0])
    return {"overlay": draw_markings(bgr, field, to_pixels, steps=_OVERLAY_STEPS)}


def _search(
    view: FieldView, lens: Lens | None, field: Field, settings: OverheadCalibrationSettings, corners: Complexes
) -> list[CameraFit]:
    """A rough fit for each of the best ways in which the field may lie in the image."""
    undistort = undistortion(view, lens)
    if len(corners):
        quads, rectangles = search.given_quadrilateral(undistort(corners)), _part_rectangle(field, settings)[None]
    else:
        quads, rectangles = search.quadrilaterals(straight_lines(view, undistort)), search.field_rectangles(field)
    if not len(quads):
        raise RefusedError(
            f"too few field lines are in view: two along the field and two across are needed; {verdict.MORE_LINES}"
        )
    model = CameraModel(view, lens, diagonal_growth=abs(undistort(np.zeros(1, complex))[0]))
    lines = line_map(field, view.pixel_scale)
    focals = np.array([lens.matrix[0, 0] / view.half_diagonal]) if lens else search.FOCALS
    fits = []
    for homography in search.best_homographies(view, undistort, lines, field, quads, rectangles, focals):
        if (start := refine.from_homography(model, undistort, homography, focals, settings.height)) is not None:
            turn = orientation.is_reversed(model.camera(start), field, settings)
            fits.append(refine.rough_fit(model, field, lines, half_turned(start) if turn else start, settings.height))
    if not fits:
        what, also = ("'corners'", ", and 'part'") if len(corners) else ("lines in the image", "")
        raise RefusedError(f"the {what} do not have the proportions of the field; {verdict.CHECK_FIELD}{also}")
    return fits


def _choose(fits: list[CameraFit], settings: OverheadCalibrationSettings) -> tuple[CameraFit, bool]:
    """The best fit, and whether one in another place is as good."""
    fits = sorted(fits, key=lambda fit: -fit.coverage.score)
    tied = [fit for fit in fits if _as_good(fit, fits[0])]
    best, *others = [fit for fit in tied if orientation.shows_part(fit.camera, fit.field, settings)] or tied
    pixels = best.model.view.pixels[best.coverage.inliers]
    ground, *other_grounds = (onto_plane(fit.camera, pixels, 0.0) for fit in (best, *others))
    gaps = (min(np.sum(np.abs(other - ground)), np.sum(np.abs(other + ground))) for other in other_grounds)
    return best, any(gap > _SAME_PLACE * best.field.length * len(ground) for gap in gaps)


def _as_good(fit: CameraFit, other: CameraFit) -> bool:
    return fit.coverage.score >= other.coverage.score - _SCORE_TIE * abs(other.coverage.score)


def _centred_or_cropped(
    start: CameraFit, height: float, fine_fit: Callable[[CameraFit, float, float], CameraFit]
) -> CameraFit:
    """A fine fit with the optical axis near the middle of the image, unless the lines prove that it lies elsewhere."""
    centred = fine_fit(start, height, refine.GUESSED_HEIGHT)
    if start.model.lens:
        return centred
    cropped = refine.rough_fit(replace(start.model, cropped=True), start.field, start.lines, start.parameters, height)
    for _ in range(_CROP_FITS):
        if verdict.excludes_crop(cropped):
            return centred
        cropped = fine_fit(cropped, height, refine.GUESSED_HEIGHT)
    return cropped if _as_good(cropped, centred) and verdict.proves_crop(cropped) else centred


def _part_rectangle(field: Field, settings: OverheadCalibrationSettings) -> Floats:
    """(4,) metres: the least x and y of the stated part of the field, and the greatest."""
    side, corner = np.array([settings.side.real, settings.side.imag]), np.array(field.corner)
    return np.concatenate([-corner * (side <= 0), corner * (side >= 0)])


def _result(fitted: CameraFit, findings: Findings, settings: OverheadCalibrationSettings) -> OverheadCalibration:
    camera = fitted.camera
    report = OverheadReport(
        error=round(findings.pixel_error, 5),
        ground_error=round(findings.ground_error, 5),
        uncertainty=round(findings.uncertainty, 5),
        explained=round(findings.explained, 5),
        missing=round(fitted.coverage.missing_share, 5),
        part=orientation.part_seen(camera, fitted.field),
        lens="given" if fitted.model.lens else "from the lines",
        height="given" if settings.height else "from the lines",
        assumed=orientation.assumptions(camera, fitted.field, settings),
    )
    pose = Pose.of(np.column_stack([camera.field_from_camera, camera.position]), "field")
    file = CameraFile.of("overhead", fitted.model.view.size, camera.lens, pose)
    return OverheadCalibration(**dict(file), report=report)
