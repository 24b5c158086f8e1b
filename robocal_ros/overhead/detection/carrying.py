"""Robots whose markers are partly hidden, followed from the frames before.

One frame cannot tell such a robot's id, but the last frame that showed all of it can. As long as three markers are
where the robot's motion predicts, in the colours that they had, the others are filled in. This is the setting `carry`.
"""

import cmath
import math

import numpy as np

from robocal_ros.arrays import Bools, Complexes, Floats, Table
from robocal_ros.geometry.helmert import fit_affine, fit_helmert, squared_norm
from robocal_ros.imaging.colours import chroma
from robocal_ros.imaging.sampling import Raster, distance_to_edge
from robocal_ros.imaging.segments import SEGMENT, centre_of, set_segment
from robocal_ros.imaging.spots import NO_COLOUR, measure_spot, new_patch
from robocal_ros.kernels import inline_kernel, kernel, leaf_kernel
from robocal_ros.overhead.detection.marker_colours import MIN_CLARITY, choose_class
from robocal_ros.overhead.detection.robots import MARKER_WINDOW, MIN_ROBOT_DISTANCE, read_plate
from robocal_ros.overhead.pattern import Pattern

FOLLOWED_ROBOT = np.dtype(
    [
        ("origin", "c16"),  # Pixels.
        ("axis", "c16"),  # The robot's x axis in the image, in pixels per metre.
        ("slant", "c16"),  # The pattern's point c lies at origin + w + slant * conj(w), where w = axis * c.
        ("velocity", "c16"),  # Pixels per frame.
        ("turn_rate", "f8"),  # Radians per frame.
        ("confidence", "f8"),
        ("colours", "i8"),  # Four bits for each marker's Colour.
        ("lost_frames", "i8"),  # Since it was last found.
    ]
)

# Predicting where a robot is
_MAX_LOST_FRAMES = 4  # After these, the prediction is too poor to look for the robot.
_MAX_STEP = 3.0  # Pattern radii that a robot may move between two frames.
_FRAME_STEPS = np.array([1.0, 2.0, 0.5, 0.0, 3.0])  # Frames of motion to try, as frames are dropped and robots collide.

# Accepting it there
_MIN_MARKERS = 3  # In view. Two would fit any pose.
_AREA_RANGE = 0.45, 1.9  # Over the nominal area. A marker outside this is partly hidden, or merged with something.
_MAX_RIM_SHARE = 0.4  # See Spot. A marker with more is merged with what hides it.
_MAX_RESIDUAL = 0.02  # Pattern radii, RMS, among the markers in view. A marker that is a third hidden leaves more.
_MAX_SCALE_CHANGE = 0.06  # The share by which a robot's size may change between two sightings.
_CONFIDENCE_FACTOR = 0.5  # Tells the segments' users that the id was remembered, and not read.


@kernel
def add_hidden_robots(
    raster: Raster, segments: Table, robots: int, before: Table, pattern: Pattern, level: Floats, classes: Complexes
) -> tuple[Table, Table]:
    """Look for the FOLLOWED_ROBOT rows `before` that are not among the `robots` with which `segments` begin.

    Return the segments with the markers of those that were found, and the FOLLOWED_ROBOT rows for the next frame.
    `level` is the white balance, and `classes` has the chroma of each colour class.
    """
    size = len(pattern.centres)
    markers = np.empty(size, np.complex128)
    now = np.zeros(robots + len(before), FOLLOWED_ROBOT)
    for robot in range(robots):
        _remember(now[robot], segments[robot * size : (robot + 1) * size], pattern, markers)
    in_view = _match_to_earlier(now[:robots], before, pattern)
    result = np.zeros(len(segments) + size * len(before), SEGMENT)
    count, filled = robots, robots * size
    for i in range(len(before)):
        if in_view[i] or before[i]["lost_frames"] >= _MAX_LOST_FRAMES:
            continue
        now[count] = before[i]
        hidden = now[count]
        if not _find(raster, hidden, pattern, level, classes):
            hidden["lost_frames"] += 1
        elif _overlaps_another(now, count, pattern) or _leaves_image(hidden, raster, pattern):
            continue
        else:
            for m in range(size):
                at = hidden["origin"] + _slanted(hidden["axis"] * pattern.centres[m], hidden["slant"])
                area = squared_norm(hidden["axis"]) * pattern.areas[m]
                set_segment(result, filled, at, area, _colour(hidden, m), _CONFIDENCE_FACTOR * hidden["confidence"])
                filled += 1
        count += 1
    added = filled - robots * size
    for i in range(len(segments)):  # The balls stay last.
        result[i if i < robots * size else i + added] = segments[i]
    return result[: len(segments) + added], now[:count]


@leaf_kernel
def _remember(robot: np.void, segments: Table, pattern: Pattern, markers: Complexes) -> None:
    for m in range(len(markers)):
        markers[m] = centre_of(segments[m])
        robot["colours"] |= segments[m]["color"] << 4 * m
    robot["origin"], robot["axis"], skew, _ = fit_affine(pattern.centres, markers)
    robot["slant"] = skew * robot["axis"] * (1 / squared_norm(robot["axis"]))
    robot["confidence"] = segments[0]["confidence"]


@kernel
def _match_to_earlier(now: Table, before: Table, pattern: Pattern) -> Bools:
    """Which robots of `before` are among those of `now`. Those that are near where they were get their motion noted."""
    in_view, matched = np.zeros(len(before), np.bool_), np.zeros(len(now), np.bool_)
    # A robot that has appeared far away, as after dropped frames, is not hidden either. Looking for it would take time.
    for must_be_near in (True, False):
        for robot in range(len(now)):
            for i in range(len(before)):
                if matched[robot] or in_view[i] or before[i]["colours"] != now[robot]["colours"]:
                    continue
                is_near = _are_within(before[i], now[robot], _MAX_STEP * pattern.radius)
                if is_near:
                    _note_motion(now[robot], before[i]["origin"], before[i]["axis"], before[i]["lost_frames"] + 1.0)
                in_view[i] = matched[robot] = is_near or not must_be_near
    return in_view


@inline_kernel
def _colour(robot: np.void, marker: int) -> int:
    return robot["colours"] >> 4 * marker & 15


@inline_kernel
def _are_within(one: np.void, other: np.void, metres: float) -> bool:
    return squared_norm(one["origin"] - other["origin"]) < squared_norm(one["axis"]) * metres**2


@inline_kernel
def _note_motion(robot: np.void, last_origin: complex, last_axis: complex, frames: float) -> None:
    robot["velocity"] = (robot["origin"] - last_origin) * (1 / frames)
    robot["turn_rate"] = cmath.phase(robot["axis"] * last_axis.conjugate()) / frames
    robot["lost_frames"] = 0


@leaf_kernel
def _overlaps_another(robots: Table, row: int, pattern: Pattern) -> bool:
    for i in range(row):
        if not robots[i]["lost_frames"] and _are_within(robots[i], robots[row], MIN_ROBOT_DISTANCE * pattern.radius):
            return True
    return False


@inline_kernel
def _leaves_image(robot: np.void, raster: Raster, pattern: Pattern) -> bool:
    """Beyond the edge, the last pixels are repeated, and can look like a marker in a wrong place."""
    return distance_to_edge(raster, robot["origin"]) < abs(robot["axis"]) * pattern.radius


@inline_kernel
def _slanted(flat: complex, slant: complex) -> complex:
    return flat + slant * flat.conjugate()


@kernel
def _find(raster: Raster, robot: np.void, pattern: Pattern, level: Floats, classes: Complexes) -> bool:
    """Whether the robot is near its predicted pose. If it is, its row is moved there."""
    patch = new_patch()
    samples = np.empty((len(pattern.gaps), 4))
    unslanted = np.zeros(len(pattern.centres), np.complex128)
    visible = np.empty(len(pattern.centres))
    last_origin, last_axis, slant = robot["origin"], robot["axis"], robot["slant"]
    for step in _FRAME_STEPS:
        frames = robot["lost_frames"] + step
        origin = last_origin + frames * robot["velocity"]
        axis = last_axis * cmath.rect(1.0, frames * robot["turn_rate"])
        for _ in range(2):  # The second pass starts from where the first one found the markers.
            plate, _stands_out = read_plate(raster, origin, axis, pattern, samples)
            scale = math.sqrt(squared_norm(axis))
            for m in range(len(visible)):
                guess = origin + _slanted(axis * pattern.centres[m], slant)
                radius = scale * pattern.radii[m]
                spot = measure_spot(raster, guess, radius, MARKER_WINDOW * radius, plate, NO_COLOUR, patch)
                red, green, blue = spot.net_colour
                seen = chroma(max(red, 0.0) * level[0], max(green, 0.0) * level[1], max(blue, 0.0) * level[2])
                colour, clarity = choose_class(seen, pattern.colour_masks[m], classes)
                whole = _AREA_RANGE[0] < spot.area / (scale**2 * pattern.areas[m]) < _AREA_RANGE[1]
                # The team marker may be too dark or too overexposed to have a hue.
                same_colour = colour == _colour(robot, m) if clarity > MIN_CLARITY else m == 0
                visible[m] = whole and same_colour and spot.rim_share < _MAX_RIM_SHARE
                unslanted[m] = _slanted(spot.centre - origin, -slant) * (1 / (1 - squared_norm(slant)))
            shift, axis, fits = _fit(pattern, unslanted, visible, last_axis)
            origin += _slanted(shift, slant)
            if not fits:
                break
        if fits:
            robot["origin"], robot["axis"] = origin, axis
            _note_motion(robot, last_origin, last_axis, max(frames, 1.0))
            return True
    return False


@leaf_kernel
def _fit(pattern: Pattern, seen: Complexes, weights: Floats, last_axis: complex) -> tuple[complex, complex, bool]:
    """Origin and axis from the markers of weight 1, and whether they fit. The worst are left out until they do."""
    scale = math.sqrt(squared_norm(last_axis))
    while weights.sum() >= _MIN_MARKERS:
        origin, axis, residual = fit_helmert(pattern.centres, seen, weights)
        if residual < _MAX_RESIDUAL * scale * pattern.radius:
            return origin, axis, abs(math.sqrt(squared_norm(axis)) / scale - 1) < _MAX_SCALE_CHANGE
        worst, least = 0, np.inf
        for m in range(len(weights)):
            if weights[m]:
                weights[m] = 0
                without = fit_helmert(pattern.centres, seen, weights)[2]
                weights[m] = 1
                if without < least:
                    worst, least = m, without
        weights[worst] = 0
    return 0j, last_axis, False
