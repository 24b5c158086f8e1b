import numpy as np
import pytest

from robocal_ros.geometry.lens import project_points
from robocal_ros.geometry.rigid import apply
from robocal_ros.imaging.segments import SEGMENT
from robocal_ros.sim.flight import flight_rig
from robocal_ros.stereo.positioner import Positioner
from robocal_ros.units import SECOND

RIG, FRAMES = flight_rig(), 300
BASELINE = np.subtract(*(camera.pose.position for camera in RIG.cameras))
ALONG = BASELINE / np.linalg.norm(BASELINE)
CLIMBING, STEEP = np.add(ALONG, [(0, 0, 0.2), (0, 0, 0.5)])


def place(time, direction):
    """From rest, to and fro at up to 2 m/s."""
    return np.add((0.1, 0.0, 1.0), 0.7 * np.cos(max(time - 1, 0) * 2 / 0.7) * direction)


def errors(direction, clock=0.0, delay=0.0, bias=0.0):
    """Of a lone marker's poses. The second camera's clock is ahead, its frames arrive late, and its v is off."""
    positioner, rng, fixes = Positioner(RIG), np.random.default_rng(0), []
    shots = [(frame / 60 + 0.008 * camera, camera) for frame in range(FRAMES) for camera in (0, 1)]
    for time, index in sorted(shots, key=lambda shot: shot[0] + delay * shot[1]):
        camera, segments = RIG.packed[index], np.ones(1, SEGMENT)
        pixel = project_points(camera[3], apply(camera[:3, :4], place(time, direction)[None]))[0] + 1j * bias * index
        segments["u"], segments["v"] = rng.normal([pixel.real, pixel.imag], 0.1)
        fixes += positioner.add(index, round((1 + time + clock * index) * SECOND), segments)
    gaps = [np.linalg.norm(fix.pose[:, 3] - place(fix.stamp / SECOND - 1, direction)) for fix in fixes]
    return np.array(gaps), positioner.clocks.fault


@pytest.mark.parametrize("clock", [0.04, -0.04])
def test_an_offset_shows_in_the_order_of_arrival_where_the_rays_meet_regardless(clock):
    gaps, fault = errors(ALONG, clock)
    assert gaps.max() < 0.05 and "clocks" in fault


@pytest.mark.parametrize("clock", [0.025, -0.025])
def test_an_offset_shows_in_the_rays_where_frames_arrive_in_the_order_of_their_stamps(clock):
    gaps, fault = errors(CLIMBING, clock, delay=clock)
    assert gaps.max() < 0.05 and "clocks" in fault


@pytest.mark.parametrize(
    ("direction", "flaw"), [(STEEP, {"delay": 0.035}), (CLIMBING, {"bias": 1.2}), (CLIMBING, {"clock": 0.003})]
)
def test_a_slow_driver_a_worn_rig_and_a_harmless_offset_cost_no_pose(direction, flaw):
    gaps, fault = errors(direction, **flaw)
    assert len(gaps) > FRAMES - 10 and gaps.max() < 0.015 and not fault
