"""`league_bridge`: detections, tracks and geometry in the Small Size League's UDP protocols."""

import time
import uuid
from contextlib import suppress
from typing import Any

import pydantic
from sensor_msgs.msg import PointCloud2

from robocal_ros.arrays import Table
from robocal_ros.clocks import FrameTimes
from robocal_ros.errors import RobocalError
from robocal_ros.files.camera_file import placed_camera
from robocal_ros.files.clouds import table_from
from robocal_ros.files.documents import read_field
from robocal_ros.geometry.camera import Camera
from robocal_ros.nodes.overhead.camera_inputs import DETECTION_QOS, CameraInputs, CameraSelection
from robocal_ros.nodes.runtime.inputs import FrameInput
from robocal_ros.nodes.runtime.messages import seconds_of
from robocal_ros.nodes.runtime.node import RobocalNode
from robocal_ros.overhead.league.geometry import geometry_packet, league_lens
from robocal_ros.overhead.league.packets import detection_packet, tracked_packet
from robocal_ros.overhead.league.sender import LEAGUE_ADDRESS, TRACKED_PORT, VISION_PORT, Sender
from robocal_ros.overhead.tracking.camera_registry import RegisteredCamera
from robocal_ros.overhead.tracking.tracks import as_tracks
from robocal_ros.overhead.warm_up import warm_up_bridge
from robocal_ros.units import SECOND

_GEOMETRY_PERIOD = 1.0  # Seconds between geometry packets, as the league's clients expect.


class BridgeSettings(CameraSelection):
    address: str = pydantic.Field("", description=f"Where to send; the league's is {LEAGUE_ADDRESS}. Empty: nowhere.")
    port: int = pydantic.Field(VISION_PORT, ge=0, le=65535, description="For detections and geometry; 0 sends none.")
    tracked_port: int = pydantic.Field(TRACKED_PORT, ge=0, le=65535, description="For tracks; 0 sends none.")
    interface: str = pydantic.Field("", description="This host's address on the network to send to.")
    field: str = pydantic.Field("", description="A built-in field or a field file. Default: that of the cameras.")

    @pydantic.model_validator(mode="after")
    def _ports_differ(self) -> "BridgeSettings":
        if self.port == self.tracked_port != 0:
            raise ValueError("'port' and 'tracked_port' must differ, as clients cannot tell the two protocols apart")
        return self


class LeagueBridge(RobocalNode[BridgeSettings]):
    def __init__(self, **options: Any) -> None:
        super().__init__("league_bridge", **options)
        self._sender: Sender | None = None
        self._uuid = str(uuid.uuid4())
        self._tracked_frames = self._datagrams = 0
        warm_up_bridge()
        self._inputs = CameraInputs(self, self._on_detections)
        self.start(BridgeSettings)
        if not self._sender:
            self.get_logger().info(f"nothing is sent until 'address' is set; the league's is {LEAGUE_ADDRESS}")
        FrameInput(self, PointCloud2, "tracks", self._on_tracks, DETECTION_QOS)
        self.every(_GEOMETRY_PERIOD, self._send_geometry)

    def configure(self, settings: BridgeSettings) -> None:
        field, topics = read_field(settings.field) if settings.field else None, self._inputs.topics_of(settings.cameras)
        sender = Sender(settings.address, settings.interface) if settings.address else None
        if self._sender:
            self._sender.close()
        self._sender, self._field = sender, field
        self._inputs.select(topics if sender and settings.port else None)

    def _send(self, datagram: bytes, port: int) -> None:
        if self._sender:
            self._sender.send(datagram, port)
            self._datagrams += 1

    def _on_detections(self, camera: RegisteredCamera, timing: FrameTimes, detections: Table) -> None:
        # Clients keep one frame for each id, so a second camera under it would make the first one's robots flicker.
        if not (self._inputs.awaits_note(camera.topic) or self._inputs.registry.id_owner(camera, camera.heard)):
            times = timing.stamp / SECOND, self.get_clock().now().nanoseconds / SECOND
            self._send(detection_packet(detections, camera.camera_id, camera.frames, *times), self.settings.port)

    def _on_tracks(self, message: PointCloud2) -> None:
        if self._sender and self.settings.tracked_port:
            tracks, stamp = as_tracks(table_from(message)), seconds_of(message.header)
            self._tracked_frames += 1
            self._send(tracked_packet(tracks, self._uuid, self._tracked_frames, stamp), self.settings.tracked_port)

    def _send_geometry(self) -> None:
        self.status = {"cameras": self.status.get("cameras", ""), "datagrams sent": self._datagrams}
        self.status["sending to"] = self.settings.address or "nowhere: 'address' is not set"
        registry, now = self._inputs.registry, time.monotonic()
        if not (self._sender and self.settings.port):
            return
        if not (field := self._field or registry.field):
            if registry.running(now):
                self.problems.warn("no geometry is sent, as no field is known; set 'field'")
            return
        if others := [topic for topic, note in registry.infos.items() if note.field not in (None, field)]:
            self.problems.warn(f"the field of {', '.join(others)} is not the one that is sent; use one file")
        cameras = self._calibrated(now)
        for camera_id, camera in cameras.items():
            miss = league_lens(camera, field).error
            self.status[f"error of camera {camera_id} in the league's model (px)"] = round(miss, 2)
        self._send(geometry_packet(field, cameras), self.settings.port)

    def _calibrated(self, now: float) -> dict[int, Camera]:
        registry, cameras = self._inputs.registry, {}
        for member in registry.running(now):
            note = registry.infos.get(member.topic)
            if note and note.calibration and not registry.id_owner(member, now):
                with suppress(RobocalError):  # a calibration without a pose gives no detections either
                    cameras[member.camera_id] = placed_camera(note.calibration)[0]
        return cameras
