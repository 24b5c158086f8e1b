"""The real cv_bridge is the reference: a distribution's, or else Debian's under the system's Python."""

import os
import pickle
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest
from std_msgs.msg import Header

from robocal_ros.imaging.decode import from_message, to_bgr
from robocal_ros.imaging.frame import ENCODINGS, Frame
from robocal_ros.nodes.runtime.messages import image_message, picture_message

FIELDS = "width", "height", "step", "encoding", "is_bigendian"
REFERENCE = """
import pickle, sys
from cv_bridge import CvBridge, CvBridgeError
from sensor_msgs.msg import Image

def decode(fields):
    try:
        return CvBridge().imgmsg_to_cv2(Image(**fields), "bgr8").tobytes()
    except CvBridgeError:
        return None

pickle.dump([decode(fields) for fields in pickle.load(sys.stdin.buffer)], sys.stdout.buffer)
"""
NEWER_THAN_ROS_1 = {"uyvy", "yuyv", "yuv422_yuy2"}


@pytest.fixture(scope="module")
def cv_bridge():
    python, environment = (sys.executable, os.environ) if find_spec("cv_bridge") else ("/usr/bin/python3", {})
    if (
        not os.path.exists(python)
        or subprocess.run([python, "-c", "import cv_bridge, sensor_msgs"], env=environment).returncode
    ):
        pytest.skip("cv_bridge is not installed")

    def decode(messages):
        plain = [{name: getattr(m, name) for name in FIELDS} | {"data": bytes(m.data)} for m in messages]
        done = subprocess.run(
            [python, "-c", REFERENCE], input=pickle.dumps(plain), stdout=subprocess.PIPE, env=environment, check=True
        )
        return [pixels and np.frombuffer(pixels, np.uint8).astype(int) for pixels in pickle.loads(done.stdout)]

    return decode


def test_what_we_accept_decodes_as_in_cv_bridge(cv_bridge):
    rng, messages = np.random.default_rng(0), []
    for name, (family, _, channels, depth) in ENCODINGS.items():
        if family == "planar":  # which cv_bridge does not decode
            continue
        for big_endian in (False, True)[:depth]:
            step = 24 * channels * depth
            messages.append(image_message(Header(), Frame.view(rng.bytes(16 * step), 24, 16, step, name, big_endian)))
    for message, expected in zip(messages, cv_bridge(messages), strict=True):
        if expected is None:
            assert message.encoding in NEWER_THAN_ROS_1
        else:
            assert np.abs(to_bgr(from_message(message)).ravel() - expected).max() <= 1, message.encoding


def test_both_orders_of_yuv_give_the_same_picture(cv_bridge):
    uyvy = np.random.default_rng(0).integers(0, 256, (16, 24, 2), np.uint8)
    (expected,) = cv_bridge([image_message(Header(), Frame.from_array(uyvy, "yuv422"))])
    for name, pixels in (("uyvy", uyvy), ("yuyv", uyvy[..., ::-1]), ("yuv422_yuy2", uyvy[..., ::-1])):
        assert np.abs(to_bgr(Frame.from_array(pixels, name)).ravel() - expected).max() <= 1


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_message_carries_the_whole_frame_and_no_more(encoding):
    frame = Frame.view(np.random.default_rng(0).bytes(5000), 12, 10, 100, encoding)
    message = image_message(Header(), frame)
    assert len(message.data) == (1500 if encoding.startswith("nv") else 1000)
    assert np.array_equal(to_bgr(from_message(message)), to_bgr(frame))


def test_a_picture_may_be_narrower_than_a_frame():
    message = picture_message(Header(), np.zeros((2, 2048, 3), np.uint8))
    assert (message.width, message.height, len(message.data)) == (2048, 2, 2 * message.step)


def test_what_we_publish_decodes_there(cv_bridge):
    bgr = np.random.default_rng(0).integers(0, 256, (16, 50, 3), np.uint8)[:, ::2]
    assert np.array_equal(cv_bridge([picture_message(Header(), bgr)])[0], bgr.ravel())
