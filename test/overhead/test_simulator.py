import numpy as np
import pytest

from robocal_ros.files.documents import read_field
from robocal_ros.geometry.camera import floor_pixels
from robocal_ros.overhead.detections import DETECTION
from robocal_ros.overhead.pattern import read_pattern_file
from robocal_ros.sim.overhead import hanging_camera
from robocal_ros.sim.overhead_render import Look, Renderer


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("slant", [0.9, 1.2])
def test_the_field_is_drawn_when_the_horizon_is_in_view(slant):
    camera, look = hanging_camera(640, 480, 0.008, 2.5, slant), Look(vignetting=0, noise=0)
    renderer = Renderer(camera, read_field("ssl_div_b"), read_pattern_file("league"), look, "rgb8", 0)
    pixels = renderer.render(np.zeros(0, DETECTION)).pixels
    u, v = np.rint(floor_pixels(camera, np.array([[1.0, 1.0], [-1.0, -1.0]]))).astype(int).T
    assert (pixels[v, u] == look.carpet).all()
    assert (pixels[0] == look.surround).all() or (pixels[-1] == look.surround).all()
