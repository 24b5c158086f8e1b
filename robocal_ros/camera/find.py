"""Finding a target in an image: lattices at each scale, their place on the target, then each point measured."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from robocal_ros.arrays import Bytes, Complexes, Ints
from robocal_ros.camera.blobs import blob_lattices
from robocal_ros.camera.circles import refine_circles, true_centres
from robocal_ros.camera.corners import WINDOW, refine_corners
from robocal_ros.camera.lattice import Lattice, without_strays
from robocal_ros.camera.markers import place_on_board, read_markers
from robocal_ros.camera.order import MIN_SEEN, by_large_circles, extent, labellings, straighten
from robocal_ros.camera.pyramid import Pyramid
from robocal_ros.camera.saddles import corner_lattices
from robocal_ros.camera.target import Sighting, Target
from robocal_ros.errors import ImageError
from robocal_ros.imaging.frame import MIN_SIDE

_MIN_CORNERS = 6
"""Of a ChArUco board: two more than any pose fits exactly."""


def find_target(grey: Bytes, target: Target) -> Sighting | None:
    """The target's points in a (height, width) image, or None if it is not there. Any thread may call it.

    A ChArUco board may be partly out of view. Any other target must show its full size, but may lack a few points.
    """
    if grey.ndim != 2 or grey.dtype != np.uint8:
        raise ImageError(f"a {grey.dtype} array of shape {grey.shape} is not a grey image of 8 bits")
    if min(grey.shape) < MIN_SIDE:
        return None
    search = _circle_grids if target.has_circles else _charuco_boards if target.kind == "charuco" else _chessboards
    best = None
    for sighting in search(Pyramid(grey), target):
        if len(sighting.ids) == len(target.cells):
            return sighting
        if len(sighting.ids) > (len(best.ids) if best else 0):
            best = sighting
    fewest = min(_MIN_CORNERS, len(target.cells)) if target.kind == "charuco" else MIN_SEEN * len(target.cells)
    return best if best and len(best.ids) >= fewest else None


def guess_target(grey: Bytes, target: Target) -> Target | None:
    """A target like the given one that the image does show."""
    return target if find_target(grey, target) else None


def _chessboards(pyramid: Pyramid, target: Target) -> Iterator[Sighting]:
    for scale, image in pyramid.search():
        for cells, pixels in corner_lattices(image):
            if len(cells) < MIN_SEEN * len(target.cells):
                break
            lattice = Lattice(cells, pixels * scale).only(without_strays(cells))
            if len(lattice.cells) and (ways := labellings(lattice, target)):
                yield _sighting(ways[0], refine_corners(pyramid, lattice))


def _circle_grids(pyramid: Pyramid, target: Target) -> Iterator[Sighting]:
    for scale, image in pyramid.search():
        for cells, ellipses, polarity in blob_lattices(image):
            if len(cells) < MIN_SEEN * len(target.cells):
                continue
            cells = straighten(cells, target.kind == "acircles")
            kept = without_strays(cells)
            cells, ellipses = cells[kept], ellipses[kept] * scale
            if len(cells) and (ways := labellings(Lattice(cells, ellipses[:, 0]), target)):
                ellipses = refine_circles(pyramid, ellipses, polarity)
                clean = np.isfinite(ellipses).all(axis=1)
                if clean.sum() >= MIN_SEEN * len(target.cells):
                    pixels, radii = true_centres(cells[clean], ellipses[clean])
                    yield _sighting(by_large_circles([ids[clean] for ids in ways], radii), pixels)


def _charuco_boards(pyramid: Pyramid, target: Target) -> Iterator[Sighting]:
    for scale, image in pyramid.search():
        for cells, pixels in corner_lattices(image):
            lattice = Lattice(cells, pixels * scale)
            if place := place_on_board(read_markers(pyramid, lattice, target, len(target.marker_cells)), target):
                lattice = Lattice(cells * place[0] + place[1], lattice.pixels)
                ids = target.ids_at(lattice.cells)
                yield _sighting(ids[ids >= 0], refine_corners(pyramid, lattice.only(ids >= 0)))


def _sighting(ids: Ints, pixels: Complexes) -> Sighting:
    order = np.argsort(ids)
    order = order[np.isfinite(pixels[order])]
    return Sighting(ids[order], pixels[order])
