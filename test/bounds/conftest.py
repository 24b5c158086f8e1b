"""`make bounds` runs this folder again with NUMBA_BOUNDSCHECK=1, so that an index beyond an array fails a test."""

import numpy as np
import pytest

from robocal_ros.omni.calibration.calibrate import PosedImage, calibrate
from robocal_ros.omni.settings import MirrorCalibrationSettings
from robocal_ros.sim.omni import START, OmniScene


@pytest.fixture(scope="session")
def omni_scene():
    return OmniScene()


@pytest.fixture(scope="session")
def omni_calibration(omni_scene):
    station = PosedImage(omni_scene.render(np.array(START)), START)
    return calibrate([station], omni_scene.field, MirrorCalibrationSettings.model_validate({}))
