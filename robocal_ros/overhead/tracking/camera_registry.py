"""The cameras that are running, what each says of itself, and their ids in the league's protocol."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import pydantic

from robocal_ros.files.camera_file import CameraFile
from robocal_ros.geometry.field import Field
from robocal_ros.schema import Schema

MAX_CAMERA_ID = 2**32 - 1
_RUNNING = 2.0
"""Seconds after its latest frame for which a camera counts as running."""


class DetectionsInfo(Schema):
    """What goes with a topic of detections."""

    model_config = pydantic.ConfigDict(extra="ignore")
    camera_id: int | None = pydantic.Field(None, ge=0, le=MAX_CAMERA_ID)
    field: Field | None = None
    calibration: CameraFile | None = None


@dataclass
class RegisteredCamera:
    topic: str
    frame_id: str
    name: str
    since: float
    heard: float
    claim: int | None = None
    """The id that it is given, or that its name holds."""
    camera_id: int = -1
    frames: int = 0


class CameraRegistry:
    """A camera is a topic together with a `frame_id`. Times are seconds on any steady clock."""

    def __init__(self) -> None:
        self.infos: dict[str, DetectionsInfo] = {}
        self._members: dict[tuple[str, str], RegisteredCamera] = {}

    @property
    def field(self) -> Field | None:
        return next((note.field for note in self.infos.values() if note.field), None)

    def set_info(self, topic: str, note: DetectionsInfo) -> None:
        self.infos[topic] = note
        self._assign_ids()

    def add_frame(self, topic: str, frame_id: str, now: float) -> RegisteredCamera:
        """Call this for each frame."""
        member = self._members.get((topic, frame_id))
        if member is None:
            name = topic if frame_id in ("", "field") else f"{topic} ({frame_id})"
            member = self._members[topic, frame_id] = RegisteredCamera(topic, frame_id, name, now, now)
            self._assign_ids()
        if now - member.heard > _RUNNING:
            member.since = now
        member.heard, member.frames = now, member.frames + 1
        return member

    def running(self, now: float) -> list[RegisteredCamera]:
        return [member for member in self._members.values() if now - member.heard < _RUNNING]

    def id_owner(self, member: RegisteredCamera, now: float) -> RegisteredCamera | None:
        """A camera that had the same id first, and has gone on since this one began."""
        for other in self._members.values():
            first = other.camera_id == member.camera_id and other.since < member.since
            if first and other.heard > max(member.since, now - _RUNNING):
                return other
        return None

    def clashes(self, now: float) -> Iterator[str]:
        for member in self.running(now):
            if rival := self.id_owner(member, now):
                yield (
                    f"two cameras have one id: {rival.name} and {member.name} are both camera {member.camera_id}; "
                    "give each pattern_localizer a 'camera_id' of its own"
                )

    def _assign_ids(self) -> None:
        """A camera that claims no id keeps the lowest that was free, until another claims it."""
        members = self._members.values()
        for member in members:
            # A camera with a note is a pattern_localizer, whose frame is the field's and not its own.
            note, own_name = self.infos.get(member.topic), "/".join(member.topic.split("/")[-2:])
            named = _number_in(own_name, "" if note else member.frame_id)
            member.claim = named if note is None or note.camera_id is None else note.camera_id
        taken = {member.claim for member in members}
        for member in members:
            if member.claim is not None:
                member.camera_id = member.claim
            elif member.camera_id < 0 or member.camera_id in taken:
                member.camera_id = next(number for number in count() if number not in taken)
            taken.add(member.camera_id)


def _number_in(*names: str) -> int | None:
    """The last number in the first name that has one, such as 7 for /cam7/detections."""
    for name in names:
        if numbers := re.findall(r"(?<![0-9])[0-9]{1,9}(?![0-9])", name):
            return int(numbers[-1])
    return None
