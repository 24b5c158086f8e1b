import math
from dataclasses import replace
from itertools import islice

import cv2
import numpy as np
import pytest

from robocal_ros.errors import RefusedError
from robocal_ros.files.documents import read_field
from robocal_ros.omni.calibration.calibrate import PosedImage, calibrate
from robocal_ros.omni.localisation.drift import misplacement
from robocal_ros.omni.localisation.locate import Locator
from robocal_ros.omni.settings import MirrorCalibrationSettings
from robocal_ros.sim.scenarios.omni import ALTERATIONS, real_cases, rendered_cases


def test_real_robots(data):
    errors = [case.error(case.calibrate().mapping) for case in islice(real_cases(data), 4)]
    assert (np.array(errors) < [0.05, 0.05, 0.05, 0.1]).all()


def test_an_independent_renderer(data):
    errors = [case.error(case.calibrate().mapping) for case in rendered_cases(data)]
    assert np.median(errors) < 0.015
    assert max(errors) < 0.03


def test_an_independent_renderer_with_a_field_whose_lines_are_6_cm_off(data):
    cases = [replace(case, field=read_field("msl_18x12")) for case in rendered_cases(data)]
    assert max(case.error(case.calibrate().mapping) for case in cases) < 0.03


def test_oblong_pixels_do_not_leave_one_side_of_the_field_unmatched(data):
    case = ALTERATIONS["oblong pixels"](list(rendered_cases(data))[1])
    assert case.error(case.calibrate(seed=73).mapping) < 0.03


def test_the_papers_method_starts_from_nothing_on_large_and_small_fields(data):
    errors = [case.error(case.calibrate(method="paper").mapping) for case in islice(rendered_cases(data), 4)]
    errors += [case.error(case.calibrate(method="paper").mapping) for case in islice(real_cases(data), 4)]
    assert max(errors) < 0.1


def test_drift_is_read_only_in_the_image_whose_junctions_bear_it_out(data):
    centre, touchline, *_ = real_cases(data)
    calibration = centre.calibrate()

    def drift(bgr):
        locator = Locator(calibration, centre.field)
        seen = locator.see(bgr)
        return misplacement(locator, seen, locator.locate(seen))

    assert drift(cv2.imread(str(data / "omni/kassel_in_circle.png"))) == 0
    # The robot leans by a degree there: the junctions are 13 cm off, and 3 cm with that image's own calibration.
    assert touchline.error(calibration.mapping) > 0.1
    assert drift(touchline.bgr) == pytest.approx(0.24, abs=0.06)


def test_a_calibration_locates_the_robot_in_another_image(data):
    centre, touchline, *_ = real_cases(data)
    locator = Locator(centre.calibrate(), centre.field)
    locator.hint(np.array([1.0, -1.0, 3.0]))
    assert math.dist(locator.locate(locator.see(touchline.bgr)).pose[:2], touchline.pose[:2]) < 0.15


@pytest.mark.parametrize("name", ["msl_12x8", "msl_18x12", "msl_22x14"])
def test_a_scaled_copy_of_the_field_is_refused(data, name):
    with pytest.raises(RefusedError, match="field"):
        replace(next(real_cases(data)), field=read_field(name)).calibrate()


def test_pictures_from_other_cameras_are_refused(data):
    case = next(real_cases(data))
    for path in (data / "overhead/ssl-field-2008.jpg", data / "overhead/oblique_empty_field.png"):
        with pytest.raises(RefusedError):
            replace(case, bgr=cv2.imread(str(path))).calibrate()


@pytest.mark.parametrize("misplaced", [(0, 0, 0), (-0.12, 0.1, 0.1)])
@pytest.mark.parametrize(
    ("image", "field", "pose"),
    [
        ("minho17_circle", "minho", (-0.78, -0.16, 1.58)),
        ("minho17_area_corner", "minho", (-3.83, -1.88, 1.65)),
        ("hawking_centre_rotated", "hawking", (0, 0, 1.0)),
        ("nubot_c", "nubot", (3.5, -2.2, 1.57)),
    ],
)
def test_unlabelled_real_images_are_accepted_with_their_lines_explained(data, image, field, pose, misplaced):
    station = PosedImage(cv2.imread(str(data / f"omni/{image}.png")), tuple(np.add(pose, misplaced)))
    report = calibrate(
        [station], read_field(str(data / f"omni/{field}_field.yaml")), MirrorCalibrationSettings()
    ).report
    assert report.error < 0.04
