import cv2
import numpy as np
import pytest

from robocal_ros.sim.omni import OmniScene
from robocal_ros.sim.scenarios.omni import MirrorCase


@pytest.fixture(scope="session")
def scene():
    return OmniScene()


@pytest.fixture(scope="session")
def case(scene):
    pose = np.array([3.4, -1.4, 0.5])
    return MirrorCase("simulated", scene.render(pose), scene.field, pose, *scene.rig.ground_truth())


@pytest.fixture(scope="session")
def calibration(case):
    return case.calibrate()


@pytest.fixture
def picture(case, tmp_path):
    cv2.imwrite(str(tmp_path / "frame.png"), case.bgr)
    return tmp_path / "frame.png"
