"""Compiles the kernels, or loads them from the cache, by running each once."""

from typing import Literal

import numpy as np

from robocal_ros.imaging.frame import Frame
from robocal_ros.imaging.segments import SEGMENT

_SIDE = 64  # Pixels. The image's size does not matter to the compiler.


def warm_up_markers(profile: Literal["markers", "leds"]) -> None:
    from robocal_ros.stereo.segmenter import MarkerSegmenter  # Here, so that a node loads only what it runs.

    segmenter = MarkerSegmenter(profile)
    frame = Frame.from_array(np.zeros((_SIDE, _SIDE, 3), np.uint8), "rgb8")
    segmenter.segment(frame)
    segmenter.classes(frame)


def warm_up_positioner() -> None:
    """A marker stands before two cameras that take turns."""
    from robocal_ros.geometry.quaternions import quaternion_of
    from robocal_ros.stereo.positioner import Positioner
    from robocal_ros.stereo.rig import Rig

    lens = {"focal_length": (_SIDE, _SIDE), "principal_point": (0, 0)}
    cameras = [lens | {"pose": {"position": (x, 0, 0), "orientation": (0, 0, 0, 1)}} for x in range(2)]
    rig = Rig.model_validate({"cameras": cameras})
    positioner = Positioner(rig)
    segments = np.ones(1, SEGMENT)
    for frame in range(40):
        segments["u"] = -_SIDE * (frame % 2)
        for fix in positioner.add(frame % 2, frame * 10**7, segments):
            quaternion_of(fix.pose)
    rig.locate(np.zeros((1, 2), complex))


def warm_up_fit() -> None:
    from robocal_ros.geometry.lens import project_points
    from robocal_ros.geometry.lens_models import ideal_lens
    from robocal_ros.stereo.calibration.samples import fit_samples

    points = np.random.default_rng(0).random((30, 3)) + np.array([0, 0, 2])
    lens = ideal_lens(500, (640, 480))
    pixels = np.column_stack([project_points(lens, points - shift) for shift in np.eye(2, 3)])
    fit_samples(pixels, points).rig.locate(pixels)


def warm_up_network() -> None:
    from robocal_ros.stereo.paper.gabp import fit_network

    points = np.random.default_rng(0).random((75, 3))
    pixels = points[:, :2] + 1j * points[:, 2:]
    fit_network(pixels, points, "bp")[0].predictor.knows(pixels)


def warm_up() -> None:
    warm_up_markers("markers")
    warm_up_markers("leds")
    warm_up_positioner()
    warm_up_fit()
    warm_up_network()
