"""Which target an image shows, so that a refusal can tell users what they should have written."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, product

import numpy as np

from robocal_ros.arrays import Bytes
from robocal_ros.camera.targets.find import MIN_CHARUCO_CORNERS, find_target
from robocal_ros.camera.targets.grids import TargetGrid, grids_at
from robocal_ros.camera.targets.lattice import Lattice, cross, extent, local_maps
from robocal_ros.camera.targets.markers import Markers, place_on_board, read_markers
from robocal_ros.camera.targets.pyramid import Pyramid
from robocal_ros.camera.targets.saddles import corner_lattices
from robocal_ros.camera.targets.target import DICTIONARIES, MAX_COUNT, MIN_COUNT, Kind, Target
from robocal_ros.errors import SettingError

_MIN_POINTS = 12  # Smaller lattices without markers occur by chance.
_MARKER_SHARES = 0.75, 0.625, 0.5, 0.85  # Of a square. A marker can be read with a size that is wrong by a tenth.
_MIN_MARKERS_READ = 0.4  # For each corner. A whole board has more than 0.5, and a wrong dictionary matches few.
_EQUAL_PITCH = 0.05  # Pitches that differ by less than this share are taken as equal.


def guess_target(grey: Bytes, given: Target) -> Target | None:
    """The target in a (height, width) image that is most like the given one. It keeps the given one's lengths."""
    pyramid = Pyramid(grey)
    guesses = chain([given], _likely_targets(pyramid, given))
    return next((guess for guess in guesses if find_target(pyramid, guess)), None)


def _likely_targets(pyramid: Pyramid, given: Target) -> Iterator[Target]:
    """Targets that the image's lattices suggest, the most likely first."""
    with suppress(SettingError):  # This OpenCV may have no marker dictionaries.
        yield from _charuco_boards(pyramid, given)
    kinds: tuple[Kind, ...] = "chessboard", "circles", "acircles"
    seen = [
        (kind, grid)
        for kind, scale in product(kinds, pyramid.scales)
        for grid in grids_at(pyramid, scale, kind, _MIN_POINTS)
    ]
    seen.sort(key=lambda each: (each[0] != given.kind, -len(each[1].lattice.cells)))
    yield from dict.fromkeys(target for kind, grid in seen for target in _targets_of(grid, kind, given))


def _targets_of(grid: TargetGrid, kind: Kind, given: Target) -> Iterator[Target]:
    """The grid upright and on its side, first in the way that is nearer to the given counts."""
    width, height = extent(grid.lattice.cells)
    aspect = _aspect(grid)
    stride = 2 if kind == "acircles" else 1
    ways = [(width, height, aspect), (height, width, 1 / aspect)]
    ways.sort(key=lambda way: abs(way[0] / stride - given.columns) + abs(way[1] - given.rows))
    for width, height, aspect in ways:
        row_pitch = given.row_pitch if kind == given.kind else given.pitch
        if kind == "acircles" and abs(aspect * given.pitch / row_pitch - 1) > _EQUAL_PITCH:
            row_pitch = float(f"{given.pitch * aspect:.3g}") if abs(aspect - 1) > _EQUAL_PITCH else given.pitch
        with suppress(SettingError):
            yield Target(kind, width // stride, height, given.pitch, row_pitch)


def _aspect(grid: TargetGrid) -> float:
    """A cell's height over its width on the board, given that the blobs are circles there."""
    if grid.ellipses is None:
        return 1.0
    _, axis, skew = grid.ellipses.T
    steps = local_maps(grid.lattice, grid.lattice.cells)[:, 1:3].T
    width, height = np.hypot(cross(steps, axis + skew), cross(steps, 1j * (axis - skew)))
    return float(np.median(height) / np.median(width))


def _charuco_boards(pyramid: Pyramid, given: Target) -> Iterator[Target]:
    lattices = [lattice for scale in pyramid.scales for lattice in corner_lattices(pyramid, scale)]
    lattice = max(lattices, key=lambda each: len(each.cells), default=None)
    if lattice is None or len(lattice.cells) < MIN_CHARUCO_CORNERS:
        return
    sizes = filter(None, (given.marker_share, *_MARKER_SHARES))
    for size, name in product(sizes, filter(None, (given.dictionary, *DICTIONARIES))):
        markers = read_markers(pyramid, lattice, name, size, DICTIONARIES[name])
        if len(markers.ids) >= _MIN_MARKERS_READ * len(lattice.cells):
            yield from _layouts(markers, lattice, given, name, float(f"{size * given.pitch:.6g}"))


def _layouts(markers: Markers, lattice: Lattice, given: Target, dictionary: str, marker: float) -> list[Target]:
    """Boards on which the markers agree: by votes, then those with the given counts, then the smallest."""
    width, height = (side + 1 for side in extent(lattice.cells))
    counts = {given.columns, given.rows, width, height} & set(range(MIN_COUNT, MAX_COUNT + 1))
    ranked = []
    for columns, rows, legacy in product(counts, counts, (False, True)):
        with suppress(SettingError):
            target = Target("charuco", columns, rows, given.pitch, given.pitch, marker, dictionary, legacy)
            if placement := place_on_board(markers, lattice.cells, target):
                other_counts = sorted((columns, rows)) != sorted((given.columns, given.rows))
                ranked.append(((-placement.votes, other_counts, rows, legacy), target))
    return [target for _, target in sorted(ranked, key=lambda each: each[0])]
