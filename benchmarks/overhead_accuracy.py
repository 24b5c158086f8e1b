"""How many robots and balls are found with no set-up, and how well they are placed."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import permutations
from typing import get_args

import numpy as np

from benchmarks import DATA, Row, on_all_cores, without_data
from robocal_ros.errors import ImageError
from robocal_ros.imaging.frame import BayerPattern
from robocal_ros.overhead.localizer import Localizer
from robocal_ros.overhead.segmenter import Segmenter
from robocal_ros.overhead.settings import LocalizerSettings, SegmenterSettings
from robocal_ros.sim.overhead import OverheadScene
from robocal_ros.sim.scenarios.venues import (
    ALTERATIONS,
    SIMULATED,
    alter,
    real_shots,
    rendered_shots,
    score,
    simulated_shots,
)
from robocal_ros.sim.scene import Shot
from robocal_ros.sim.scoring import Score

VENUES, FIRST_SEED = 25, 1000


def _counts(result: Score) -> str:
    return f"robots {result.robots}; balls {result.balls}"


def _each_from_nothing(shots: list[Shot], **settings) -> Score:
    result = Score()
    for shot in shots:
        score([shot], result, Segmenter(SegmenterSettings(**settings)))
    return result


def _simulated(name: str) -> Row:
    result = Score()
    for seed in range(FIRST_SEED, FIRST_SEED + VENUES):
        score(simulated_shots(name, seed, 3), result)
    return Row(f"{VENUES} simulated venues: {name}", _counts(result))


def _altered(name: str) -> Row:
    shots = [alter(shot, **ALTERATIONS[name]) for shot in real_shots(DATA).values() if len(shot.truth) > 1]
    return Row(f"real frames, {name}", _counts(_each_from_nothing(shots)))


def _wrong_patterns() -> Row:
    shots = [shot for shot in real_shots(DATA).values() if len(shot.truth) > 1]
    pairs = list(permutations(get_args(BayerPattern), 2))
    named, result = 0, Score()
    for true, stated in pairs:
        for shot in shots:
            frame, truth = alter(shot, encoding=f"bayer_{true}8")
            try:
                score([Shot(replace(frame, encoding=f"bayer_{stated}8"), truth)], result)
            except ImageError as error:
                named += f"fits {true};" in str(error)
    return Row(
        "real frames with a wrong Bayer pattern",
        f"the right one is named for {named} of {len(pairs) * len(shots)}; {result.robots.false} false robots",
    )


def measure() -> Iterator[Row]:
    yield from on_all_cores(_simulated, SIMULATED)
    sectors = Segmenter(SegmenterSettings(pattern="sectors")), Localizer(LocalizerSettings(pattern="sectors"))
    yield Row(
        "simulated sector pattern",
        _counts(score(map(OverheadScene(pattern="sectors").shot, range(10)), Score(), *sectors)),
    )
    if not DATA.is_dir():
        yield without_data("real and rendered frames")
        return

    real = real_shots(DATA)
    yield Row("real frames, each as the first", _counts(_each_from_nothing(list(real.values()))))
    for metric in ("minimum_distance", "mahalanobis"):
        yield Row(f"the same with {metric}", _counts(_each_from_nothing(list(real.values()), metric=metric)))
    yield from on_all_cores(_altered, ALTERATIONS)
    yield _wrong_patterns()

    camera, shots = str(DATA / "rendered/ssl_camera.yaml"), rendered_shots(DATA)
    for weights in ("ratio", "area", "unity"):
        result = score(shots, Score(), localizer=Localizer(LocalizerSettings(camera_file=camera, weights=weights)))
        robots = f"{1e3 * result.robots.position_rms:.2f} mm, {np.degrees(result.robots.yaw_rms):.2f}° RMS"
        ball = f"ball at most {1e3 * max(result.balls.position_errors):.2f} mm"
        yield Row(
            f"rendered frames, {weights} weights", f"{_counts(result)}; {robots}; {ball}", "ssl-vision: 0.51 mm, 1.31°"
        )
