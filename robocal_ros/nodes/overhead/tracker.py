"""`tracker`: the detections of all cameras in, one state with velocities out."""

import time
from typing import Any

import numpy as np
from sensor_msgs.msg import PointCloud2
from visualization_msgs.msg import MarkerArray

from robocal_ros.arrays import Table
from robocal_ros.clocks import FrameTimes
from robocal_ros.nodes.overhead.camera_inputs import CameraInputs, CameraSelection
from robocal_ros.nodes.overhead.detection_markers import detection_markers, named_poses, velocity_markers
from robocal_ros.nodes.overhead.track_outputs import OdometryOutput
from robocal_ros.nodes.runtime.markers import field_markers
from robocal_ros.nodes.runtime.messages import header_at, table_message
from robocal_ros.nodes.runtime.node import RESULTS, RobocalNode
from robocal_ros.nodes.runtime.transforms import TransformOutput
from robocal_ros.overhead.detections import BALL
from robocal_ros.overhead.tracking.camera_registry import RegisteredCamera
from robocal_ros.overhead.tracking.tracker import Tracker, TrackerSettings, TrackerState
from robocal_ros.overhead.tracking.tracks import ROBOT_RADIUS, TRACK
from robocal_ros.overhead.warm_up import warm_up_tracker
from robocal_ros.units import SECOND

_FIELD_FRAME = "field"
_MARKER_PERIOD = 0.2  # Seconds between markers for RViz, and between checks for silent cameras.
_GRACE = 1.0  # Seconds beyond `timeout` for which all cameras must be silent before an empty state is published.


class TrackerParameters(CameraSelection, TrackerSettings):
    pass


class TrackerNode(RobocalNode[TrackerParameters]):
    def __init__(self, **options: Any) -> None:
        super().__init__("tracker", **options)
        self._tracks = self.create_publisher(PointCloud2, "tracks", RESULTS)
        self._markers = self.create_publisher(MarkerArray, "track_markers", 1)
        self._odometry = OdometryOutput(self)
        self._transforms = TransformOutput(self)
        self._tracker = Tracker()
        self._state = TrackerState(-1, np.zeros(0, TRACK))
        self._last_frame_at = 0.0
        self._frame_id = ""
        self.load_kernels(warm_up_tracker)
        self._inputs = CameraInputs(self, self._on_frame)
        self.start(TrackerParameters)
        self.every(_MARKER_PERIOD, self._check)
        self.every(1.0, self._report)

    def configure(self, settings: TrackerParameters) -> None:
        self._inputs.select(self._inputs.topics_of(settings.cameras))
        self._tracker.settings = settings

    def _on_frame(self, camera: RegisteredCamera, timing: FrameTimes, detections: Table) -> None:
        if state := self._tracker.add(camera.name, timing, detections):
            if camera.frames == 1:
                self._choose_frame()
            self._last_frame_at = camera.heard
            self._publish(state)

    def _choose_frame(self) -> None:
        """Publish in the frame that the cameras share. If their `frame_id`s differ, these only name the cameras."""
        frames = {member.frame_id for member in self._inputs.registry.running(time.monotonic())}
        if frames:
            self._frame_id = (frames.pop() if len(frames) == 1 else "") or _FIELD_FRAME

    def _publish(self, state: TrackerState) -> None:
        header, tracks = header_at(state.stamp, self._frame_id), state.tracks
        self._tracks.publish(table_message(header, tracks))
        self._odometry.publish(header, tracks)
        if state.stamp != self._state.stamp:  # TF refuses a second pose for one instant
            self._transforms.publish(header, named_poses(self, tracks))
        self._state = state

    def _check(self) -> None:
        (stamp, tracks), timeout = self._state, self.settings.timeout
        if len(tracks) and time.monotonic() - self._last_frame_at > timeout + _GRACE:
            self._publish(TrackerState(stamp + round(timeout * SECOND), tracks[:0]))
        self._odometry.update_topics(tracks)
        if self._frame_id and self._markers.get_subscription_count():
            header, field = header_at(stamp, self._frame_id), self._inputs.registry.field
            markers = detection_markers(header, tracks, ROBOT_RADIUS) + velocity_markers(header, tracks)
            self._markers.publish(
                MarkerArray(markers=markers + (field_markers(field, self._frame_id) if field else []))
            )

    def _report(self) -> None:
        self._choose_frame()
        balls = int(np.sum(self._state.tracks["kind"] == BALL))
        self.status = {"cameras": self.status.get("cameras", ""), "robots": len(self._state.tracks) - balls}
        self.status["balls"] = balls
        for (first, second), distance in self._tracker.disagreements().items():
            self.status[f"disagreement of {first} and {second} (mm)"] = round(1e3 * distance, 1)
        for trouble in self._tracker.troubles(time.time_ns()):
            self.problems.warn(trouble)
