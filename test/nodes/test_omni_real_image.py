import numpy as np
import pytest
from std_srvs.srv import Trigger

from robocal_ros.omni.calibration.result import read_calibration


def test_the_service_calibrates_a_real_robot(graph, data, tmp_path):
    file, field = tmp_path / "omni.yaml", str(data / "omni/kassel_field.yaml")
    graph.start("omni_calibrator", field=field, pose=[0.0, 0.0, 3.14], calibration_file=str(file), image_timeout=60)
    graph.start("player", source=str(data / "omni/kassel_centre.png"))
    reply = graph.call(Trigger, "omni_calibrator/calibrate", timeout=300)
    assert reply.success, reply.message
    assert str(file) in reply.message
    touch_lines = read_calibration(file).mapping.to_ground(np.array([[156.8, 235.2], [481.8, 233.2]]))
    assert np.linalg.norm(touch_lines[0] - touch_lines[1]) == pytest.approx(5.58, abs=0.1)
