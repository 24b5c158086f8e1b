"""A circle's centre to a small fraction of a pixel, from its outline alone: shading, rings and marks do not move it."""

import math

import numpy as np

from robocal_ros.arrays import Bytes, Complexes, Floats
from robocal_ros.camera.targets.lattice import Lattice, cross, local_maps
from robocal_ros.camera.targets.pyramid import Pyramid, grey_at, is_inside, scale_for
from robocal_ros.geometry.helmert import squared_norm
from robocal_ros.kernels import kernel, leaf_kernel

# Measuring the outline, along spokes from the centre
_MAX_RADIUS = 20.0  # Pixels. Larger circles are measured as well at a coarser level.
_MIN_SPOKES = 12  # About twice the five unknowns of an ellipse.
_MAX_SPOKES = 64  # More are not worth their time. Up to here, there is one for each 1.5 px of outline.
_BAND = 0.3  # Radii to either side of the outline, within which the edge is sought.
_MIN_BAND = 3.5  # Pixels, to hold a blurred edge. Edges of the other sign, as of a hole or a neighbour, are ignored.
_MAX_BAND = 0.75  # Radii. This keeps a tiny circle's band away from its centre.
_SAMPLES = 8  # Steps across the band.

# Fitting the ellipse
_CONVERGED = 0.03  # Pixels. After so small a step, the next would be far smaller.
_MAX_ROUGHNESS = 0.04  # Radii, RMS, between the outline and the ellipse. A square has 0.1.
_OUTLINE_NOISE = 0.15  # Pixels that are allowed on top of that.


def refine_circles(pyramid: Pyramid, ellipses: Complexes, polarity: int) -> Complexes:
    """(n, 3) ellipses fitted to the outlines near the given ones; NaN where an outline is not an ellipse."""
    scale = scale_for(float(np.median(ellipses[:, 1].real)), _MAX_RADIUS)
    return _refine(pyramid.smooth(scale), ellipses / scale, polarity) * scale


def true_centres(cells: Complexes, ellipses: Complexes) -> tuple[Complexes, Floats]:
    """The (n,) pixels of the circles' centres, and their (n,) radii in cells.

    Perspective and the lens move an ellipse's centre away from the circle's. It is off by the map's mean curvature
    over the disc, and also towards the side that the map enlarges.
    """
    _, x, y, xx, xy, yy = local_maps(Lattice(cells, ellipses[:, 0]), cells).T
    area = cross(x, y)
    centre, axis, skew = ellipses.T
    # The disc's second moments in cells, which need not be square.
    first, second = axis + skew, 1j * (axis - skew)
    across, down = (np.array([cross(first, y), cross(second, y)]), np.array([cross(x, first), cross(x, second)]))
    mxx, mxy, myy = ((a * b).sum(axis=0) / (4 * area**2) for a, b in ((across, across), (across, down), (down, down)))
    grow_x, grow_y = (2 * cross(xx, y) + cross(x, xy)) / area, (cross(xy, y) + 2 * cross(x, yy)) / area
    curvature = xx * mxx + xy * mxy + yy * myy
    shift = x * (mxx * grow_x + mxy * grow_y) + y * (mxy * grow_x + myy * grow_y)
    return centre - curvature - shift, np.sqrt(np.abs(cross(first, second) / area))


@kernel
def _refine(image: Bytes, ellipses: Complexes, polarity: int) -> Complexes:
    fitted = np.empty((len(ellipses), 3), np.complex128)
    for n in range(len(ellipses)):
        centre, axis, skew = ellipses[n, 0], ellipses[n, 1].real, ellipses[n, 2]
        spokes = min(max(4 * int(axis), _MIN_SPOKES), _MAX_SPOKES)
        turn = complex(math.cos(2 * math.pi / spokes), math.sin(2 * math.pi / spokes))
        roughness = math.inf
        for _ in range(6):
            # The outline's gaps from the ellipse, in radii, as a Fourier series: size, shift and stretch.
            size, shift, stretch = 0.0, 0j, 0j
            squares = 0.0
            z = 1 + 0j
            for _ in range(spokes):
                gap = _edge_gap(image, centre, axis * z + skew * z.conjugate(), polarity)
                size, shift, stretch = size + gap, shift + gap * z, stretch + gap * z * z
                squares += gap * gap
                z *= turn
            size, shift, stretch = size / spokes, shift * (2 / spokes), stretch * (2 / spokes)
            roughness = math.sqrt(abs(squares / spokes - size**2 - (squared_norm(shift) + squared_norm(stretch)) / 2))
            centre += axis * shift + skew * shift.conjugate()
            axis, skew = axis * (1 + size) + (skew * stretch.conjugate()).real, skew * (1 + size) + axis * stretch
            if not (size**2 + squared_norm(shift) + squared_norm(stretch)) * axis**2 > _CONVERGED**2:
                break
        clean = roughness < _MAX_ROUGHNESS + _OUTLINE_NOISE / axis
        fitted[n, 0], fitted[n, 1], fitted[n, 2] = centre if clean else math.nan, axis, skew
    return fitted


@leaf_kernel
def _edge_gap(image: Bytes, centre: complex, spoke: complex, polarity: int) -> float:
    """Radii from the spoke's end to the edge, which is the centroid of the squared slope. NaN outside the image."""
    band = min(max(_BAND, _MIN_BAND / math.sqrt(squared_norm(spoke))), _MAX_BAND)
    if not is_inside(image, centre + spoke * (1 + _BAND / 2), 0.0):
        return math.nan
    total = moment = 0.0
    last = grey_at(image, centre + spoke * (1 - band))
    for k in range(_SAMPLES):
        place = (2 * k + 1) / _SAMPLES - 1
        level = grey_at(image, centre + spoke * (1 + band * (place + 1 / _SAMPLES)))
        weight = max(polarity * (level - last), 0.0) ** 2
        total += weight
        moment += weight * place
        last = level
    return band * moment / total if total > 0 else band
