"""Robots whose markers are partly hidden, followed from the frames before.

One frame cannot tell such a robot's id, but the last frame that showed all of it can. As long as three markers are
where the robot was heading, in the colours that they had, the others are filled in.
"""

import cmath
import math

import numpy as np

from robocal_ros.arrays import Complexes, Floats, Table
from robocal_ros.geometry.helmert import fit_affine, fit_helmert, squared_norm
from robocal_ros.imaging.colours import chroma
from robocal_ros.imaging.sampling import Raster
from robocal_ros.imaging.segments import SEGMENT, centre_of, set_segment
from robocal_ros.imaging.spots import measure_spot, new_patch
from robocal_ros.kernels import inline_kernel, kernel, leaf_kernel
from robocal_ros.overhead.detection.palette import CLEAR, choose_class
from robocal_ros.overhead.detection.plates import MIN_DISTANCE, WINDOW, read_gaps
from robocal_ros.overhead.pattern import Pattern

KNOWN = np.dtype(
    [
        *((name, "c16") for name in ("origin", "axis", "slant", "step")),
        *((name, "f8") for name in ("turn", "confidence")),
        ("colours", "i8"),
        ("lost", "i8"),
    ]
)
"""A marker at c lies at origin + w + slant * conj(w), where w = axis * c. `step` and `turn` are for one frame,
`colours` has four bits for each marker, and `lost` counts the frames since it was found."""

_NEEDED, _PATIENCE = 3, 4
"""Markers that must be in view, and frames for which a robot that does not show them is looked for."""
_REACH = 3.0
"""Pattern radii that a robot may move between two frames."""
_PACES = np.array([1.0, 2.0, 0.5, 0.0, 3.0])
"""Steps that it may have made, as frames are dropped and robots collide."""
_AREA_RANGE, _MAX_LEAK = (0.45, 1.9), 0.4
"""Of a marker that is wholly in view: its area over the nominal one, and its leak."""
_MAX_GAP = 0.02
"""Pattern radii, RMS, among the markers in view. A marker that is a third hidden leaves more."""
_MAX_RESCALING = 0.06
"""The share by which a robot's size may change between two sightings."""
_DOUBT = 0.5
"""The factor on a carried robot's confidence."""


@kernel
def carry(
    raster: Raster, segments: Table, robots: int, before: Table, pattern: Pattern, level: Floats, papers: Complexes
) -> tuple[Table, Table]:
    """`segments`, which begin with the markers of `robots`, and those of the carried robots; and the KNOWN rows."""
    size, known = len(pattern.centres), np.zeros(robots + len(before), KNOWN)
    markers, areas, followed = np.empty(size, np.complex128), np.empty(size), np.zeros(len(before), np.bool_)
    new = np.ones(robots, np.bool_)
    for robot in range(robots):
        _remember(known[robot], segments[robot * size : (robot + 1) * size], pattern, markers)
        for i in range(len(before)):
            alike = before[i]["colours"] == known[robot]["colours"] and not followed[i]
            if alike and _are_within(before[i], known[robot], _REACH * pattern.radius):
                followed[i], new[robot] = True, False
                _note_motion(known[robot], before[i]["origin"], before[i]["axis"], before[i]["lost"] + 1.0)
                break
    # One that has turned up beyond reach, as after dropped frames, is not hidden. Looking for it would drop more.
    for robot in range(robots):
        for i in range(len(before)):
            if new[robot] and not followed[i] and before[i]["colours"] == known[robot]["colours"]:
                followed[i], new[robot] = True, False
    result, count, filled = np.zeros(len(segments) + size * len(before), SEGMENT), robots, robots * size
    for i in range(len(before)):
        if followed[i] or before[i]["lost"] >= _PATIENCE:
            continue
        known[count] = before[i]
        old = known[count]
        if not _find(raster, old, pattern, level, papers, markers, areas):
            old["lost"] += 1
        elif _is_taken(known, count, pattern) or _leaves_image(old, raster, pattern):
            continue
        else:
            for m in range(size):
                set_segment(result, filled, markers[m], areas[m], _colour(old, m), _DOUBT * old["confidence"])
                filled += 1
        count += 1
    for i in range(len(segments)):
        result[i if i < robots * size else filled + i - robots * size] = segments[i]
    return result[: filled + len(segments) - robots * size], known[:count]


@leaf_kernel
def _remember(robot: np.void, segments: Table, pattern: Pattern, markers: Complexes) -> None:
    for m in range(len(markers)):
        markers[m] = centre_of(segments[m])
        robot["colours"] |= segments[m]["color"] << 4 * m
    robot["origin"], robot["axis"], skew, _ = fit_affine(pattern.centres, markers)
    robot["slant"], robot["confidence"] = (
        skew * robot["axis"] * (1 / squared_norm(robot["axis"])),
        segments[0]["confidence"],
    )


@inline_kernel
def _colour(robot: np.void, marker: int) -> int:
    return robot["colours"] >> 4 * marker & 15


@inline_kernel
def _are_within(one: np.void, other: np.void, metres: float) -> bool:
    return squared_norm(one["origin"] - other["origin"]) < squared_norm(one["axis"]) * metres**2


@inline_kernel
def _note_motion(robot: np.void, origin: complex, axis: complex, frames: float) -> None:
    robot["step"] = (robot["origin"] - origin) * (1 / frames)
    robot["turn"], robot["lost"] = cmath.phase(robot["axis"] * axis.conjugate()) / frames, 0


@leaf_kernel
def _is_taken(known: Table, count: int, pattern: Pattern) -> bool:
    for i in range(count):
        if not known[i]["lost"] and _are_within(known[i], known[count], MIN_DISTANCE * pattern.radius):
            return True
    return False


@inline_kernel
def _leaves_image(robot: np.void, raster: Raster, pattern: Pattern) -> bool:
    """Beyond the edge, the last pixels repeat and look like a marker that is not where it seems."""
    u, v = robot["origin"].real, robot["origin"].imag
    return min(u, v, raster.width - u, raster.height - v) < abs(robot["axis"]) * pattern.radius


@inline_kernel
def _slanted(flat: complex, slant: complex) -> complex:
    return flat + slant * flat.conjugate()


@kernel
def _find(
    raster: Raster,
    robot: np.void,
    pattern: Pattern,
    level: Floats,
    papers: Complexes,
    markers: Complexes,
    areas: Floats,
) -> bool:
    """If the robot is found, move it there and fill in its markers."""
    flat, trust, patch = np.zeros_like(markers), np.empty(len(markers)), new_patch()
    probes, slant, was, faced = np.empty((len(pattern.gaps), 4)), robot["slant"], robot["origin"], robot["axis"]
    for pace in _PACES:
        frames = robot["lost"] + pace
        origin, axis = was + frames * robot["step"], faced * cmath.rect(1.0, frames * robot["turn"])
        for _ in range(2):  # the second look is from where the first one found the markers
            ground, scale = read_gaps(raster, origin, axis, pattern, probes)[0], math.sqrt(squared_norm(axis))
            for m in range(len(markers)):
                guess, radius = origin + _slanted(axis * pattern.centres[m], slant), scale * pattern.radii[m]
                spot = measure_spot(raster, guess, radius, WINDOW * radius, ground, (0.0, 0.0, 0.0), patch)
                seen = chroma(*_levelled(spot.tint, level))
                colour, clarity = choose_class(seen, pattern.allowed[m], papers)
                whole = _AREA_RANGE[0] < spot.area / (scale**2 * pattern.areas[m]) < _AREA_RANGE[1]
                # The team marker may be too dark or too bleached to have a hue.
                known = colour == _colour(robot, m) if clarity > CLEAR else m == 0
                trust[m] = whole and known and spot.leak < _MAX_LEAK
                flat[m] = _slanted(spot.at - origin, -slant) * (1 / (1 - squared_norm(slant)))
            shift, axis, fits = _fit(pattern, flat, trust, faced)
            origin += _slanted(shift, slant)
            if not fits:
                break
        if fits:
            for m in range(len(markers)):
                markers[m] = origin + _slanted(axis * pattern.centres[m], slant)
                areas[m] = squared_norm(axis) * pattern.areas[m]
            robot["origin"], robot["axis"] = origin, axis
            _note_motion(robot, was, faced, max(frames, 1.0))
            return True
    return False


@inline_kernel
def _levelled(tint: tuple[float, float, float], level: Floats) -> tuple[float, float, float]:
    return max(tint[0], 0.0) * level[0], max(tint[1], 0.0) * level[1], max(tint[2], 0.0) * level[2]


@leaf_kernel
def _fit(pattern: Pattern, seen: Complexes, trust: Floats, faced: complex) -> tuple[complex, complex, bool]:
    """Origin and axis from the trusted markers, less those that the rest fit better without; and whether they fit."""
    while trust.sum() >= _NEEDED:
        origin, axis, gap = fit_helmert(pattern.centres, seen, trust)
        scale = math.sqrt(squared_norm(faced))
        if gap < _MAX_GAP * scale * pattern.radius:
            return origin, axis, abs(math.sqrt(squared_norm(axis)) / scale - 1) < _MAX_RESCALING
        worst, least = 0, np.inf
        for m in range(len(trust)):
            if trust[m]:
                trust[m] = 0
                rest = fit_helmert(pattern.centres, seen, trust)[2]
                worst, least, trust[m] = m if rest < least else worst, min(rest, least), 1
        trust[worst] = 0
    return 0j, faced, False
