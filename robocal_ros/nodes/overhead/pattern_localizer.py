"""`pattern_localizer`: segments in, robots and balls out."""

import os
from pathlib import Path
from typing import Any

import pydantic
from geometry_msgs.msg import PoseArray
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header, String
from visualization_msgs.msg import MarkerArray

from robocal_ros.arrays import Table
from robocal_ros.files.camera_file import CameraFile, placed_camera
from robocal_ros.files.clouds import table_from
from robocal_ros.files.storage import errors_about
from robocal_ros.nodes.overhead.detection_markers import detection_markers, named_poses
from robocal_ros.nodes.runtime.calibration_input import CalibrationInput
from robocal_ros.nodes.runtime.default_files import CalibrationPath
from robocal_ros.nodes.runtime.markers import field_markers
from robocal_ros.nodes.runtime.messages import planar_pose, table_message
from robocal_ros.nodes.runtime.node import LATCHED, RESULTS, RobocalNode
from robocal_ros.nodes.runtime.segments_input import SegmentsInput
from robocal_ros.nodes.runtime.transforms import TransformOutput
from robocal_ros.overhead.detections import BALL
from robocal_ros.overhead.localizer import Localizer
from robocal_ros.overhead.settings import DEFAULT_CAMERA_FILE, LocalizerSettings
from robocal_ros.overhead.tracking.camera_registry import MAX_CAMERA_ID, DetectionsInfo
from robocal_ros.overhead.warm_up import warm_up_localizer


class PatternLocalizerParameters(LocalizerSettings):
    camera_file: str = pydantic.Field(
        "",
        description=f"The calibration. Empty: ROS_HOME/NAMESPACE/{DEFAULT_CAMERA_FILE}, if it is there.",
    )
    camera_id: int = pydantic.Field(
        -1, ge=-1, le=MAX_CAMERA_ID, description="In the league's protocol. -1 takes the number in the namespace."
    )


class PatternLocalizer(RobocalNode[PatternLocalizerParameters]):
    def __init__(self, **options: Any) -> None:
        super().__init__("pattern_localizer", **options)
        # This one is made first, so that a node which has found the detections knows that it can wait for their info.
        self._notes = self.create_publisher(String, f"{self.resolve_topic_name('detections')}_info", LATCHED)
        self._detections = self.create_publisher(PointCloud2, "detections", RESULTS)
        self._poses = self.create_publisher(PoseArray, "poses", RESULTS)
        self._markers = self.create_publisher(MarkerArray, "markers", 1)
        self._transforms = TransformOutput(self)
        self._tracker_is_running = False
        self._calibration: CameraFile | None = None
        self._calibrations: CalibrationInput[CameraFile] | None = None
        self._file = CalibrationPath(self, DEFAULT_CAMERA_FILE)
        self.start(PatternLocalizerParameters)
        self._calibrations = CalibrationInput(self, CameraFile, self._path, self._use)
        warm_up_localizer()
        if not (self.settings.camera_file or self._calibration):
            self.get_logger().warning("no 'camera_file': until a calibration arrives, detections have pixels only")
        SegmentsInput(self, "segments", self._on_segments, remedy="the segmenter's diagnostics say why")
        self.periodic_checks.append(self._check)

    def configure(self, settings: PatternLocalizerParameters) -> None:
        """At the start the camera file may be yet to be made; one that is set later must be there."""
        calibration = self._calibration
        if self._calibrations:
            calibration = self._calibrations.switch_to(self._path(settings), bool(settings.camera_file), calibration)
        self._set_up(settings, calibration)

    def _path(self, settings: PatternLocalizerParameters | None = None) -> Path:
        return self._file.to_read((settings or self.settings).camera_file)

    def _use(self, calibration: CameraFile) -> None:
        if calibration != self._calibration:
            self._set_up(self.settings, calibration)
            self.get_logger().info(f"using a calibration for {calibration.image_width}x{calibration.image_height}")

    def _set_up(self, settings: PatternLocalizerParameters, calibration: CameraFile | None) -> None:
        localizer, path = Localizer(settings.model_copy(update={"camera_file": ""})), self._path(settings)
        if calibration:
            source = str(path) if os.path.isfile(path) else "the calibration"
            with errors_about(source):
                placed = placed_camera(calibration)
            localizer.use_camera(*placed, source)
        self._localizer, self._calibration, field = localizer, calibration, localizer.field
        self._field = field_markers(field, localizer.frame_id) if field and localizer.frame_id else []
        camera_id = None if settings.camera_id < 0 else settings.camera_id
        note = DetectionsInfo(camera_id=camera_id, field=field, calibration=calibration)
        self._notes.publish(String(data=note.model_dump_json(exclude_none=True)))

    def _check(self) -> None:
        # A tracker in this namespace publishes frames of the same names.
        self._tracker_is_running = self.count_publishers(self.resolve_topic_name("tracks")) > 0
        if self.settings.camera_file and not self._calibration and not os.path.exists(self._path()):
            self.problems.warn(
                f"there is no {self.settings.camera_file} yet, so detections have pixels only; check 'camera_file', "
                "or call overhead_calibrator/calibrate"
            )

    def _on_segments(self, message: PointCloud2, size: tuple[int, int]) -> None:
        detections = self._localizer.locate(table_from(message), *size)
        header = Header(stamp=message.header.stamp, frame_id=self._localizer.frame_id or message.header.frame_id)
        self._detections.publish(table_message(header, detections))
        balls = detections["kind"].tolist().count(BALL)
        self.status = {"robots": len(detections) - balls, "balls": balls}
        if self._localizer.camera:
            self._publish_poses(header, detections)

    def _publish_poses(self, header: Header, detections: Table) -> None:
        if self._poses.get_subscription_count():
            robots = detections[detections["kind"] != BALL][["x", "y", "z", "yaw"]].tolist()
            self._poses.publish(PoseArray(header=header, poses=[planar_pose(*robot) for robot in robots]))
        if not self._tracker_is_running:
            self._transforms.publish(header, named_poses(self, detections))
        if self.is_drawing_due(self._markers):
            markers = detection_markers(header, detections, self._localizer.pattern.radius)
            self._markers.publish(MarkerArray(markers=markers + self._field))
