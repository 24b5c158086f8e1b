"""Overhead calibration: how many random cameras succeed, how well, and how many are accepted wrong."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import DATA, PICTURES, Row, on_all_cores, without_data
from robocal_ros.errors import RefusedError
from robocal_ros.files.camera_file import placed_camera
from robocal_ros.files.documents import read_field
from robocal_ros.files.pictures import read_picture, write_picture
from robocal_ros.imaging.decode import to_bgr
from robocal_ros.overhead.calibration.calibrate import calibrate, pictures
from robocal_ros.overhead.calibration.settings import OverheadCalibrationSettings
from robocal_ros.overhead.localizer import Localizer
from robocal_ros.sim.scenarios.overhead_calibration import REAL, drawn_error, random_venue, robot_error
from robocal_ros.sim.scenarios.venues import rendered_shots, score
from robocal_ros.sim.scoring import Score

CAMERAS, FIRST_SEED = 45, 10_000
"""For each row: a third each of whole fields, halves and quarters."""
WRONG = 0.01
"""Metres RMS. A calibration that is accepted with more is counted as wrong."""
CASES = {
    "within 8° of straight down": {},
    "slanted by 15 to 50°": {"slants": (15, 50)},
    "a line missing": {"slants": (0, 30), "missing": True},
    "lines laid to 4 mm": {"slants": (0, 30), "laid_to": 0.004},
}


def _errors(options: dict, seed: int) -> dict[str, float]:
    """For each way of calling; NaN for a refusal."""
    venue = random_venue(seed, ("whole", "half", "quarter")[seed % 3], **options)
    unmeasured = venue.settings.model_copy(update={"height": 0.0})
    other = read_field("ssl_div_a" if venue.field.length == 9 else "ssl_div_b")
    calls = {
        "height given": (venue.field, venue.settings),
        "nothing given": (venue.field, unmeasured),
        "lens given": (venue.field, unmeasured, venue.camera.lens),
        "wrong field": (other, venue.settings),
    }
    errors = dict.fromkeys(calls, np.nan)
    for name, arguments in calls.items():
        with suppress(RefusedError):
            errors[name] = robot_error(venue, calibrate(venue.bgr, *arguments))
    return errors


def _simulated() -> Iterator[Row]:
    for index, (case, options) in enumerate(CASES.items()):
        seeds = FIRST_SEED + 1000 * index + np.arange(CAMERAS)
        results = on_all_cores(partial(_errors, options), seeds)
        for call in results[0]:
            errors = np.array([result[call] for result in results])
            accepted = errors[np.isfinite(errors)]
            text = f"{len(accepted)} of {CAMERAS} accepted, {np.sum(accepted > WRONG)} wrong"
            if len(accepted):
                median, worst = 1e3 * np.percentile(accepted, [50, 100])
                text += f"; robots {median:.1f} mm RMS at the median, {worst:.1f} at worst"
            yield Row(f"simulated, {case}: {call}", text)


def _rendered() -> Row:
    shots, localizer = rendered_shots(DATA), Localizer()
    calibration = calibrate(to_bgr(shots[0].frame), read_field("ssl_div_b"), OverheadCalibrationSettings(height=6.1))
    localizer.use_camera(*placed_camera(calibration), "the calibration")
    robots = score(shots, Score(), localizer=localizer).robots
    return Row("rendered, from one frame and the height", f"robots {robots} at {1e3 * robots.position_rms:.2f} mm RMS")


def measure() -> Iterator[Row]:
    yield from _simulated()
    if not DATA.is_dir():
        yield without_data("real and rendered frames")
        return
    yield _rendered()
    for name, (field, height) in REAL.items():
        bgr = to_bgr(read_picture(DATA / "overhead" / name))
        calibration = calibrate(bgr, field, OverheadCalibrationSettings(height=height))
        write_picture(PICTURES / f"overhead_{Path(name).stem}.png", pictures(calibration, bgr, field)["overlay"])
        yield Row(name, f"drawn field {drawn_error(bgr, calibration, field):.2f} px from the lines at the median")
