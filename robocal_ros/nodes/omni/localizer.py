"""`omni_localizer`: line points, the ball, obstacles and the robot's pose, from a calibrated omnidirectional camera."""

import time
from array import array
from pathlib import Path
from typing import Any

import numpy as np
from geometry_msgs.msg import Point, PointStamped, PoseWithCovarianceStamped
from sensor_msgs.msg import Image, LaserScan, PointCloud2
from std_msgs.msg import Header
from visualization_msgs.msg import MarkerArray

from robocal_ros.arrays import Floats
from robocal_ros.errors import SettingError
from robocal_ros.files.documents import read_field
from robocal_ros.geometry.field import Field
from robocal_ros.geometry.pose2d import compose, inverse
from robocal_ros.imaging.decode import to_bgr
from robocal_ros.imaging.frame import Frame
from robocal_ros.nodes.omni.odometry import OdometryInput
from robocal_ros.nodes.omni.parameters import DEFAULT_FILE, OmniLocalizerParameters, planar
from robocal_ros.nodes.runtime.calibration_input import CalibrationInput
from robocal_ros.nodes.runtime.default_files import CalibrationPath
from robocal_ros.nodes.runtime.inputs import Subscription, image_input
from robocal_ros.nodes.runtime.markers import field_markers
from robocal_ros.nodes.runtime.messages import picture_message, planar_pose, seconds_of, table_message
from robocal_ros.nodes.runtime.node import LATCHED, RESULTS, RobocalNode
from robocal_ros.nodes.runtime.transforms import TransformOutput
from robocal_ros.omni.calibration.result import MirrorCalibration
from robocal_ros.omni.localisation.ball import find_ball
from robocal_ros.omni.localisation.drift import DriftMonitor
from robocal_ros.omni.localisation.locate import Locator, Observation, PoseEstimate
from robocal_ros.omni.localisation.obstacles import ANGLES, ObstacleScanner
from robocal_ros.omni.pictures import overlay

_XYZ = np.dtype([(name, np.float32) for name in "xyz"])
_PLANAR = np.ix_((0, 1, 5), (0, 1, 5))  # The rows and columns of x, y and yaw in a ROS covariance.
_DRIFT_PERIOD = 0.4  # Seconds between checks for a knocked mirror. One takes several times as long as a frame.


class OmniLocalizer(RobocalNode[OmniLocalizerParameters]):
    def __init__(self, **options: Any) -> None:
        super().__init__("omni_localizer", **options)
        self._points = self.create_publisher(PointCloud2, "line_points", RESULTS)
        self._balls = self.create_publisher(PointStamped, "ball", RESULTS)
        self._scans = self.create_publisher(LaserScan, "obstacles", RESULTS)
        self._poses = self.create_publisher(PoseWithCovarianceStamped, "pose", RESULTS)
        self._overlays = self.create_publisher(Image, "~/overlay", RESULTS)
        self._markers = self.create_publisher(MarkerArray, "field_markers", LATCHED)
        self._transforms = TransformOutput(self)
        self._odometry = OdometryInput(self)
        self._field: Field | None = None
        self._calibration: MirrorCalibration | None = None
        self._locator: Locator | None = None
        self._hint: Floats | None = None  # the last pose that was surely in the right half of the field
        self._odometry_pose: Floats | None = None
        self._drift_checked_at = 0.0
        self._calibrations: CalibrationInput[MirrorCalibration] | None = None
        self._file = CalibrationPath(self, DEFAULT_FILE)
        self.start(OmniLocalizerParameters)
        self._calibrations = CalibrationInput(self, MirrorCalibration, lambda: self._path, self._use)
        Subscription(self, PoseWithCovarianceStamped, "initialpose", self._on_hint)
        image_input(self, self._on_image)

    def configure(self, settings: OmniLocalizerParameters) -> None:
        """At the start the calibration file may be yet to be made; one that is set later must be there."""
        field, file = read_field(settings.field) if settings.field else None, settings.calibration_file
        if self._calibrations:
            path = self._file.to_read(file)
            self._calibration = self._calibrations.switch_to(path, bool(file), self._calibration)
        self._field = field
        if "near" in self.changing:
            self._hint = np.array(settings.near) if settings.near else None
        if self._field:
            self._markers.publish(MarkerArray(markers=field_markers(self._field, settings.field_frame)))
        self._locator = None

    @property
    def _path(self) -> Path:
        return self._file.to_read(self.settings.calibration_file)

    def _use(self, calibration: MirrorCalibration) -> None:
        if calibration != self._calibration:
            self._calibration, self._locator = calibration, None
            self.get_logger().info(f"using a calibration with {calibration.summary()}")

    def _on_hint(self, message: PoseWithCovarianceStamped) -> None:
        pose = np.array(planar(message.pose.pose))
        if np.isfinite(pose).all():
            self._hint, self._locator = pose, None

    def _ready_locator(self) -> Locator:
        if self._field is None:
            raise SettingError("no field is set; set 'field' to a built-in field or a field file")
        if self._calibration is None:
            missing = f"there is no calibration in {self._path} yet; call omni_calibrator/calibrate"
            raise SettingError((self._calibrations and self._calibrations.problem) or missing)
        if self._locator is None:
            self._locator, self._drift = Locator(self._calibration, self._field), DriftMonitor()
            self._locator.hint(self._hint)
            self._rays: ObstacleScanner | None = None
        return self._locator

    def _on_image(self, header: Header, frame: Frame) -> None:
        locator, odometry = self._ready_locator(), self._odometry.at(seconds_of(header))
        if odometry is not None and self._odometry_pose is not None:
            locator.move(compose(inverse(self._odometry_pose), odometry))
        self._odometry_pose = odometry
        seen = locator.see(to_bgr(frame, used_bits_only=True))
        try:
            fix = locator.locate(seen)
            self._publish_pose(Header(stamp=header.stamp, frame_id=self.settings.field_frame), fix, odometry)
        finally:  # what is around the robot does not depend on where it is
            self._publish_surroundings(Header(stamp=header.stamp, frame_id=self.settings.robot_frame), locator, seen)
        self._update_status(locator, seen, fix)
        if self.is_drawing_due(self._overlays):
            self._overlays.publish(picture_message(header, overlay(seen.bgr, locator.mapping, fix.pose, locator.field)))

    def _publish_pose(self, header: Header, fix: PoseEstimate, odometry: Floats | None) -> None:
        message, covariance = PoseWithCovarianceStamped(header=header), np.zeros((6, 6))
        covariance[_PLANAR] = fix.covariance
        message.pose.pose, message.pose.covariance = _pose(fix.pose), covariance.ravel()
        self._poses.publish(message)
        # REP 105: a frame has one parent, so with odometry the correction goes between the field and its frame.
        if odometry is None:
            self._transforms.publish(header, [(self.settings.robot_frame, message.pose.pose)])
        else:
            self._transforms.publish(header, [(self._odometry.frame, _pose(compose(fix.pose, inverse(odometry))))])

    def _publish_surroundings(self, header: Header, locator: Locator, seen: Observation) -> None:
        if self._points.get_subscription_count():
            points = np.zeros(len(seen.ground_points), _XYZ)
            points["x"], points["y"] = seen.ground_points[:, :2].T
            self._points.publish(table_message(header, points))
        if self._balls.get_subscription_count() and (ball := find_ball(locator, seen, self.settings)) is not None:
            self._balls.publish(
                PointStamped(header=header, point=Point(**dict(zip("xyz", ball.tolist(), strict=True))))
            )
        if self._scans.get_subscription_count():
            self._rays = self._rays or ObstacleScanner(locator.mapping, seen.bgr.shape)
            scan = LaserScan(header=header, angle_min=float(ANGLES[0]), angle_max=float(ANGLES[-1]))
            scan.angle_increment, scan.range_max = float(ANGLES[1] - ANGLES[0]), float(self._rays.distances[-1])
            scan.ranges = array("f", self._rays.scan(seen.bgr, seen.carpet, locator.clear_from).tolist())
            self._scans.publish(scan)

    def _update_status(self, locator: Locator, seen: Observation, fix: PoseEstimate) -> None:
        self._hint = None if fix.alternatives else fix.pose
        self.status["line points"], self.status["fit"] = len(seen.points), round(fix.fit, 2)
        self.status["ambiguous"] = bool(fix.alternatives)
        if fix.alternatives:
            self.problems.warn("the field's symmetry leaves the pose open; set 'near', or use RViz's 2D Pose Estimate")
        if time.monotonic() - self._drift_checked_at > _DRIFT_PERIOD:
            self._drift_checked_at = time.monotonic()
            self._drift.check(locator, seen, fix)
            self.status["calibration drift (m)"] = round(self._drift.drift, 2)
            if self._drift.needs_calibration:
                self.problems.warn(
                    f"the calibration has drifted and misplaces the floor by {100 * self._drift.drift:.0f} cm, "
                    "as after a knock to the mirror; unless the robot stands on something, calibrate again"
                )


def _pose(pose: Floats) -> Any:
    x, y, yaw = pose.tolist()
    return planar_pose(x, y, 0.0, yaw)
