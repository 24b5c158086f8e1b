"""The cameras above a match, and the blurred images that they deliver."""

from collections.abc import Iterator
from itertools import count

import numpy as np
from scipy.spatial.transform import Rotation

from robocal_ros.files.documents import read_field
from robocal_ros.geometry.camera import Camera
from robocal_ros.imaging.frame import Frame
from robocal_ros.overhead.pattern import read_pattern_file
from robocal_ros.sim.match import FIELD, Match
from robocal_ros.sim.overhead import hanging_camera
from robocal_ros.sim.overhead_render import Look, Renderer

RATE = 73.0  # Frames per second, as the league's cameras give.
_INSTANTS = 5  # Pictures that are averaged to give the motion blur of one exposure.


def half_field_cameras() -> dict[str, Camera]:
    """The league's cameras, each above the middle of a half. Their views overlap by more than 2 m."""
    centred = hanging_camera()
    quarter_turn = Rotation.from_euler("z", np.pi / 2).as_matrix()
    turned = centred._replace(field_from_camera=quarter_turn @ centred.field_from_camera)
    position = quarter_turn @ centred.position
    return {name: turned._replace(position=position + np.array([x, 0, 0])) for name, x in (("west", -3), ("east", 3))}


def exposures(names: list[str], seconds: float) -> Iterator[tuple[float, str]]:
    """The time in seconds and the camera's name for each frame, in order. The cameras are not synchronised."""
    for index in count():
        time = (index // len(names) + 0.8 * (index % len(names)) / len(names)) / RATE
        if time >= seconds:
            return
        yield time, names[index % len(names)]


class MatchCamera:
    def __init__(self, match: Match, camera: Camera, exposure: float = 0.004, seed: int = 0) -> None:
        self._match = match
        self._instants = exposure * ((np.arange(_INSTANTS) + 0.5) / _INSTANTS - 0.5)
        self.renderer = Renderer(camera, read_field(FIELD), read_pattern_file("league"), Look(), "bayer_rggb8", seed)

    def frame(self, time: float) -> Frame:
        """`time` is the middle of the exposure."""
        return self.renderer.render(*(self._match.truth(time + instant) for instant in self._instants))
