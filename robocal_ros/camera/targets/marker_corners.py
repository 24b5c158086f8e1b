"""A ChArUco board's corners as OpenCV's marker detector leads to them.

At a slant or under glare the margins about the markers are too thin for saddles, while the markers are still plain.
"""

import cv2
import numpy as np

from robocal_ros.arrays import Bytes, Complexes, Ints
from robocal_ros.camera.targets.lattice import Lattice
from robocal_ros.camera.targets.markers import opencv_dictionary
from robocal_ros.camera.targets.pyramid import Pyramid
from robocal_ros.camera.targets.target import Target

_SURROUNDINGS = 15
"""Pixels across the square whose mean parts dark from light. OpenCV's three sizes in turn take too long to give up."""
_AGREED = 0.15
"""Squares between the places where two markers expect the corner that they share."""
_ELSEWHERE = 1.0
"""Squares between those places from which the markers are no neighbours: the size or layout is wrong."""
_MAX_FOREIGN = 1
"""Markers that the target does not have. More show that the board is a larger one."""
_SQUARE = np.array([0, 1, 1 + 1j, 1j])
"""A square's corners, in the order in which OpenCV gives a marker's."""


def corners_by_markers(pyramid: Pyramid, scale: float, target: Target) -> Lattice | None:
    """Roughly, and in the target's cells, the corners on which the two markers beside them agree."""
    ids, outlines = _detect(pyramid.level(scale), target.dictionary)
    known = ids < len(target.marker_cells)
    if not known.any() or (~known).sum() > _MAX_FOREIGN:
        return None
    squares = np.array([_square_about(outline * scale, target.marker / target.pitch) for outline in outlines[known]])
    sides = np.abs(squares - np.roll(squares, 1, axis=1)).mean(axis=1).repeat(len(_SQUARE))
    cells, pixels = (target.marker_cells[ids[known], None] + _SQUARE).ravel(), squares.ravel()
    order = np.argsort(cells)
    shared = cells[order[:-1]] == cells[order[1:]]
    first, second = order[:-1][shared], order[1:][shared]
    gaps = np.abs(pixels[first] - pixels[second]) / sides[first]
    if (gaps > _ELSEWHERE).any() or len(np.unique(ids)) < len(ids):
        return None
    return Lattice(cells[first], (pixels[first] + pixels[second]) / 2).only(gaps < _AGREED)


def _detect(image: Bytes, dictionary: str) -> tuple[Ints, Complexes]:
    """The markers' ids, and their (n, 4) corners."""
    modern = hasattr(cv2.aruco, "ArucoDetector")  # from OpenCV 4.7
    settings = getattr(cv2.aruco, "DetectorParameters" if modern else "DetectorParameters_create")()
    settings.adaptiveThreshWinSizeMin = settings.adaptiveThreshWinSizeMax = _SURROUNDINGS
    settings.detectInvertedMarker = True
    codes = opencv_dictionary(dictionary)
    if modern:
        outlines, ids, _ = cv2.aruco.ArucoDetector(codes, settings).detectMarkers(image)
    else:
        outlines, ids, _ = vars(cv2.aruco)["detectMarkers"](image, codes, parameters=settings)
    return np.array([] if ids is None else ids, int).ravel(), np.reshape(outlines, (-1, 4, 2)) @ np.array([1, 1j])


def _square_about(outline: Complexes, size: float) -> Complexes:
    """The corners of the square of which a marker fills `size`, in the marker's perspective."""
    middle = 0.5 + 0.5j
    inner, seen, outer = (
        each.astype(np.complex64).view(np.float32).reshape(1, 4, 2)
        for each in (middle + (_SQUARE - middle) * size, outline, _SQUARE)
    )
    return cv2.perspectiveTransform(outer, cv2.getPerspectiveTransform(inner, seen))[0] @ np.array([1, 1j])
