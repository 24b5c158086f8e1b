"""`pattern_localizer`: segments in, robots and balls out."""

from collections.abc import Iterator
from typing import Any

from geometry_msgs.msg import Pose, PoseArray
from sensor_msgs.msg import CameraInfo, PointCloud2
from std_msgs.msg import Header
from visualization_msgs.msg import MarkerArray

from robocal_ros.arrays import Table
from robocal_ros.nodes.base import LATCHED, RESULTS, RobocalNode, run
from robocal_ros.nodes.detection_markers import detection_markers
from robocal_ros.nodes.field_markers import field_markers
from robocal_ros.nodes.inputs import Input
from robocal_ros.nodes.messages import planar_pose, table_from, table_message
from robocal_ros.nodes.transforms import TransformOutput
from robocal_ros.overhead.detections import BALL, KINDS
from robocal_ros.overhead.localizer import Localizer
from robocal_ros.overhead.settings import LocalizerSettings
from robocal_ros.overhead.warm_up import warm_up_localizer

_PATIENCE = 100
"""Frames that may arrive before the image size does."""


class PatternLocalizer(RobocalNode[LocalizerSettings]):
    def __init__(self, **options: Any) -> None:
        super().__init__("pattern_localizer", **options)
        self._detections = self.create_publisher(PointCloud2, "detections", RESULTS)
        self._poses = self.create_publisher(PoseArray, "poses", RESULTS)
        self._markers = self.create_publisher(MarkerArray, "markers", 1)
        self._transforms = TransformOutput(self)
        self._info: CameraInfo | None = None
        self._waiting: PointCloud2 | None = None
        self._unsized = 0
        self.start(LocalizerSettings)
        warm_up_localizer()
        if not self._localizer.camera:
            self.get_logger().warning("no 'camera_file': detections have pixels only, and there are no poses or TF")
        self.create_subscription(CameraInfo, "segments_info", self._on_info, LATCHED)
        Input(self, [(self.resolve_topic_name("segments"), PointCloud2)], self._on_segments)

    def configure(self, settings: LocalizerSettings) -> None:
        self._localizer = localizer = Localizer(settings)
        self._field = (
            field_markers(localizer.field, localizer.frame_id) if localizer.field and localizer.frame_id else []
        )

    def _on_info(self, info: CameraInfo) -> None:
        self._info, waiting, self._waiting = info, self._waiting, None
        if waiting:
            self._on_segments(waiting)

    def _on_segments(self, message: PointCloud2) -> None:
        if not self._info:
            self._waiting, self._unsized = message, self._unsized + 1
            if self._unsized > _PATIENCE:
                self.complain("segments arrive but segments_info does not; remap both topics alike")
            return
        with self.handling_frame():
            detections = self._localizer.locate(table_from(message), self._info.width, self._info.height)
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
        self._transforms.publish(header, self._named_poses(detections))
        if self.watched(self._markers):
            markers = detection_markers(header, detections, self._localizer.pattern.radius)
            self._markers.publish(MarkerArray(markers=markers + self._field))

    def _named_poses(self, detections: Table) -> Iterator[tuple[str, Pose]]:
        """One frame for each name; detections of the same name come best first."""
        prefix, named = f"{self.get_namespace()}/".lstrip("/"), set()
        for kind, number, *pose in detections[["kind", "id", "x", "y", "z", "yaw"]].tolist():
            name = KINDS[kind] if kind == BALL else f"{KINDS[kind]}_{number}"
            if name not in named:
                named.add(name)
                yield prefix + name, planar_pose(*pose)


def main() -> None:
    run(PatternLocalizer)
