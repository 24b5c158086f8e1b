"""What is printed on a target, and painting it through any mapping from pixels to the board."""

import math
from typing import NamedTuple

import numpy as np

from robocal_ros.arrays import Bools, Bytes, Complexes, Floats, Ints
from robocal_ros.camera.targets.markers import marker_bits
from robocal_ros.camera.targets.target import Target, is_even
from robocal_ros.errors import SettingError
from robocal_ros.kernels import float32, inline_kernel, kernel

DIAMETER = 0.55  # Of the distance from a circle to the nearest one.
_LARGE = 1.4  # Times that diameter, for the circles that mark the first corner.
_MARGIN = 0.5  # Of the distance between points: the blank border about the print.
_SAMPLES = 89  # In a pixel that an edge crosses.
_STRIDE = 34  # The Fibonacci number two before _SAMPLES. It spreads them evenly, each in a row and column of its own.
_BEYOND, _GROUND, _INK = range(3)  # What a place shows: no board, the board's ground, or ink.


class Artwork(NamedTuple):
    """Tables by [y, x] in the target's cells, counted from `origin`. Places are x + iy in metres."""

    origin: complex
    pitch: complex
    sheet: tuple[complex, complex]  # The top-left and bottom-right corners of the board.
    squares: Bools  # (rows, columns): whether the square that starts at a cell is inked.
    radii: Floats  # (rows, columns) metres: the radius of the disc about a cell, or 0.
    markers: Bools  # (rows, columns, n, n): the inked bits of the marker in the middle of a square.
    marker: float  # A marker's side over the square's.
    inverted: bool  # The ink is white and the ground is black.


def artwork_of(target: Target, inverted: bool = False, marked: bool = False, diameter: float = DIAMETER) -> Artwork:
    """`inverted` makes circles white on black. `marked` enlarges four at the first corner, which fixes their order."""
    if (inverted or marked) and not target.has_circles:
        raise SettingError(f"only circles can be white or enlarged, and {target} has none")
    pitch = complex(target.pitch, target.row_pitch)
    last = target.cells[-1] + (target.kind == "acircles")
    origin = -pitch if target.kind == "chessboard" else 0j
    growth = 2 if target.kind == "chessboard" else 1
    y, x = np.mgrid[: int(last.imag) + growth, : int(last.real) + growth]
    squares, radii, markers = np.zeros(x.shape, bool), np.zeros(x.shape), np.zeros((*x.shape, 1, 1), bool)
    if target.has_circles:
        points = target.points[:, :2] @ np.array([1, 1j])
        spacing = float(np.abs(points[1:] - points[0]).min())
        sizes = np.full(len(points), diameter * spacing / 2)
        sizes[[0, 1, 2, max(target.columns, 3)]] *= _LARGE if marked else 1
        radii[_index(target.cells)] = sizes
        border = (1 + 1j) * (sizes.max() + _MARGIN * spacing)
        sheet = -border, complex(points.real.max(), points.imag.max()) + border
    else:
        squares = is_even(x + 1j * y)
        sheet = origin - _MARGIN * pitch, origin + complex(*x.shape[::-1]) * target.pitch + _MARGIN * pitch
    if target.kind == "charuco":
        inked = ~np.pad(marker_bits(target.dictionary)[: len(target.marker_cells)], ((0, 0), (1, 1), (1, 1)))
        squares, markers = np.ones(x.shape, bool), np.zeros(x.shape + inked.shape[1:], bool)
        squares[_index(target.marker_cells)], markers[_index(target.marker_cells)] = False, inked
    sheet = complex(sheet[0]), complex(sheet[1])
    return Artwork(origin, pitch, sheet, squares, radii, markers, target.marker_share, inverted)


def _index(cells: Complexes) -> tuple[Ints, Ints]:
    return cells.imag.astype(int), cells.real.astype(int)


def draw_target(target: Target, pixels_per_metre: float, inverted: bool = False, marked: bool = False) -> Bytes:
    """A (height, width) grey picture of the board with its blank border. See `artwork_of` for the options."""
    artwork = artwork_of(target, inverted, marked)
    size = (artwork.sheet[1] - artwork.sheet[0]) * pixels_per_metre
    v, u = np.ogrid[: round(size.imag) + 1, : round(size.real) + 1]
    blank = np.full((v.size - 1, u.size - 1), 0.0 if inverted else 255.0)
    return np.rint(paint(artwork, artwork.sheet[0] + (u + 1j * v) / pixels_per_metre, blank, 0, 255)).astype(np.uint8)


def paint(artwork: Artwork, places: Complexes, background: Floats, black: float, white: float) -> Floats:
    """The board over a (height, width) background, each pixel the mean over its area.

    `places` is (height + 1, width + 1): where on the board each pixel's corners lie, or NaN.
    """
    ground, ink = (black, white) if artwork.inverted else (white, black)
    return _paint(artwork, places, background.astype(np.float32), float(ground), float(ink))


@kernel
def _paint(artwork: Artwork, places: Complexes, image: Floats, ground: float, ink: float) -> Floats:
    shades = np.empty(places.shape, np.uint8)
    for v in range(places.shape[0]):
        for u in range(places.shape[1]):
            shades[v, u] = _shade(artwork, places[v, u])
    for v in range(image.shape[0]):
        for u in range(image.shape[1]):
            levels = image[v, u], float32(ground), float32(ink)
            if shades[v, u] == shades[v, u + 1] == shades[v + 1, u] == shades[v + 1, u + 1]:
                image[v, u] = levels[shades[v, u]]
                continue
            total = 0.0
            for k in range(_SAMPLES):
                right = (k + 0.5) / _SAMPLES
                down = ((k - _SAMPLES // 2) * _STRIDE + _SAMPLES // 2) % _SAMPLES / _SAMPLES + 0.5 / _SAMPLES
                upper = places[v, u] * (1 - right) + places[v, u + 1] * right
                lower = places[v + 1, u] * (1 - right) + places[v + 1, u + 1] * right
                total += levels[_shade(artwork, upper + (lower - upper) * down)]
            image[v, u] = total / _SAMPLES
    return image


@inline_kernel
def _shade(artwork: Artwork, at: complex) -> int:
    first, last = artwork.sheet
    pitch = artwork.pitch
    rows, columns = artwork.squares.shape
    if not (first.real <= at.real <= last.real and first.imag <= at.imag <= last.imag):
        return _BEYOND
    x, y = (at.real - artwork.origin.real) / pitch.real, (at.imag - artwork.origin.imag) / pitch.imag
    column, row = math.floor(x), math.floor(y)
    if artwork.radii[0, 0] > 0:
        for v in range(max(row, 0), min(row + 2, rows)):
            for u in range(max(column, 0), min(column + 2, columns)):
                if ((x - u) * pitch.real) ** 2 + ((y - v) * pitch.imag) ** 2 < artwork.radii[v, u] ** 2:
                    return _INK
    elif 0 <= row < rows and 0 <= column < columns:
        x, y = x - column - 0.5, y - row - 0.5
        bits = artwork.markers.shape[2]
        if artwork.squares[row, column]:
            return _INK
        if max(abs(x), abs(y)) < artwork.marker / 2:
            v, u = int((y / artwork.marker + 0.5) * bits), int((x / artwork.marker + 0.5) * bits)
            return _GROUND + artwork.markers[row, column, min(v, bits - 1), min(u, bits - 1)]
    return _GROUND
