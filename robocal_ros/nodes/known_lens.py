"""An overhead camera's lens, where its driver or its camera file already has one."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from sensor_msgs.msg import CameraInfo

from robocal_ros.errors import FileError
from robocal_ros.files.camera_file import CameraFile
from robocal_ros.files.documents import read_document
from robocal_ros.files.storage import naming
from robocal_ros.geometry.lens import Lens
from robocal_ros.nodes.base import LATCHED, RobocalNode
from robocal_ros.nodes.inputs import Subscription, beside_images
from robocal_ros.nodes.services import Services
from robocal_ros.overhead.calibration.result import Calibration, sized_lens
from robocal_ros.schema import validate

OUT_OF_DATE = " (if the camera's known lens is out of date, set 'use_known_lens' to false)"
_PATIENCE = 2.0
"""Seconds for which a call waits for a publisher of camera_info to send one."""


async def known_lens(node: RobocalNode[Any], calls: Services, path: Path, size: tuple[int, int]) -> Lens | None:
    try:
        return await _driver_lens(node, calls, size) or _file_lens(path, size)
    except FileError as error:
        raise FileError(f"{error}{OUT_OF_DATE}") from None


async def _driver_lens(node: RobocalNode[Any], calls: Services, size: tuple[int, int]) -> Lens | None:
    topic = node.remapped("camera_info") or beside_images(node.resolve_topic_name("image_raw"), "camera_info")
    infos: list[CameraInfo] = []
    subscription = Subscription(node, CameraInfo, topic, infos.append, LATCHED)
    await calls.until(lambda: infos or not subscription.publishers, _PATIENCE)
    subscription.close()
    if not infos or not infos[0].k[0]:  # an uncalibrated driver sends zeros
        return None
    with naming(topic):
        file = _as_file(infos[0])
    return sized_lens(file, size, topic)


def _file_lens(path: Path, size: tuple[int, int]) -> Lens | None:
    """The lens in the camera file, unless that came from the lines: the camera may have been zoomed since."""
    with suppress(FileError):
        if read_document(path, Calibration).report.lens != "given":
            return None
    try:
        file = read_document(path, CameraFile)
    except FileError:  # a missing or damaged file is what a calibration is for
        return None
    return sized_lens(file, size, str(path))


def _as_file(info: CameraInfo) -> CameraFile:
    matrices = {"camera_matrix": {"data": list(info.k)}, "distortion_coefficients": {"data": list(info.d)}}
    model = {"distortion_model": info.distortion_model or "plumb_bob"}
    return validate(CameraFile, {"image_width": info.width, "image_height": info.height, **matrices, **model})
