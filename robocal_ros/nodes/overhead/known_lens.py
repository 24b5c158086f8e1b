"""An overhead camera's lens, where its driver or its camera file already has one."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from sensor_msgs.msg import CameraInfo

from robocal_ros.errors import FileError
from robocal_ros.files.camera_file import camera_from, camera_from_info
from robocal_ros.files.documents import MAX_BYTES, mapping_from, read_document
from robocal_ros.files.storage import errors_about, read_bytes
from robocal_ros.geometry.lens import Lens
from robocal_ros.nodes.runtime.inputs import Subscription, camera_topic
from robocal_ros.nodes.runtime.node import LATCHED, RobocalNode
from robocal_ros.nodes.runtime.services import Services
from robocal_ros.overhead.calibration.result import OverheadCalibration, sized_lens

OUT_OF_DATE = " (if the camera's known lens is out of date, set 'use_known_lens' to false)"
_INFO_TIMEOUT = 2.0  # Seconds for which a call waits for a publisher of camera_info to send one.


async def known_lens(node: RobocalNode[Any], calls: Services, path: Path, size: tuple[int, int]) -> Lens | None:
    try:
        return await _driver_lens(node, calls, size) or _file_lens(path, size)
    except FileError as error:
        raise FileError(f"{error}{OUT_OF_DATE}") from None


async def _driver_lens(node: RobocalNode[Any], calls: Services, size: tuple[int, int]) -> Lens | None:
    topic = node.remapped("camera_info") or camera_topic(node.resolve_topic_name("image_raw"), "camera_info")
    infos: list[CameraInfo] = []
    subscription = Subscription(node, CameraInfo, topic, infos.append, LATCHED)
    await calls.until(lambda: infos or not subscription.publishers, _INFO_TIMEOUT)
    subscription.close()
    if not infos or not infos[0].k[0]:  # an uncalibrated driver sends zeros
        return None
    with errors_about(topic):
        file = camera_from_info(infos[0], size)
    return sized_lens(file, size, topic)


def _file_lens(path: Path, size: tuple[int, int]) -> Lens | None:
    """The lens in the camera file, unless that came from the lines: the camera may have been zoomed since."""
    with suppress(FileError):
        if read_document(path, OverheadCalibration).report.lens != "given":
            return None
    try:
        with errors_about(path):
            file = camera_from(mapping_from(read_bytes(path, MAX_BYTES)), size)
    except FileError:  # a missing or damaged file is what a calibration is for
        return None
    return sized_lens(file, size, str(path))
