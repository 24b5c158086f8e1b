"""Compiles the kernels, or loads them from the cache, by running each once."""

from contextlib import suppress

import cv2
import numpy as np

from robocal_ros.errors import ImageError
from robocal_ros.geometry.camera import Camera
from robocal_ros.geometry.lens import Lens
from robocal_ros.imaging.colours import NOMINAL, Colour
from robocal_ros.imaging.frame import Frame
from robocal_ros.imaging.segments import SEGMENT
from robocal_ros.overhead.detections import DETECTION, as_detections
from robocal_ros.overhead.pattern import pattern_from, read_pattern_file

_SIDE = 96  # Pixels. An image that just holds one robot.
_CAMERA = Camera(
    _SIDE, _SIDE, Lens(np.diag([_SIDE, _SIDE, 1.0]), np.zeros(8), False), np.diag([1.0, -1, -1]), np.ones(3)
)


def warm_up_segmenter(pattern_name: str) -> None:
    from robocal_ros.overhead.segmenter import Segmenter  # Imported here, so that each node loads only what it uses.
    from robocal_ros.overhead.settings import SegmenterSettings

    pattern = pattern_from(read_pattern_file(pattern_name))
    rgb = np.full((_SIDE, _SIDE, 3), 30, np.uint8)
    scale = _SIDE / 3 / pattern.radius
    markers = zip(pattern.centres, pattern.radii, [Colour.BLUE, *pattern.codes[0]], strict=True)
    for centre, radius, colour in reversed(list(markers)):  # the team marker lies on top of any sectors
        at = round(_SIDE / 2 + scale * centre.real), round(_SIDE / 2 + scale * centre.imag)
        cv2.circle(rgb, at, round(scale * radius), NOMINAL[colour].tolist(), cv2.FILLED)
    noise = np.random.default_rng(0).integers(0, 8, rgb.shape, np.uint8)  # Without it, the drawing passes for a GIF.
    frame = Frame.from_array(cv2.add(rgb, noise), "rgb8")
    segmenter = Segmenter(SegmenterSettings(pattern=pattern_name, carry=True))
    with suppress(ImageError):  # A doubt about this drawing's colours must not stop a node from starting.
        segmenter.segment(frame)
    segmenter.classes(frame)


def warm_up_localizer() -> None:
    from robocal_ros.overhead.localizer import Localizer

    localizer = Localizer()
    localizer.use_camera(_CAMERA, "field", "the warm-up")
    localizer.locate(np.zeros(0, SEGMENT), _SIDE, _SIDE)


def warm_up_tracker() -> None:
    from robocal_ros.clocks import FrameTimes
    from robocal_ros.overhead.tracking.tracker import Tracker

    Tracker().add("camera", FrameTimes(0, 0), np.zeros(1, DETECTION))


def warm_up_bridge() -> None:
    from robocal_ros.overhead.league.geometry import league_lens
    from robocal_ros.overhead.tracking.tracks import TRACK, as_tracks

    as_detections(np.zeros(1, DETECTION))
    as_tracks(np.zeros(1, TRACK))
    league_lens(_CAMERA)


def warm_up() -> None:
    from robocal_ros.overhead.calibration.warm_up import warm_up as warm_up_calibration

    warm_up_segmenter("league")
    warm_up_segmenter("sectors")
    warm_up_localizer()
    warm_up_tracker()
    warm_up_bridge()
    warm_up_calibration()
