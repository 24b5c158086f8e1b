"""Robots and a ball that move about under an overhead camera."""

import numpy as np
from scipy.spatial.transform import Rotation

from robocal_ros.arrays import Table
from robocal_ros.files.documents import read_field
from robocal_ros.geometry.camera import Camera, onto_plane, project
from robocal_ros.geometry.lens import Lens
from robocal_ros.overhead.detections import BALL, BLUE, DETECTION, YELLOW
from robocal_ros.overhead.pattern import BALL_RADIUS, read_pattern_file
from robocal_ros.sim.overhead_render import Look, Renderer
from robocal_ros.sim.scene import Shot

FIELD = "ssl_div_b"
_TOUCHING = 0.09  # Metres: a robot's radius. Two robots that are this far from their common middle touch.


def hanging_camera(
    width: int = 2448, height: int = 2048, metres_per_pixel: float = 0.0041, above: float = 6.0, slant: float = 0.02
) -> Camera:
    """A camera with a barrel lens that looks at the centre spot, `slant` radians from straight down."""
    focal = above / metres_per_pixel
    matrix = np.array([[focal, 0, width / 2 - 3.1], [0, focal, height / 2 + 2.4], [0, 0, 1]])
    lens = Lens(matrix, np.array([-0.1, 0.025, 0, 0, 0, 0, 0, 0]), False)
    rotation = np.ascontiguousarray(Rotation.from_euler("xz", [np.pi + slant, 0.015]).as_matrix())
    return Camera(width, height, lens, rotation, -above * rotation[:, 2])


class OverheadScene:
    """The view is divided into cells, in each of which one thing circles. Every third cell has two touching robots."""

    def __init__(
        self,
        camera: Camera | None = None,
        look: Look | None = None,
        robots: int = 22,
        encoding: str = "bayer_rggb8",
        pattern: str = "league",
        heights: tuple[float, float] = (0.15, 0.15),
        seed: int = 0,
    ) -> None:
        """`heights` are those of the blue and the yellow team."""
        self.camera = camera = camera or hanging_camera()
        field = read_field(FIELD)
        layout = read_pattern_file(pattern)
        rng = np.random.default_rng(seed)
        self._renderer = Renderer(camera, field, layout, look or Look(), encoding, seed)

        things = np.zeros(robots + 1, DETECTION)
        things["kind"] = [*np.resize([BLUE, YELLOW], robots), BALL]
        things["id"][:-1] = np.resize(rng.permutation(list(layout.ids)), robots + 7)[
            np.arange(robots) // 2 + np.arange(robots) % 2 * 7
        ]
        things["z"] = np.array([BALL_RADIUS, *heights])[things["kind"]]
        things["confidence"] = 1
        self._things = things

        corners = np.array([0, camera.width, 1j * camera.height, camera.width + 1j * camera.height])
        view = onto_plane(camera, corners, max(heights))
        half = np.minimum([np.abs(view.real).min() * 0.9, np.abs(view.imag).min() * 0.9], field.corner)
        index = np.arange(robots + 1)
        follows_partner = (index % 4 == 1) & (index < robots)
        cell = np.cumsum(~follows_partner) - 1
        rows = max(round(np.sqrt((cell[-1] + 1) * half[1] / half[0])), 1)
        size = 2 * half / (cell[-1] // rows + 1, rows)
        place = rng.permutation(cell[-1] + 1)[cell]
        self._homes = ((np.column_stack([place // rows, place % rows]) + 0.5) * size - half) @ (1, 1j)
        self._orbit = max(size.min() / 2 - 2 * _TOUCHING, 0.0)
        self._pair_offsets = _TOUCHING * (np.roll(follows_partner, -1).astype(float) - follows_partner)
        self._phases, self._rates = (
            rng.uniform(0, 7, (2, robots + 1))[:, cell],
            rng.uniform(-2, 2, (2, robots + 1))[:, cell],
        )
        self._yaws, self._spins = rng.uniform(0, 7, robots + 1), rng.uniform(-3, 3, robots + 1)

    def truth(self, time: float) -> Table:
        """DETECTION rows, in no particular order."""
        things = self._things.copy()
        turns = np.exp(1j * (self._phases + self._rates * time))
        points = self._homes + self._orbit * turns[0] + self._pair_offsets * turns[1]
        facing = np.exp(1j * (self._yaws + self._spins * time))
        things["x"], things["y"], things["yaw"] = points.real, points.imag, np.angle(facing)
        for thing, at, ahead in zip(things, points, 0.01 * facing, strict=True):
            pixel, nose, left = project(self.camera, at + ahead * np.array([0, 1, 1j]), float(thing["z"]))
            # The pattern's rotation in the image. A slanted view turns its two axes by different angles.
            heading = np.angle(nose - pixel + 1j * (left - pixel))
            thing["u"], thing["v"], thing["image_heading"] = pixel.real, pixel.imag, heading
        return things

    def shot(self, time: float) -> Shot:
        truth = self.truth(time)
        return Shot(self._renderer.render(truth), truth)
