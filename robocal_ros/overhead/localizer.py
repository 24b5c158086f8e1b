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
from robocal_ros.imaging.colours import CLASS_COUNT, Colour
from robocal_ros.imaging.frame import MAX_SIDE, check_size
from robocal_ros.imaging.segments import SEGMENT
from robocal_ros.kernels import inline_kernel, kernel, leaf_kernel
from robocal_ros.overhead.detection.matching import match_pattern
from robocal_ros.overhead.detections import BALL, BLUE, DETECTION, YELLOW
from robocal_ros.overhead.pattern import BALL_RADIUS, Pattern, pattern_from, read_pattern_file
from robocal_ros.overhead.settings import LocalizerSettings

_MAX_SEGMENTS = 10_000  # In a frame. It bounds the time that another publisher's table can take.
_REQUIRED_COLUMNS = {"u", "v", "area", "color"}
_SCALE_MARGINS = 0.65, 1.9  # Factors on the scale that the team marker's area suggests. Blur shrinks a dark marker.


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
        # Only balls are dropped outside the field. Robots are seldom false, and a wrong field file must not hide them.
        self._ball_limits = self.field.surface if self.field else (np.inf, np.inf)
        self._exponents = weight_exponents(settings.weights)

    def use_camera(self, camera: Camera, frame_id: str, source: str) -> None:
        """`source` names the calibration in messages."""
        if camera.position[2] <= self._heights.max():
            raise SettingError(f"the camera in {source} is no higher than the robots; check its 'pose'")
        self.camera = camera
        self.frame_id = frame_id
        self._source = source

    def locate(self, segments: Table, width: int, height: int) -> Table:
        """DETECTION rows for the segments of one image of that size: robots by team and id, then balls, best first."""
        camera = self.camera
        if camera:
            check_size((width, height), (camera.width, camera.height), self._source)
        segments = in_layout(segments, SEGMENT, "segments", _REQUIRED_COLUMNS, _MAX_SEGMENTS)
        detections, markers, weights = _detect_in_image(segments, self.pattern, self._exponents)
        if not camera:
            return detections
        return _place(detections, markers, weights, self.pattern.centres, camera, self._heights, self._ball_limits)


@kernel
def _detect_in_image(segments: Table, pattern: Pattern, exponents: tuple[int, int]) -> tuple[Table, Complexes, Floats]:
    """The detections in pixels, and the (robots, markers) pixels and weights from which the robots were fitted."""
    size = len(pattern.centres)
    points, masks, scales = _as_points(segments, pattern)
    matches = match_pattern(points, masks, scales, pattern, size).members
    ids = np.empty(len(matches), np.int64)
    used = np.zeros(len(segments), np.bool_)
    robots = _read_ids(segments, matches, pattern, used, ids)
    # One key sorts the robots by team, id and confidence, and after them the balls by confidence.
    keys, sources = np.empty(len(segments)), np.empty(len(segments), np.int64)
    count = 0
    for match in range(len(matches)):
        if ids[match] >= 0:
            team_marker = segments[matches[match, 0]]
            keys[count] = 256 * _team(team_marker) + ids[match] - _confidence(team_marker) / 4
            sources[count] = match
            count += 1
    for i in range(len(segments)):
        if masks[i] == 1 << Colour.ORANGE.value:
            keys[count], sources[count] = 1024 - _confidence(segments[i]), i
            count += 1
    detections = np.zeros(count, DETECTION)
    markers, weights = np.empty((robots, size), np.complex128), np.empty((robots, size))
    for n, place in enumerate(np.argsort(keys[:count])):
        source = sources[place]
        if n >= robots:
            _set_detection(detections[n], points[source], np.nan, segments[source]["confidence"])
            continue
        for m in range(size):
            member = matches[source, m]
            markers[n, m] = points[member]
            weights[n, m] = segments[member]["area"] ** float(exponents[0]) * pattern.areas[m] ** float(exponents[1])
        origin, axis, _ = fit_helmert(pattern.centres, markers[n], weights[n])
        team_marker = segments[matches[source, 0]]
        _set_detection(detections[n], origin, cmath.phase(axis), team_marker["confidence"])
        detections[n]["kind"], detections[n]["id"] = _team(team_marker), ids[source]
    return detections, markers, weights


@leaf_kernel
def _read_ids(segments: Table, matches: Ints, pattern: Pattern, used: Bools, ids: Ints) -> int:
    """Fill `ids` with each match's id, or -1, and count the robots. `used` keeps a segment to one robot."""
    robots = 0
    for match in range(len(matches)):
        ids[match] = _read_id(segments, matches[match], pattern)
        for member in matches[match]:
            if used[member]:  # A better match has taken this segment.
                ids[match] = -1
        if ids[match] >= 0:
            robots += 1
            for member in matches[match]:
                used[member] = True
    return robots


@inline_kernel
def _team(team_marker: np.void) -> int:
    return BLUE if team_marker["color"] == Colour.BLUE.value else YELLOW


@leaf_kernel
def _read_id(segments: Table, members: Ints, pattern: Pattern) -> int:
    """The id whose colours are those of the segments `members`, in the pattern's order; -1 if there is none."""
    for row in range(len(pattern.ids)):
        agreeing = 0
        for m in range(1, len(members)):  # Marker 0 is the team marker.
            agreeing += segments[members[m]]["color"] == pattern.codes[row, m - 1]
        if agreeing == len(members) - 1:
            return pattern.ids[row]
    return -1


@kernel
def _as_points(segments: Table, pattern: Pattern) -> tuple[Complexes, Ints, Floats]:
    """The segments as `match_pattern` takes them. One with impossible values gets no colour, and so matches nothing."""
    count = len(segments)
    points, masks, scales = np.zeros(count, np.complex128), np.zeros(count, np.int64), np.empty((count, 2))
    for i in range(count):
        u, v, area, colour = segments[i]["u"], segments[i]["v"], segments[i]["area"], segments[i]["color"]
        if abs(u) < MAX_SIDE and abs(v) < MAX_SIDE and area > 0 and colour < CLASS_COUNT:
            points[i], masks[i] = complex(u, v), 1 << colour
        scale = np.sqrt(area / pattern.areas[0])
        scales[i, 0], scales[i, 1] = _SCALE_MARGINS[0] * scale, _SCALE_MARGINS[1] * scale
    return points, masks, scales


@inline_kernel
def _confidence(segment: np.void) -> float:
    """For sorting. Another publisher may send any number, or NaN."""
    return segment["confidence"] if abs(segment["confidence"]) <= 1 else 0.0


@inline_kernel
def _set_detection(detection: np.void, pixel: complex, heading: float, confidence: float) -> None:
    detection["x"] = detection["y"] = detection["z"] = detection["yaw"] = np.nan
    detection["u"], detection["v"], detection["image_heading"] = pixel.real, pixel.imag, heading
    detection["confidence"] = confidence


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
    """Fill in the poses on the field. The markers are projected onto the plane at their height, and fitted there.

    A detection whose ray misses that plane is dropped, and so is a ball beyond the `limits` of |x| and |y|.
    """
    model = centres.conjugate()
    kept = 0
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
