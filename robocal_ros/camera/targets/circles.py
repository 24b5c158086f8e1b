"""A circle's centre to a small fraction of a pixel, from its outline alone: shading, rings and marks do not move it."""

import math

import numpy as np

from robocal_ros.arrays import Bytes, Complexes, Floats
from robocal_ros.camera.targets.lattice import Lattice, cross, local_maps
from robocal_ros.camera.targets.pyramid import Pyramid, grey_at, is_inside, scale_for
from robocal_ros.geometry.helmert import squared_norm
from robocal_ros.kernels import kernel, leaf_kernel

_MAX_RADIUS = 20.0
"""Pixels, beyond which a coarser level serves as well."""
_SPOKES = 12, 64
"""The fewest and most places at which an outline is measured; between these, about one in a pixel and a half."""
_BAND = 0.3
"""Radii to either side of the outline within which its edge is sought."""
_MIN_BAND = 3.5
"""Pixels: room for a blurred edge. Edges of the other sign in it, as of a hole or a neighbour, count for nothing."""
_MAX_BAND = 0.75
"""Radii, which keeps a tiny circle's band short of its centre."""
_SAMPLES = 8
"""Steps across the band."""
_SETTLED = 0.03
"""Pixels of change, after which the next would be far smaller."""
_MAX_ROUGHNESS = 0.04, 0.15
"""RMS gap between outline and ellipse: this share of the radius plus these pixels. A square has a share of 0.1."""


def refine_circles(pyramid: Pyramid, ellipses: Complexes, polarity: int) -> Complexes:
    """(n, 3) ellipses fitted to the outlines near the given ones; NaN where an outline is not an ellipse."""
    scale = scale_for(float(np.median(ellipses[:, 1].real)), _MAX_RADIUS)
    return _refine(pyramid.smooth(scale), ellipses / scale, polarity) * scale


def true_centres(cells: Complexes, ellipses: Complexes) -> tuple[Complexes, Floats]:
    """The pixels of the circles' centres, which perspective and the lens set off from the ellipses', and their radii.

    The centroid of a small disc's image is off by the map's mean bend over the disc, and towards the side that the map
    enlarges. The radii are in cells.
    """
    _, x, y, xx, xy, yy = local_maps(Lattice(cells, ellipses[:, 0]), cells).T
    area = cross(x, y)
    centre, axis, skew = ellipses.T
    # The disc's second moments in cells, which need not be square.
    first, second = axis + skew, 1j * (axis - skew)
    across, down = (np.array([cross(first, y), cross(second, y)]), np.array([cross(x, first), cross(x, second)]))
    mxx, mxy, myy = ((a * b).sum(axis=0) / (4 * area**2) for a, b in ((across, across), (across, down), (down, down)))
    grow_x, grow_y = (2 * cross(xx, y) + cross(x, xy)) / area, (cross(xy, y) + 2 * cross(x, yy)) / area
    bend = xx * mxx + xy * mxy + yy * myy
    shift = x * (mxx * grow_x + mxy * grow_y) + y * (mxy * grow_x + myy * grow_y)
    return centre - bend - shift, np.sqrt(np.abs(cross(first, second) / area))


@kernel
def _refine(image: Bytes, ellipses: Complexes, polarity: int) -> Complexes:
    fitted = np.empty((len(ellipses), 3), np.complex128)
    for n in range(len(ellipses)):
        centre, axis, skew = ellipses[n, 0], ellipses[n, 1].real, ellipses[n, 2]
        spokes = min(max(4 * int(axis), _SPOKES[0]), _SPOKES[1])
        turn = complex(math.cos(2 * math.pi / spokes), math.sin(2 * math.pi / spokes))
        roughness = math.inf
        for _ in range(6):
            # The outline's gaps from the ellipse, in radii, as a Fourier series: size, shift and stretch.
            size, shift, stretch, squares, z = 0.0, 0j, 0j, 0.0, 1 + 0j
            for _ in range(spokes):
                gap = _edge_gap(image, centre, axis * z + skew * z.conjugate(), polarity)
                size, shift, stretch, squares = size + gap, shift + gap * z, stretch + gap * z * z, squares + gap * gap
                z *= turn
            size, shift, stretch = size / spokes, shift * (2 / spokes), stretch * (2 / spokes)
            roughness = math.sqrt(abs(squares / spokes - size**2 - (squared_norm(shift) + squared_norm(stretch)) / 2))
            centre += axis * shift + skew * shift.conjugate()
            axis, skew = axis * (1 + size) + (skew * stretch.conjugate()).real, skew * (1 + size) + axis * stretch
            if not (size**2 + squared_norm(shift) + squared_norm(stretch)) * axis**2 > _SETTLED**2:
                break
        clean = roughness < _MAX_ROUGHNESS[0] + _MAX_ROUGHNESS[1] / axis
        fitted[n, 0], fitted[n, 1], fitted[n, 2] = centre if clean else math.nan, axis, skew
    return fitted


@leaf_kernel
def _edge_gap(image: Bytes, centre: complex, spoke: complex, polarity: int) -> float:
    """How far beyond the spoke's end the edge lies, in spokes: the centroid of the squared slope. NaN without one."""
    band = min(max(_BAND, _MIN_BAND / math.sqrt(squared_norm(spoke))), _MAX_BAND)
    if not is_inside(image, centre + spoke * (1 + _BAND / 2), 0.0):
        return math.nan
    total, moment, last = 0.0, 0.0, grey_at(image, centre + spoke * (1 - band))
    for k in range(_SAMPLES):
        place = (2 * k + 1) / _SAMPLES - 1
        level = grey_at(image, centre + spoke * (1 + band * (place + 1 / _SAMPLES)))
        weight = max(polarity * (level - last), 0.0) ** 2
        total, moment, last = total + weight, moment + weight * place, level
    return band * moment / total if total > 0 else band
