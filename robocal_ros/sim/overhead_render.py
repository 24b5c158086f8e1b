"""Draws a Small Size League field with robots and balls, as a camera above it sees them."""

from dataclasses import dataclass, replace
from dataclasses import field as default

import cv2
import numpy as np

from robocal_ros.arrays import Bytes, Complexes, Floats, Table
from robocal_ros.geometry.camera import Camera, onto_plane, project
from robocal_ros.geometry.field import Field
from robocal_ros.geometry.lens import pack, unproject_pixels
from robocal_ros.imaging.colours import NOMINAL, Colour
from robocal_ros.imaging.frame import Frame
from robocal_ros.overhead.detections import BALL, BLUE
from robocal_ros.overhead.pattern import BALL_RADIUS, PatternFile
from robocal_ros.sim.sensor import assemble, encode_part

_BODY_RADIUS = 0.09  # Metres: the most that the rules allow.
_BODY_FRONT = 0.075  # Metres from a robot's centre to its front, which is cut flat for the dribbler.
_SUBPIXEL_BITS = 4  # OpenCV then draws to a sixteenth of a pixel.
_BEYOND_VIEW = 0.025  # Of the image's sides. The floor is drawn this far beyond the view, so no cut edge shows.

Rgb = tuple[float, float, float]


@dataclass(frozen=True)
class Look:
    """A venue's materials, light and camera. Colours are RGB from 0 to 255."""

    carpet: Rgb = (40, 105, 55)
    surround: Rgb = (95, 90, 85)
    line: Rgb = (230, 230, 230)
    plate: Rgb = (22, 22, 25)
    papers: Floats = default(default_factory=lambda: 0.88 * NOMINAL)
    """(colours, 3): the markers' colours, in the order of `Colour`."""
    light: Rgb = (1, 1, 1)
    saturation: float = 1.0
    vignetting: float = 0.4
    """The share of light that the corners lose."""
    blur: float = 0.7
    """Pixels: the standard deviation of a Gaussian."""
    noise: float = 2.5
    """Grey levels: the standard deviation."""


class Renderer:
    def __init__(
        self, camera: Camera, field: Field, pattern: PatternFile, look: Look, encoding: str, seed: int
    ) -> None:
        self._camera, self._pattern, self._look, self._encoding = camera, pattern, look, encoding
        self._rng = np.random.default_rng(seed)
        self._inwards = _view_normals(camera)
        self._floor = self._draw_floor(field)
        self.relight(look.light)

    def relight(self, light: Rgb) -> None:
        self._look = replace(self._look, light=light)
        floor = self._floor
        bands = [(y, floor[y : y + 128]) for y in range(0, len(floor), 128)]  # in bands, to spare memory
        self._empty = np.concatenate([self._expose(band.astype(np.float32), 0, y) for y, band in bands])

    def render(self, *instants: Table) -> Frame:
        """The same DETECTION rows at one or more instants of the exposure. Only the pixels around them are drawn."""
        pixels = self._empty.copy()
        things = instants[0]
        paths = np.array([each["x"].astype(float) + 1j * each["y"] for each in instants])
        points = paths.mean(axis=0)
        radii = np.where(things["kind"] == BALL, BALL_RADIUS, _BODY_RADIUS) + np.abs(paths - points).max(axis=0)
        boxes = np.array([self._box(*one) for one in zip(points, radii, things["z"], strict=True)]).reshape(-1, 4)
        furthest_first = np.argsort(-np.abs(points - complex(*self._camera.position[:2])))
        for x0, y0, x1, y1 in boxes[(boxes[:, 2:] > boxes[:, :2]).all(axis=1)]:
            patches = np.repeat(self._floor[None, y0:y1, x0:x1].astype(np.float32), len(instants), axis=0)
            grid = np.arange(x0, x1) + 1j * np.arange(y0, y1)[:, None]
            overlaps = (boxes[:, 0] < x1) & (boxes[:, 1] < y1) & (boxes[:, 2] > x0) & (boxes[:, 3] > y0)
            planes = {z: self._on_plane(grid, z) for z in {0.0, *things["z"][overlaps].tolist()}}
            for patch, each, at in zip(patches, instants, paths, strict=True):
                for i in furthest_first[overlaps[furthest_first]]:
                    self._draw_thing(patch, each[i], planes[0.0] - at[i], planes[float(each["z"][i])] - at[i])
            pixels[y0:y1, x0:x1] = self._expose(patches.mean(axis=0), x0, y0)
        return assemble(pixels, self._encoding)

    def _box(self, at: complex, radius: float, height: float) -> tuple[int, ...]:
        """The pixels that a thing touches, on even coordinates so that mosaics and pixel pairs line up."""
        corners = at + radius * np.array([1 + 1j, 1 - 1j, -1 + 1j, -1 - 1j])
        outline = np.concatenate([project(self._camera, corners, z) for z in (0.0, float(height))])
        points = np.column_stack([outline.real, outline.imag])
        margin = 3 + 3 * self._look.blur
        size = self._camera.width, self._camera.height
        low, high = points.min(axis=0) - margin, points.max(axis=0) + margin
        return tuple(np.clip(np.nan_to_num([low, high]) // 2 * 2, 0, size).astype(int).ravel())

    def _on_plane(self, grid: Complexes, height: float) -> Complexes:
        return onto_plane(self._camera, grid.ravel(), height).reshape(grid.shape)

    def _draw_thing(self, patch: Floats, thing: np.void, foot: Complexes, top: Complexes) -> None:
        """`foot` and `top` are where each pixel's ray meets the floor and the thing's height, from its centre."""
        look, pattern = self._look, self._pattern
        softness = np.hypot(look.blur, 0.3) * np.abs(top[1, 0] - top[0, 0])

        def paint(inside: Floats, colour: Floats | Rgb) -> None:
            """`inside` is the distance from the shape's edge; a Gaussian edge is close to this tanh."""
            cover = (0.5 + 0.5 * np.tanh(inside * (0.85 / softness))).astype(np.float32)
            patch[:] += cover[..., None] * (np.asarray(colour, np.float32) - patch)

        if thing["kind"] == BALL:
            paint(BALL_RADIUS - np.abs(top), look.papers[Colour.ORANGE])
            return
        foot, top = (plane * np.exp(-1j * float(thing["yaw"])) for plane in (foot, top))
        slices = foot + np.linspace(0, 1, 5)[:, None, None] * (top - foot)
        front = _BODY_FRONT if pattern.discs else _BODY_RADIUS
        paint(np.minimum(_BODY_RADIUS - np.abs(slices), front - slices.real).max(axis=0), look.plate)
        papers = [look.papers[Colour[name.upper()]] for name in pattern.ids[int(thing["id"])]]
        for disc, paper in zip(pattern.discs, papers, strict=False):
            paint(disc.radius - np.abs(top - complex(disc.x, disc.y)), paper)
        for sector, paper in zip(pattern.sectors, papers, strict=False):
            start, end = np.exp(-1j * np.radians([sector.start_degrees, sector.end_degrees]))
            paint(np.minimum.reduce([pattern.radius - np.abs(top), (top * start).imag, -(top * end).imag]), paper)
        paint(
            pattern.team_marker_radius - np.abs(top),
            look.papers[Colour.BLUE if thing["kind"] == BLUE else Colour.YELLOW],
        )

    def _draw_floor(self, field: Field) -> Bytes:
        camera, look = self._camera, self._look
        floor = np.full((camera.height, camera.width, 3), np.clip(look.surround, 0, 255), np.uint8)
        x, y = field.surface
        self._fill(floor, np.array([x + 1j * y, -x + 1j * y, -x - 1j * y, x - 1j * y]), look.carpet)
        for curve in field.polylines(0.05):
            centre = curve @ (1, 1j)
            side = np.gradient(centre)
            side *= 0.5j * field.line_width / np.abs(side)
            self._fill(floor, np.concatenate([centre + side, (centre - side)[::-1]]), look.line)
        return cv2.GaussianBlur(floor, (0, 0), look.blur, dst=floor)

    def _fill(self, floor: Bytes, polygon: Complexes, colour: Rgb) -> None:
        """The polygon is cut off just beyond the view, where the lens model still holds."""
        points = np.linspace(polygon, np.roll(polygon, -1), 1 + 200 // len(polygon), endpoint=False).T.ravel()
        eye = self._camera.position
        for x, y, z in self._inwards:
            points = _clipped(points, x * (points.real - eye[0]) + y * (points.imag - eye[1]) - z * eye[2])
        if len(points):
            pixels = project(self._camera, points, 0.0)
            corners = np.rint(np.column_stack([pixels.real, pixels.imag]) * 2**_SUBPIXEL_BITS).astype(np.int32)
            cv2.fillPoly(floor, [corners], np.clip(colour, 0, 255).tolist(), cv2.LINE_AA, _SUBPIXEL_BITS)

    def _expose(self, rgb: Floats, x0: int, y0: int) -> Floats:
        """Light, lens and sensor, for the part of the image that starts at (x0, y0)."""
        look, width, height = self._look, self._camera.width, self._camera.height
        y, x = np.ogrid[y0 : y0 + rgb.shape[0], x0 : x0 + rgb.shape[1]]
        falloff = 1 - look.vignetting * ((2 * x - width) ** 2 + (2 * y - height) ** 2) / (width**2 + height**2)
        mixing = (look.saturation * np.eye(3) + (1 - look.saturation) / 3) * look.light
        rgb = rgb @ mixing.astype(np.float32) * falloff[..., None].astype(np.float32)
        noise = np.float32(look.noise) * self._rng.standard_normal(rgb.shape, np.float32)
        return encode_part(rgb + noise, self._encoding)


def _view_normals(camera: Camera) -> Floats:
    """(4, 3), in the field's frame: inwards from the sides of a pyramid that holds all that the camera sees."""
    shares = np.linspace(-_BEYOND_VIEW, 1 + _BEYOND_VIEW, 9)
    x, y, z = unproject_pixels(
        pack(camera.lens), (camera.width * shares + 1j * camera.height * shares[:, None]).ravel()
    ).T
    across, down = (x / z)[z > 0], (y / z)[z > 0]
    normals = np.array([(1, 0, -across.min()), (-1, 0, across.max()), (0, 1, -down.min()), (0, -1, down.max())])
    return normals @ camera.field_from_camera.T


def _clipped(polygon: Complexes, depths: Floats) -> Complexes:
    """The part in which a linear function, whose values at the corners are `depths`, is positive."""
    following = np.roll(depths, -1)
    crosses = (depths > 0) != (following > 0)
    crossings = polygon + (np.roll(polygon, -1) - polygon) * depths / np.where(crosses, depths - following, 1)
    return np.column_stack([polygon, crossings])[np.column_stack([depths > 0, crosses])]
