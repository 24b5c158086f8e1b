"""The cameras that are running, what each says about itself, and their ids in the league's protocol."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import pydantic

from robocal_ros.files.camera_file import CameraFile
from robocal_ros.geometry.field import Field
from robocal_ros.schema import Schema

MAX_CAMERA_ID = 2**32 - 1  # The protocol has 32 bits for it.
_SILENT_AFTER = 2.0  # Seconds without a frame, after which a camera no longer counts as running.


class DetectionsInfo(Schema):
    """What a camera publishes beside its detections, on the topic whose name ends in `_info`."""

    model_config = pydantic.ConfigDict(extra="ignore")
    camera_id: int | None = pydantic.Field(None, ge=0, le=MAX_CAMERA_ID)
    field: Field | None = None
    calibration: CameraFile | None = None


@dataclass
class RegisteredCamera:
    topic: str
    frame_id: str
    name: str
    running_since: float
    heard: float  # When its latest frame arrived.
    camera_id: int = -1
    frames: int = 0


class CameraRegistry:
    """A camera is a topic together with a `frame_id`. Times are seconds on any steady clock."""

    def __init__(self) -> None:
        self.infos: dict[str, DetectionsInfo] = {}
        self._cameras: dict[tuple[str, str], RegisteredCamera] = {}

    @property
    def field(self) -> Field | None:
        return next((info.field for info in self.infos.values() if info.field), None)

    def set_info(self, topic: str, info: DetectionsInfo) -> None:
        self.infos[topic] = info
        self._assign_ids()

    def add_frame(self, topic: str, frame_id: str, now: float) -> RegisteredCamera:
        """Count a frame, and return the camera that sent it."""
        camera = self._cameras.get((topic, frame_id))
        if camera is None:
            name = topic if frame_id in ("", "field") else f"{topic} ({frame_id})"
            camera = self._cameras[topic, frame_id] = RegisteredCamera(topic, frame_id, name, now, now)
            self._assign_ids()
        if now - camera.heard > _SILENT_AFTER:
            camera.running_since = now
        camera.heard = now
        camera.frames += 1
        return camera

    def running(self, now: float) -> list[RegisteredCamera]:
        return [camera for camera in self._cameras.values() if now - camera.heard < _SILENT_AFTER]

    def id_owner(self, camera: RegisteredCamera, now: float) -> RegisteredCamera | None:
        """Another camera that had this one's id first, and has sent frames since this one began."""
        for other in self._cameras.values():
            was_first = other.camera_id == camera.camera_id and other.running_since < camera.running_since
            if was_first and other.heard > max(camera.running_since, now - _SILENT_AFTER):
                return other
        return None

    def clashes(self, now: float) -> Iterator[str]:
        for camera in self.running(now):
            if owner := self.id_owner(camera, now):
                yield (
                    f"two cameras have one id: {owner.name} and {camera.name} are both camera {camera.camera_id}; "
                    "give each pattern_localizer a 'camera_id' of its own"
                )

    def _assign_ids(self) -> None:
        """A camera that asks for no id keeps the lowest that was free, until another camera asks for that one."""
        requests = [self._requested_id(camera) for camera in self._cameras.values()]
        taken = set(requests)
        for camera, request in zip(self._cameras.values(), requests, strict=True):
            if request is not None:
                camera.camera_id = request
            elif camera.camera_id < 0 or camera.camera_id in taken:
                camera.camera_id = next(number for number in count() if number not in taken)
            taken.add(camera.camera_id)

    def _requested_id(self, camera: RegisteredCamera) -> int | None:
        """The id in its info, or else the last number in its topic or its frame, such as 7 for /cam7/detections."""
        info = self.infos.get(camera.topic)
        if info and info.camera_id is not None:
            return info.camera_id
        # A camera with an info is a pattern_localizer, whose frame is the field's and not its own.
        for name in ("/".join(camera.topic.split("/")[-2:]), "" if info else camera.frame_id):
            if numbers := re.findall(r"(?<![0-9])[0-9]{1,9}(?![0-9])", name):
                return int(numbers[-1])
        return None
