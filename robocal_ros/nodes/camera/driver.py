"""Hands calibrations to camera drivers, through their set_camera_info services."""

from typing import Any

from sensor_msgs.msg import CameraInfo
from sensor_msgs.srv import SetCameraInfo

from robocal_ros.errors import RefusedError
from robocal_ros.files.camera_file import CameraFile
from robocal_ros.nodes.runtime.inputs import camera_topic
from robocal_ros.nodes.runtime.node import RobocalNode
from robocal_ros.nodes.runtime.services import Services

_NAME = "set_camera_info"
_TYPE = "sensor_msgs/srv/SetCameraInfo"
_TIMEOUT = 5.0  # Seconds that a driver may take to connect, and again to save the calibration.
_DISCOVERY = 2.0  # Seconds that a driver which has just started may take to show its service.


async def commit(node: RobocalNode[Any], services: Services, files: dict[str, CameraFile]) -> list[str]:
    """Send each file to the camera with that prefix, such as `left/`, if all have a service. Returns their names."""
    await services.until(lambda: all(_service_of(node, prefix) for prefix in files), _DISCOVERY)
    names = [_service_of(node, prefix) for prefix in files]
    for prefix, name in zip(files, names, strict=True):
        if not name or names.count(name) > 1:
            raise RefusedError(
                f"the driver of {node.resolve_topic_name(prefix + 'image_raw')} offers no {_NAME} service of its own; "
                f"remap '{prefix}{_NAME}' to it, or give the driver the saved file as its camera_info_url"
            )
    for name, file in zip(names, files.values(), strict=True):
        client = node.create_client(SetCameraInfo, name)
        try:
            await services.until(client.service_is_ready, _TIMEOUT)
            reply = client.call_async(SetCameraInfo.Request(camera_info=_camera_info(file)))
            if not await services.until(reply.done, _TIMEOUT):
                raise RefusedError(f"{name} did not answer within {_TIMEOUT:g} s; is the driver still running?")
        finally:
            node.destroy_client(client)
        if not reply.result().success:
            raise RefusedError(f"{name} refused the calibration: {reply.result().status_message or 'no reason given'}")
    return names


def _service_of(node: RobocalNode[Any], prefix: str) -> str:
    """The camera's service: the remapped one, or the one beside its images, or the only one of its driver.

    Drivers put it in any of these places. One of another camera must not be taken: it would lose its calibration.
    """
    topic = node.resolve_topic_name(prefix + "image_raw")
    remapped = node.resolve_service_name(prefix + _NAME)
    if remapped != node.resolve_service_name(prefix + _NAME, only_expand=True):
        candidates = [remapped]
    else:
        publishers = [
            *node.get_publishers_info_by_topic(topic),
            *node.get_publishers_info_by_topic(f"{topic}/compressed"),
        ]
        drivers = {(p.node_name, p.node_namespace) for p in publishers} & set(node.get_node_names_and_namespaces())
        own = [
            n for driver in drivers for n, types in node.get_service_names_and_types_by_node(*driver) if _TYPE in types
        ]
        candidates = [camera_topic(topic, _NAME), *own * (len(own) == 1)]
    offered = {name for name, types in node.get_service_names_and_types() if _TYPE in types}
    return next((name for name in candidates if name in offered), "")


def _camera_info(file: CameraFile) -> CameraInfo:
    assert file.rectification_matrix and file.projection_matrix
    return CameraInfo(
        width=file.image_width,
        height=file.image_height,
        distortion_model=file.distortion_model,
        d=list(file.distortion_coefficients.data),
        k=list(file.camera_matrix.data),
        r=list(file.rectification_matrix.data),
        p=list(file.projection_matrix.data),
    )
