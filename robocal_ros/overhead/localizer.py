"""Segments to detections: assign markers to robots, read their ids, and fit their poses (Ußfeller, sections 3.4, 4)."""

import cmath
from pathlib import Path

import numpy as np

from robocal_ros.arrays import Bools, Complexes, Floats, Ints, Table
from robocal_ros.errors import SettingError
from robocal_ros.files.camera_file import read_camera
from robocal_ros.files.documents import read_field
from robocal_ros.files.layouts import in_layout
from robocal_ros.geometry.camera import Camera, onto_plane
from robocal_ros.geometry.helmert import fit_helmert, weight_exponents
from robocal_ros.imaging.colours import Colour
from robocal_ros.imaging.frame import MAX_SIDE, check_size
from robocal_ros.imaging.segments import SEGMENT
from robocal_ros.kernels import kernel, leaf_kernel
from robocal_ros.overhead.detection.matching import match_pattern
from robocal_ros.overhead.detections import BALL, BLUE, DETECTION, YELLOW
from robocal_ros.overhead.pattern import BALL_RADIUS, Pattern, pattern_from, read_pattern_file
from robocal_ros.overhead.settings import LocalizerSettings

MAX_SEGMENTS = 10_000

_ORANGE, _BLUE_MARKER, _CLASSES = int(Colour.ORANGE), int(Colour.BLUE), len(Colour)
_REQUIRED = {"u", "v", "area", "color"}
_SCALE_MARGINS = 0.65, 1.9
"""On the scale that the team marker's area suggests."""


class Localizer:
    def __init__(self, settings: LocalizerSettings | None = None) -> None:
        settings = settings or LocalizerSettings()
        self.pattern = pattern_from(read_pattern_file(settings.pattern))
        self.field = read_field(settings.field) if settings.field else None
        self.camera: Camera | None = None
        self.frame_id: str | None = None
        self._heights = np.zeros(3)
        self._heights[[BALL, BLUE, YELLOW]] = BALL_RADIUS, settings.blue_height, settings.yellow_height
        if settings.camera_file:
            self.use_camera(*read_camera(Path(settings.camera_file)), settings.camera_file)
        # Robots are sure enough to need no such limits, and a wrong field file must not hide them.
        self._ball_limits = self.field.surface if self.field else (np.inf, np.inf)
        self._exponents = weight_exponents(settings.weights)

    def use_camera(self, camera: Camera, frame_id: str, source: str) -> None:
        """`source` names the calibration in messages."""
        if camera.position[2] <= self._heights.max():
            raise SettingError(f"the camera in {source} is no higher than the robots; check its 'pose'")
        self.camera, self.frame_id, self._source = camera, frame_id, source

    def locate(self, segments: Table, width: int, height: int) -> Table:
        """DETECTION rows for the segments of one image of that size: robots by team and id, then balls, best first."""
        camera = self.camera
        if camera:
            check_size((width, height), (camera.width, camera.height), self._source)
        segments = in_layout(segments, SEGMENT, "segments", _REQUIRED, MAX_SEGMENTS)
        detections, markers, weights = _identify(segments, self.pattern, self._exponents)
        if not camera:
            return detections
        return _place(detections, markers, weights, self.pattern.centres, camera, self._heights, self._ball_limits)


@kernel
def _identify(segments: Table, pattern: Pattern, exponents: tuple[int, int]) -> tuple[Table, Complexes, Floats]:
    """The detections in pixels, and the (robots, markers) pixels and weights from which the robots were fitted."""
    count, size = len(segments), len(pattern.centres)
    points, colours, scales = np.empty(count, np.complex128), np.empty(count, np.int64), np.empty((count, 2))
    for i in range(count):
        u, v, colour = segments[i]["u"], segments[i]["v"], segments[i]["color"]
        usable = abs(u) < MAX_SIDE and abs(v) < MAX_SIDE and segments[i]["area"] > 0 and colour < _CLASSES
        points[i], colours[i] = (complex(u, v), 1 << colour) if usable else (0j, 0)
        scale = np.sqrt(segments[i]["area"] / pattern.areas[0])
        scales[i, 0], scales[i, 1] = _SCALE_MARGINS[0] * scale, _SCALE_MARGINS[1] * scale
    members = match_pattern(points, colours, scales, pattern, size).members
    # Sorting by one key puts robots by team, id and confidence, and after them the balls by confidence.
    chosen, keys, used = np.empty(count, np.int64), np.empty(count), np.zeros(count, np.bool_)
    found = 0
    for row in range(len(members)):
        robot_id = _read_id(segments, members[row], used, pattern)
        if robot_id >= 0:
            for member in members[row]:
                used[member] = True
            kind = BLUE if segments[members[row, 0]]["color"] == _BLUE_MARKER else YELLOW
            doubt = 0.5 - segments[members[row, 0]]["confidence"] / 2
            chosen[found], keys[found] = row, 256 * kind + robot_id + (doubt if 0 <= doubt <= 0.5 else 0.5)
            found += 1
    robots = found
    for i in range(count):
        if colours[i] == 1 << _ORANGE:
            confidence = segments[i]["confidence"]
            chosen[found], keys[found] = i, 1024 - (confidence if abs(confidence) <= 1 else 0)
            found += 1
    detections = np.zeros(found, DETECTION)
    markers, weights = np.empty((robots, size), np.complex128), np.empty((robots, size))
    for n, source in enumerate(np.argsort(keys[:found])):
        detection = detections[n]
        detection["x"] = detection["y"] = detection["z"] = detection["yaw"] = detection["image_heading"] = np.nan
        first = members[chosen[source], 0] if source < robots else chosen[source]
        at = points[first]
        if source < robots:
            for m, member in enumerate(members[chosen[source]]):
                markers[n, m], area = points[member], segments[member]["area"]
                weights[n, m] = area ** float(exponents[0]) * pattern.areas[m] ** float(exponents[1])
            at, axis, _ = fit_helmert(pattern.centres, markers[n], weights[n])
            detection["kind"], detection["id"] = divmod(int(keys[source]), 256)
            detection["image_heading"] = cmath.phase(axis)
        detection["u"], detection["v"], detection["confidence"] = at.real, at.imag, segments[first]["confidence"]
    return detections, markers, weights


@leaf_kernel
def _read_id(segments: Table, members: Ints, used: Bools, pattern: Pattern) -> int:
    """The id that these markers spell; -1 if they spell none, or if a better match has taken one of them."""
    for member in members:
        if used[member]:
            return -1
    for row in range(len(pattern.ids)):
        agreeing = 0
        for m in range(1, len(members)):
            agreeing += segments[members[m]]["color"] == pattern.codes[row, m - 1]
        if agreeing == len(members) - 1:
            return pattern.ids[row]
    return -1


@kernel
def _place(
    detections: Table,
    markers: Complexes,
    weights: Floats,
    centres: Complexes,
    camera: Camera,
    heights: Floats,
    limits: tuple[float, float],
) -> Table:
    """Fill in the poses on the field, where the fit is free of perspective.

    What misses its plane is dropped, and so are balls beyond the `limits` of |x| and |y|.
    """
    model, kept = centres.conjugate(), 0
    for n in range(len(detections)):
        detection = detections[n]
        height = heights[detection["kind"]]
        if n < len(markers):
            at, axis, _ = fit_helmert(model, onto_plane(camera, markers[n], height), weights[n])
        else:
            pixel = np.full(1, complex(detection["u"], detection["v"]), np.complex128)
            at, axis = onto_plane(camera, pixel, height)[0], 1 + 0j
        detection["x"], detection["y"], detection["z"], detection["yaw"] = at.real, at.imag, height, cmath.phase(axis)
        if not cmath.isnan(at) and (n < len(markers) or (abs(at.real) <= limits[0] and abs(at.imag) <= limits[1])):
            detections[kept] = detections[n]
            kept += 1
    return detections[:kept]
