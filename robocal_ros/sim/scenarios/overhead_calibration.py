"""Random overhead cameras in random halls, and field files for the real pictures."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from robocal_ros.arrays import Bytes, Complexes
from robocal_ros.files.camera_file import placed_camera
from robocal_ros.files.documents import read_field
from robocal_ros.geometry.camera import Camera, floor_pixels, onto_plane, project
from robocal_ros.geometry.field import Arc, Area, Field, Line
from robocal_ros.geometry.lens import Lens
from robocal_ros.imaging.decode import to_bgr
from robocal_ros.imaging.frame import Frame
from robocal_ros.overhead.calibration.result import OverheadCalibration
from robocal_ros.overhead.calibration.settings import OverheadCalibrationSettings
from robocal_ros.overhead.calibration.view import overhead_view
from robocal_ros.overhead.detections import BLUE, DETECTION, YELLOW
from robocal_ros.overhead.pattern import read_pattern_file
from robocal_ros.sim.overhead_render import Look, Renderer
from robocal_ros.sim.scenarios.venues import jpeg
from robocal_ros.sim.sensor import encode

ROBOT_HEIGHT = 0.15  # Metres: the most that the rules allow.
SIZES = (640, 480), (780, 580), (1280, 720), (1280, 1024), (1920, 1080), (2448, 2048)  # Pixels.
CARPETS = (40, 105, 55), (25, 60, 35), (45, 45, 48), (70, 140, 70), (90, 95, 100), (40, 60, 110)  # RGB.
PARTS = {"whole": ["whole"], "half": ["+x", "-x"], "quarter": ["+x+y", "+x-y", "-x+y", "-x-y"]}
LAB = Field(length=4.5, width=3.2, line_width=0.018, centre_circle_radius=0.4, penalty_area=Area(depth=0.6, width=1.3))


@dataclass(frozen=True)
class OverheadCase:
    bgr: Bytes
    camera: Camera
    field: Field
    settings: OverheadCalibrationSettings


def random_camera(rng: np.random.Generator, field: Field, side: complex, slant: float, size: tuple[int, int]) -> Camera:
    """A camera that just sees that part of the field, with its long side along the image's."""
    signs = np.array([side.real, side.imag])
    width, height = size
    middle, half = signs * field.corner / 2, np.divide(field.corner, 1 + np.abs(signs))
    box = complex(*middle) + (np.linspace(-1, 1, 9) * half[0] + 1j * np.linspace(-1, 1, 9)[:, None] * half[1]).ravel()
    roll = rng.normal(0, 0.08) + (half[1] > half[0]) * np.pi / 2 + rng.integers(2) * np.pi * bool(side)
    lean = slant * np.exp(2j * np.pi * rng.random())
    turn = Rotation.from_rotvec([lean.real, lean.imag, 0]) * Rotation.from_euler("xz", [np.pi, roll])
    rotation = np.ascontiguousarray(turn.as_matrix())
    radius = np.hypot(width, height) / 2
    focal = radius * rng.uniform(0.85, 2)
    k1 = rng.uniform(-0.2, 0.08)
    fill = rng.uniform(0.75, 0.97)
    centre = np.array(size) / 2 + rng.normal(0, 0.015 * radius, 2)
    ratio = focal / radius
    k2 = rng.uniform(0.6, 2) * k1**2
    distortion = np.array([k1 * ratio**2, k2 * ratio**4, *rng.normal(0, 4e-4, 2), 0, 0, 0, 0])
    lens = Lens(np.array([[focal, 0, centre[0]], [0, focal, centre[1]], [0, 0, 1]]), distortion, False)
    aim = np.array([*middle + rng.normal(0, 0.03, 2) * half, 0])
    for distance in np.geomspace(1.5, 60, 200):
        camera = Camera(width, height, lens, rotation, aim - distance * rotation[:, 2])
        if (np.abs(floor_pixels(camera, box[:, None].view(float)) / size - 0.5) < fill / 2).all():
            break
    return camera


def photograph(
    rng: np.random.Generator, camera: Camera, field: Field, missing_line: int = -1, laid_to: float = 0.0
) -> Bytes:
    """The field in a random hall, with robots on it and clutter beside it; without the line `missing_line`.

    Each straight line is out of place by about `laid_to` metres.
    """
    carpet = CARPETS[rng.integers(len(CARPETS))]
    size = (camera.width, camera.height)
    scene = Look(carpet, tuple(rng.uniform(20, 160, 3)), vignetting=rng.uniform(0, 0.55), noise=0.0)
    things = np.zeros(rng.integers(6, 23), DETECTION)
    things["kind"], things["id"] = np.resize([BLUE, YELLOW], len(things)), np.arange(len(things)) // 2
    things["x"], things["y"], things["yaw"] = (rng.uniform(-1, 1, (len(things), 3)) * (*field.corner, np.pi)).T
    things["z"] = ROBOT_HEIGHT
    things = things[np.isfinite(floor_pixels(camera, np.column_stack([things["x"], things["y"]]))[:, 0])]
    rgb = _floor(rng, camera, field, scene, missing_line, laid_to)
    # The robots are drawn on black and on white. The difference tells how much of the floor shows in each pixel.
    no_field = Field(length=0.01, width=0.01, line_width=1e-4, margin={"touch_line": 0.01, "goal_line": 0.01})
    on_black, on_white = (
        Renderer(
            camera, no_field, read_pattern_file("league"), Look(grey, grey, grey, vignetting=0, noise=0), "rgb8", 0
        )
        .render(things)
        .pixels.astype(np.float32)
        for grey in ((0, 0, 0), (255, 255, 255))
    )
    rgb = on_black + rgb * (on_white - on_black) / 255
    v, u = np.ogrid[-1 : 1 : 1j * size[1], -1 : 1 : 1j * size[0]]
    light = ((1 - scene.vignetting * (u**2 + v**2) / 2) * rng.uniform(0.6, 1.1)).astype(np.float32)
    rgb = cv2.GaussianBlur(rgb, (0, 0), rng.uniform(0.4, 1)) * light[..., None]
    rgb += np.float32(rng.uniform(1, 3.5)) * rng.standard_normal(rgb.shape, np.float32)
    encoding = ("bayer_rggb8", "rgb8", "yuyv")[rng.integers(3)]
    frame = Frame.from_array(encode(rgb, encoding), encoding)
    return to_bgr(jpeg(frame, 80) if encoding == "rgb8" else frame)


def _floor(
    rng: np.random.Generator, camera: Camera, field: Field, scene: Look, missing_line: int, laid_to: float
) -> np.ndarray:
    """Each pixel is cast onto the floor, so that thin lines have their exact place and brightness at any slant."""
    grid = np.arange(camera.width) + 1j * np.arange(camera.height)[:, None]
    ground = np.nan_to_num(onto_plane(camera, grid.ravel(), 0.0), nan=1e3).reshape(grid.shape).astype(np.complex64)
    x, y = field.surface
    rgb = np.full((*grid.shape, 3), scene.surround, np.float32)
    for _ in range(40):
        start, colour = rng.uniform(0, 1, 2) * grid.shape[::-1], rng.uniform(0, 255, 3).tolist()
        ends = np.array([start, start + rng.normal(0, 0.08 * camera.width, 2)]).astype(int).tolist()
        cv2.line(rgb, *ends, colour, int(rng.choice([2, 4, 30])))
    rgb[(np.abs(ground.real) < x) & (np.abs(ground.imag) < y)] = scene.carpet
    barriers = [(-x, y, x, y, 0.02), (-x, -y, x, -y, 0.02), (x, -y, x, y, 0.02), (-x, -y, -x, y, 0.02)]
    lines = [*field.straight_lines(), *barriers * int(rng.integers(2))]
    paint = np.zeros(grid.shape, np.float32)
    steps = [np.gradient(ground, axis=axis) for axis in (0, 1)]

    def stroke(near: np.ndarray, across: np.ndarray, normals: Complexes | complex, width: float) -> None:
        pixel = np.hypot(*((step[near] / normals).real for step in steps)) + 1e-9
        edges = (np.tanh(1.7 * (across + side * width / 2) / pixel) for side in (1, -1))
        paint[near] = np.maximum(paint[near], np.subtract(*edges) / 2)

    for index, (x0, y0, x1, y1, width) in enumerate(lines):
        (x0, y0, x1, y1) = (x0, y0, x1, y1) + laid_to * (rng.normal(0, 0.5, 4) + np.tile(rng.normal(0, 1, 2), 2))
        along = complex(x1 - x0, y1 - y0)
        local = (ground - np.complex64(complex(x0 + x1, y0 + y1) / 2)) * np.complex64(abs(along) / along)
        near = (np.abs(local.real) < (abs(along) + width) / 2) & (np.abs(local.imag) < 0.15) & (index != missing_line)
        stroke(near, local.imag[near], 1j * along / abs(along), width)
    for cx, cy, radius, _, _, width in field.circular_lines():
        local = ground - complex(cx, cy)
        near = np.abs(np.abs(local) - radius) < 0.15
        stroke(near, np.abs(local[near]) - radius, local[near] / np.abs(local[near]), width)
    return rgb + paint[..., None] * (np.array(scene.line, np.float32) - rgb)


def random_venue(
    seed: int,
    kind: str,
    slants: tuple[float, float] = (0, 8),
    missing: bool = False,
    laid_to: float = 0.0,
    sizes: Sequence[tuple[int, int]] = SIZES,
) -> OverheadCase:
    """`slants` are degrees. A whole Division A field needs more pixels than small cameras have."""
    rng = np.random.default_rng(seed)
    size = sizes[int(rng.integers(len(sizes)))]
    part = str(rng.choice(PARTS[kind]))
    names = ["ssl_div_b", "ssl_div_a" if kind != "whole" or size[1] > 1000 else "ssl_div_b", "lab"]
    name = names[rng.integers(2 if kind == "quarter" else 3)]
    field = LAB if name == "lab" else read_field(name)
    side = OverheadCalibrationSettings(part=part).side
    camera = random_camera(rng, field, side, np.radians(rng.uniform(*slants)), size)
    seen = [i for i, curve in enumerate(field.polylines(0.1)) if np.isfinite(floor_pixels(camera, curve)).sum() > 10]
    missing_line = int(rng.choice([i for i in seen if i < len(field.straight_lines())])) if missing else -1
    settings = OverheadCalibrationSettings(height=min(camera.position[2], 30), part=part)
    return OverheadCase(photograph(rng, camera, field, missing_line, laid_to), camera, field, settings)


def robot_error(venue: OverheadCase, calibration: OverheadCalibration) -> float:
    """Metres RMS, for robots all over the stated part of the field."""
    x, y = venue.field.corner
    side = venue.settings.side
    grid = (np.linspace(-x, x, 31) + 1j * np.linspace(-y, y, 21)[:, None]).ravel()
    grid = grid[(grid.real * side.real >= 0) & (grid.imag * side.imag >= 0)]
    found = onto_plane(placed_camera(calibration)[0], project(venue.camera, grid, ROBOT_HEIGHT), ROBOT_HEIGHT)
    return float(np.sqrt(np.mean(np.nan_to_num(np.abs(found - grid), nan=10) ** 2)))


def rounded_field(length: float, width: float, line_width: float, radius: float, centre_line: bool) -> Field:
    """As the league's rules had it until 2017: each defence area is two quarter circles and a stretch of 35 cm."""
    x, y, quarter = length / 2, 0.175, np.pi / 2
    lines = [Line(start=(side * (x - radius), -y), end=(side * (x - radius), y)) for side in (-1, 1)]
    lines += [Line(start=(-x, 0), end=(x, 0))] * centre_line
    centres = enumerate([(-x, y), (x, y), (x, -y), (-x, -y)])
    arcs = [Arc(centre=centre, radius=radius, start=i * quarter, end=(i + 1) * quarter) for i, centre in centres]
    return Field(length=length, width=width, line_width=line_width, centre_circle_radius=0.5, lines=lines, arcs=arcs)


# A field and a camera height in metres for each real picture. The heights and the last field's scale are guesses, on
# which the drawn lines do not depend. That field's proportions were measured in the picture.
REAL = {
    **{f"quad_cam{i}_00000.png": (rounded_field(6.05, 4.05, 0.02, 0.8, True), 2.5) for i in range(3)},
    "ssl-field-2008.jpg": (rounded_field(6.1, 4.2, 0.01, 0.5, False), 4.0),
    "oblique_empty_field.png": (
        Field(length=2.7, width=2, line_width=0.019, penalty_area=Area(depth=0.4, width=0.79)),
        0,
    ),
}


def drawn_error(bgr: Bytes, calibration: OverheadCalibration, field: Field) -> float:
    """Pixels: the median distance from the drawn field of all line points on it, stray ones included."""
    camera = placed_camera(calibration)[0]
    pixels = overhead_view(bgr).pixels
    drawn, ground = floor_pixels(camera, np.vstack(field.polylines(0.0005))), onto_plane(camera, pixels, 0.0)
    pixels = pixels[(np.abs(ground.real) < field.corner[0] + 0.1) & (np.abs(ground.imag) < field.corner[1] + 0.1)]
    return float(np.median(cKDTree(drawn[np.isfinite(drawn[:, 0])]).query(pixels[:, None].view(float))[0]))
