"""Saddle points of the brightness, where four squares meet, and the lattices that the edges between them form.

Nothing here assumes straight lines or even spacing, so a fisheye's view of a board is as good as any.
"""

import math
from collections.abc import Iterator

import numpy as np

from robocal_ros.arrays import Bytes, Complexes, Floats, Ints
from robocal_ros.camera.targets.lattice import Lattice, split_lattices
from robocal_ros.camera.targets.pyramid import Pyramid, grey_at
from robocal_ros.geometry.helmert import squared_norm
from robocal_ros.kernels import inline_kernel, int32, kernel, leaf_kernel

# Finding saddles
_RING = 3.0  # Pixels from a saddle to where its four sectors are read: outside the blur, but within a 6 px square.
_SPOKES = np.exp(1j * np.pi * np.arange(8) / 8)  # The directions of the samples on half of that ring.
MIN_CONTRAST = 8.0  # Grey levels between the sectors. Less is noise.
_MIN_RESPONSE = 24  # What `_response` gives for a corner of that contrast.
_MAX_ASYMMETRY = 0.4  # Of the contrast, RMS, between opposite samples on the ring. The corner of a lone square has 0.5.
_MAX_SADDLES = 4500  # More than the largest target has. Keeping only the strongest bounds the time spent on a texture.

# Linking them by edges
_MIN_COSINE = math.cos(math.radians(25))  # Between an edge's direction at a corner, and the line to the next corner.
_MIN_EDGE_CONTRAST = 0.3  # Of its corners' contrast. An edge must have this much all along.
_MIN_CONTRAST_RATIO = 0.25  # Between neighbours. The border of a shadow passes, and a speck of noise does not.
_MAX_EDGE = 80.0  # Pixels. A longer edge is found at a coarser level.


def corner_lattices(pyramid: Pyramid, scale: float) -> Iterator[Lattice]:
    """One level's lattices, largest first, in the full image's pixels. The square from cell 0 to 1 + i is dark."""
    image, smooth = pyramid.level(scale), pyramid.smooth(scale)
    pixels, edges, contrasts = _saddles(smooth, _response(smooth))
    kept = np.sort(np.argsort(-contrasts)[:_MAX_SADDLES])
    pixels, edges, contrasts = pixels[kept], edges[kept], contrasts[kept]
    groups, cells = _assign_cells(_link(image, pixels, edges, contrasts))
    for members in split_lattices(groups):
        yield Lattice(cells[members], pixels[members] * scale)


@inline_kernel
def _hessian(image: Bytes, x: int, y: int) -> tuple[int, int, int]:
    """Four times the second derivatives uu, uv and vv."""
    i = int32
    twice = 2 * i(image[y, x])
    mixed = i(image[y + 1, x + 1]) + i(image[y - 1, x - 1]) - i(image[y + 1, x - 1]) - i(image[y - 1, x + 1])
    return i(image[y, x - 2]) + i(image[y, x + 2]) - twice, mixed, i(image[y - 2, x]) + i(image[y + 2, x]) - twice


@kernel
def _response(image: Bytes) -> Ints:
    """Minus the Hessian's determinant, which peaks at a saddle."""
    response = np.zeros(image.shape, np.int32)
    for y in range(image.shape[0] - 4):
        for x in range(image.shape[1] - 4):
            uu, uv, vv = _hessian(image, x + 2, y + 2)
            response[y + 2, x + 2] = uv * uv - uu * vv
    return response


@kernel
def _saddles(image: Bytes, response: Ints) -> tuple[Complexes, Complexes, Floats]:
    """The saddles from top to bottom: their (n,) pixels, the (n, 2) directions of their edges, and (n,) contrasts."""
    room = image.size // 25 + 1
    count = 0
    pixels = np.empty(room, np.complex128)
    edges = np.empty((room, 2), np.complex128)
    contrasts = np.empty(room)
    ring = np.empty(len(_SPOKES))
    for y in range(3, image.shape[0] - 3):
        for x in range(3, image.shape[1] - 3):
            if response[y, x] < _MIN_RESPONSE or count == room or not _is_peak(response, x, y):
                continue
            uu, uv, vv = _hessian(image, x, y)
            du, dv = int32(image[y, x + 1]) - int32(image[y, x - 1]), int32(image[y + 1, x]) - int32(image[y - 1, x])
            step = complex(vv * du - uv * dv, uu * dv - uv * du) * (2 / response[y, x])  # A Newton step to the saddle.
            if squared_norm(step) < 4:
                pixels[count] = complex(x, y) + step
                contrasts[count], edges[count, 0], edges[count, 1] = _read_ring(image, pixels[count], ring)
                count += contrasts[count] >= MIN_CONTRAST
    return pixels[:count], edges[:count], contrasts[:count]


@inline_kernel
def _is_peak(response: Ints, x: int, y: int) -> bool:
    here = response[y, x]
    if here <= max(response[y, x - 1], response[y - 1, x]) or here < max(response[y, x + 1], response[y + 1, x]):
        return False
    for v in range(y - 2, y + 3):
        for u in range(x - 2, x + 3):
            if response[v, u] > here or (response[v, u] == here and v < y):
                return False
    return True


@leaf_kernel
def _read_ring(image: Bytes, at: complex, ring: Floats) -> tuple[float, complex, complex]:
    """The contrast, which is 0 unless four sectors meet here, and the directions of a dark sector's two edges."""
    low, high = 255.0, 0.0
    asymmetry = 0.0
    for k in range(len(_SPOKES)):
        ahead, behind = grey_at(image, at + _RING * _SPOKES[k]), grey_at(image, at - _RING * _SPOKES[k])
        ring[k] = (ahead + behind) / 2
        low, high = min(low, ring[k]), max(high, ring[k])
        asymmetry += (ahead - behind) ** 2
    if asymmetry > len(_SPOKES) * (_MAX_ASYMMETRY * (high - low)) ** 2:
        return 0.0, 0j, 0j
    start = end = 0j
    crossings = 0
    middle = (low + high) / 2
    for k in range(len(_SPOKES)):
        here, following = ring[k] - middle, ring[(k + 1) % len(_SPOKES)] - middle
        if (here > 0) != (following > 0):
            angle = (k + here / (here - following)) * math.pi / len(_SPOKES)
            edge = complex(math.cos(angle), math.sin(angle))
            crossings += 1
            start, end = (edge, end) if here > 0 else (start, edge)
    return (high - low) * (crossings == 2), start, end if (end * start.conjugate()).imag > 0 else -end


@kernel
def _link(image: Bytes, pixels: Complexes, edges: Complexes, contrasts: Floats) -> Ints:
    """For each ray, the ray of the neighbouring saddle that comes back along the same edge, or -1.

    Four rays, numbered 4n to 4n + 3, leave saddle n: along its two edges, and then in the opposite directions. The
    colours alternate, so an even ray can only meet an odd one.
    """
    links = np.full(4 * len(pixels), -1)
    lengths = np.full(4 * len(pixels), _MAX_EDGE)
    for first in range(len(pixels)):
        for second in range(first + 1, len(pixels)):
            chord = pixels[second] - pixels[first]
            if chord.imag > _MAX_EDGE:
                break
            weaker, stronger = min(contrasts[first], contrasts[second]), max(contrasts[first], contrasts[second])
            if not _RING**2 < squared_norm(chord) < _MAX_EDGE**2 or weaker < _MIN_CONTRAST_RATIO * stronger:
                continue
            length = math.sqrt(squared_norm(chord))
            for edge in range(2):
                out, back = edges[first, edge], edges[second, 1 - edge]
                cos_out, cos_back = (out * chord.conjugate()).real, -(back * chord.conjugate()).real
                if min(abs(cos_out), abs(cos_back)) < _MIN_COSINE * length:
                    continue
                ray, other = 4 * first + edge + 2 * (cos_out < 0), 4 * second + 1 - edge + 2 * (cos_back < 0)
                if length >= min(lengths[ray], lengths[other]):
                    continue
                curve = out * math.copysign(1, cos_out) + back * math.copysign(1, cos_back)
                contrast = _edge_contrast(image, pixels[first], chord, curve, 1 - 2 * edge)
                if contrast > _MIN_EDGE_CONTRAST * weaker:
                    links[ray], links[other] = other, ray
                    lengths[ray] = lengths[other] = length
    for ray in range(len(links)):
        if links[ray] >= 0 and links[links[ray]] != ray:
            links[ray] = -1
    return links


@leaf_kernel
def _edge_contrast(image: Bytes, start: complex, chord: complex, curve: complex, dark_side: int) -> float:
    """Grey levels: the least step across a curved edge over a chord. Its directions at the ends differ by `curve`."""
    length = math.sqrt(squared_norm(chord))
    least = 255.0
    across = chord * (1j * dark_side / length)
    for k in range(2, 7):
        at = start + chord * (k / 8) + curve * (length * k * (8 - k) / 128)
        step = -255.0
        for reach in (1.5, 1.5 + length / 12):  # Near enough for a marker's margin; far enough for blur.
            step = max(step, grey_at(image, at - across * reach) - grey_at(image, at + across * reach))
        least = min(least, step)
    return least


@inline_kernel
def _turned(ray: int, quarters: int) -> int:
    return ray - ray % 4 + (ray + quarters) % 4


@leaf_kernel
def _borders_a_square(links: Ints, ray: int) -> bool:
    for side in (1, 3):
        walker = ray
        steps = 0
        while steps < 4 and links[walker] >= 0:
            walker = _turned(links[walker], side)
            steps += 1
        if steps == 4 and walker == ray:
            return True
    return False


@kernel
def _assign_cells(links: Ints) -> tuple[Ints, Complexes]:
    """Each saddle's lattice and its cell in it, by a breadth-first search along the edges of closed squares."""
    count = len(links) // 4
    groups = np.full(count, -1)
    cells = np.zeros(count, np.complex128)
    queue = np.full(count, -1)  # For each saddle that was reached, its ray along +x.
    for seed in range(count):
        if groups[seed] >= 0:
            continue
        groups[seed] = seed
        queue[0] = 4 * seed
        done, reached = 0, 1
        while done < reached:
            step = 1 + 0j
            for quarters in range(4):
                ray = _turned(queue[done], quarters)
                if _borders_a_square(links, ray) and groups[links[ray] // 4] < 0:
                    groups[links[ray] // 4] = seed
                    cells[links[ray] // 4] = cells[ray // 4] + step
                    queue[reached] = _turned(links[ray], 6 - quarters)
                    reached += 1
                step *= 1j
            done += 1
    return groups, cells
