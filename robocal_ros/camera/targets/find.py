"""Finding a calibration target in an image.

A lattice is a set of corners or circles in which each has whole-number coordinates, which are called its cell.
"""

from collections.abc import Iterator

import numpy as np

from robocal_ros.arrays import Bytes, Complexes, Ints
from robocal_ros.camera.targets import corners, grids, markers
from robocal_ros.camera.targets.circles import refine_circles, true_centres
from robocal_ros.camera.targets.grids import TargetGrid
from robocal_ros.camera.targets.lattice import MIN_LATTICE, Lattice
from robocal_ros.camera.targets.pyramid import Pyramid, scale_for
from robocal_ros.camera.targets.saddles import corner_lattices
from robocal_ros.camera.targets.target import Sighting, Target

MIN_CHARUCO_CORNERS = 6  # Two more than a homography fits exactly.
_MIN_PARTIAL_GRID = 16  # Points. Fewer line up by chance in many textures, so a smaller grid must be complete.
_MARKER_SEARCH_SIZE = 1400  # Pixels along the one level in which OpenCV seeks markers. A larger one takes too long.
_SAME_BOARD_WIDTH = 0.8  # Of the best sighting's. A narrower one is of another board, such as a picture on a screen.

_Candidate = tuple[TargetGrid, list[Ints]]  # Rough points, and each way to give them the target's ids.


def find_target(image: Bytes | Pyramid, target: Target) -> Sighting | None:
    """The target's points in a (height, width) grey image, or None if it is not there. Any thread may call it.

    A ChArUco board may be partly out of view. Any other target must show its full size, but may lack a few points.
    """
    pyramid = image if isinstance(image, Pyramid) else Pyramid(image)
    candidates = _charuco_candidates if target.kind == "charuco" else _grid_candidates
    measure = _measure_circles if target.has_circles else _measure_corners
    best, best_scale = None, np.inf
    # 1. Search the image at several scales. Once a part of the target is found, only finer scales can add to it.
    for scale in pyramid.scales:
        if scale > best_scale:
            continue
        # 2. Link corners or circles into lattices, and give them the target's ids.
        for grid, numberings in candidates(pyramid, scale, target):
            # 3. Measure each point to a fraction of a pixel.
            sighting = measure(pyramid, grid, numberings, target)
            # 4. Keep the sighting with the most points, and stop if it has all.
            if sighting and (best is None or _is_better(sighting, best)):
                best, best_scale = sighting, scale
                if len(best.ids) == len(target.cells):
                    return best
    return best


def _grid_candidates(pyramid: Pyramid, scale: float, target: Target) -> Iterator[_Candidate]:
    """Chessboards and grids of circles are recognised by their size."""
    for grid in grids.grids_at(pyramid, scale, target.kind, _min_points(target)):
        numberings = grids.possible_numberings(grid.lattice, target)
        objections = grids.continues_outside, grids.is_on_a_screen
        if numberings and not any(objection(pyramid, scale, grid.lattice, target.kind) for objection in objections):
            yield grid, numberings


def _charuco_candidates(pyramid: Pyramid, scale: float, target: Target) -> Iterator[_Candidate]:
    """ChArUco boards are recognised by their markers: first those between found corners, then those OpenCV finds."""
    clear = markers.clear_radius(target)
    for lattice in corner_lattices(pyramid, scale):
        read = markers.read_markers(pyramid, lattice, target.dictionary, target.marker_share, len(target.marker_cells))
        if placement := markers.place_on_board(read, lattice.cells, target):
            ids = target.ids_at(placement.cells)
            unique = (ids >= 0) & (np.bincount(ids + 1)[ids + 1] == 1)
            placed = corners.confirm_corners(pyramid, Lattice(placement.cells, lattice.pixels).only(unique), clear)
            yield TargetGrid(placed), [target.ids_at(placed.cells)]
    if scale == scale_for(max(pyramid.level(1.0).shape), _MARKER_SEARCH_SIZE):
        rough = markers.corners_by_markers(pyramid, scale, target)
        if rough and len(rough.cells) >= MIN_LATTICE:
            placed = corners.refine_corners(pyramid, rough, clear)  # They are so rough that they are measured twice.
            yield TargetGrid(placed), [target.ids_at(placed.cells)]


def _measure_corners(pyramid: Pyramid, grid: TargetGrid, numberings: list[Ints], target: Target) -> Sighting | None:
    clear = markers.clear_radius(target) if target.kind == "charuco" else corners.CHESSBOARD_CLEAR_RADIUS
    lattice = Lattice(target.cells[numberings[0]], grid.lattice.pixels)
    if len(lattice.cells) >= MIN_LATTICE:
        lattice = corners.refine_corners(pyramid, lattice, clear)
    if len(lattice.cells) < MIN_LATTICE:
        return None
    cells, pixels = corners.add_missing_corners(pyramid, lattice, target.cells, clear)
    return _sorted_by_id(target.ids_at(cells), pixels) if len(cells) >= _min_points(target) else None


def _measure_circles(pyramid: Pyramid, grid: TargetGrid, numberings: list[Ints], target: Target) -> Sighting | None:
    assert grid.ellipses is not None
    ellipses = refine_circles(pyramid, grid.ellipses, grid.polarity)
    clean = np.isfinite(ellipses).all(axis=1)
    if clean.sum() < _min_points(target):
        return None
    pixels, radii = true_centres(grid.lattice.cells[clean], ellipses[clean])
    return _sorted_by_id(grids.by_large_circles([ids[clean] for ids in numberings], radii, ellipses[clean]), pixels)


def _min_points(target: Target) -> float:
    if target.kind == "charuco":
        return min(MIN_CHARUCO_CORNERS, len(target.cells))
    return max(grids.MIN_SEEN * len(target.cells), min(len(target.cells), _MIN_PARTIAL_GRID))


def _is_better(sighting: Sighting, best: Sighting) -> bool:
    return len(sighting.ids) > len(best.ids) and bool(sighting.pixels.std() > _SAME_BOARD_WIDTH * best.pixels.std())


def _sorted_by_id(ids: Ints, pixels: Complexes) -> Sighting:
    order = np.argsort(ids)
    return Sighting(ids[order], pixels[order])
