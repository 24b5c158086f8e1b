"""Finding a target in an image: lattices at each scale, their place on the target, then each point measured."""

from collections.abc import Iterator

import numpy as np

from robocal_ros.arrays import Bytes, Complexes, Ints
from robocal_ros.camera.targets.circles import refine_circles, true_centres
from robocal_ros.camera.targets.corners import CLEAR, complete_corners, confirm_corners, refine_corners
from robocal_ros.camera.targets.grids import MIN_SEEN, goes_on, grids_at, is_a_copy
from robocal_ros.camera.targets.guess import likely_targets
from robocal_ros.camera.targets.lattice import SQUARE, Lattice
from robocal_ros.camera.targets.marker_corners import corners_by_markers
from robocal_ros.camera.targets.markers import clear_reach, place_on_board, read_markers
from robocal_ros.camera.targets.numbering import by_large_circles, labellings
from robocal_ros.camera.targets.pyramid import Pyramid, scale_for
from robocal_ros.camera.targets.saddles import corner_lattices
from robocal_ros.camera.targets.target import Sighting, Target

_MIN_CORNERS = 6
"""Of a ChArUco board: two more than any pose fits exactly."""
_BY_CHANCE = 16
"""Fewer points than this line up in many a texture, so a grid that small must be whole."""
_MARKERS_LEVEL = 1400
"""Pixels along the longer side of the one level that OpenCV searches for markers; a larger takes too long."""
_SAME_SIZE = 0.8
"""A sighting less wide than this share of another is of a second board, such as the camera's picture on a screen."""


def find_target(grey: Bytes, target: Target) -> Sighting | None:
    """The target's points in a (height, width) image, or None if it is not there. Any thread may call it.

    A ChArUco board may be partly out of view. Any other target must show its full size, but may lack a few points.
    """
    return _find(Pyramid(grey), target)


def guess_target(grey: Bytes, target: Target) -> Target | None:
    """The target that the image does show, as much like the given one as can be. Its lengths are the given one's."""
    pyramid = Pyramid(grey)
    if _find(pyramid, target):
        return target
    return next((guess for guess in likely_targets(pyramid, target) if _find(pyramid, guess)), None)


def _find(pyramid: Pyramid, target: Target) -> Sighting | None:
    """Finer levels are searched until the target is whole."""
    search = _charuco_boards if target.kind == "charuco" else _whole_grids
    best, best_scale = None, np.inf
    for scale in pyramid.scales:
        if scale > best_scale:
            continue
        for sighting in search(pyramid, scale, target):
            if best is None or _is_better(sighting, best):
                best, best_scale = sighting, scale
            if len(best.ids) == len(target.cells):
                return best
    return best


def _is_better(sighting: Sighting, best: Sighting) -> bool:
    return len(sighting.ids) > len(best.ids) and bool(sighting.pixels.std() > _SAME_SIZE * best.pixels.std())


def _whole_grids(pyramid: Pyramid, scale: float, target: Target) -> Iterator[Sighting]:
    fewest = max(MIN_SEEN * len(target.cells), min(len(target.cells), _BY_CHANCE))
    for lattice, ellipses, polarity in grids_at(pyramid, scale, target.kind, fewest):
        ways = labellings(lattice, target)
        if not ways or any(test(pyramid, scale, lattice, target.kind) for test in (goes_on, is_a_copy)):
            continue
        if ellipses is None:
            yield from _corners(pyramid, Lattice(target.cells[ways[0]], lattice.pixels), target, fewest, CLEAR)
            continue
        ellipses = refine_circles(pyramid, ellipses, polarity)
        clean = np.isfinite(ellipses).all(axis=1)
        if clean.sum() >= fewest:
            pixels, radii = true_centres(lattice.cells[clean], ellipses[clean])
            yield _by_id(by_large_circles([ids[clean] for ids in ways], radii, ellipses[clean]), pixels)


def _charuco_boards(pyramid: Pyramid, scale: float, target: Target) -> Iterator[Sighting]:
    size, fewest = target.marker / target.pitch, min(_MIN_CORNERS, len(target.cells))
    clear = clear_reach(target)
    for lattice in corner_lattices(pyramid, scale):
        markers = read_markers(pyramid, lattice, target.dictionary, size, len(target.marker_cells))
        if place := place_on_board(markers, lattice.cells, target):
            ids = target.ids_at(place[0])
            once = (ids >= 0) & (np.bincount(ids + 1)[ids + 1] == 1)
            placed = confirm_corners(pyramid, Lattice(place[0], lattice.pixels).only(once), clear)
            yield from _corners(pyramid, placed, target, fewest, clear)
    if scale == scale_for(max(pyramid.level(1.0).shape), _MARKERS_LEVEL):
        rough = corners_by_markers(pyramid, scale, target)
        if rough and len(rough.cells) >= SQUARE:
            yield from _corners(pyramid, refine_corners(pyramid, rough, clear), target, fewest, clear)


def _corners(pyramid: Pyramid, lattice: Lattice, target: Target, fewest: float, clear: float) -> Iterator[Sighting]:
    """From a lattice in the target's cells."""
    if len(lattice.cells) < SQUARE or len((lattice := refine_corners(pyramid, lattice, clear)).cells) < SQUARE:
        return
    cells, pixels = complete_corners(pyramid, lattice, target.cells, clear)
    if len(cells) >= fewest:
        yield _by_id(target.ids_at(cells), pixels)


def _by_id(ids: Ints, pixels: Complexes) -> Sighting:
    order = np.argsort(ids)
    return Sighting(ids[order], pixels[order])
