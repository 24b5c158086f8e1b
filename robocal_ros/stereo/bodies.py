"""Rigid bodies: their markers' places and colours, and the file that keeps them."""

from collections.abc import Iterator
from functools import cached_property
from itertools import permutations
from typing import Annotated, Literal

import numpy as np
import pydantic

from robocal_ros.arrays import Floats, Ints
from robocal_ros.geometry.rigid import align, apply
from robocal_ros.schema import Schema

MAX_MARKERS = 8  # On one body. The number of triangles to try grows with the cube of this.
MAX_BODIES = 16  # Four markers each then fill the 64 blobs that a frame may have.
NAME = r"[A-Za-z](_?[A-Za-z0-9]){0,39}"  # What can be part of a topic's name.

_RESOLUTION = 0.005  # Metres. Cameras cannot tell apart layouts that differ by less.
_MIN_WIDTH = 0.01  # Metres. Markers that lie nearer to one line do not show the rotation about it.


class Marker(Schema):
    position: tuple[float, float, float]  # Metres, in the body's frame.
    color: int = pydantic.Field(ge=0, le=255)


class Body(Schema):
    markers: tuple[Marker, ...] = pydantic.Field(min_length=1, max_length=MAX_MARKERS)

    @classmethod
    def around(cls, positions: Floats, colours: Ints) -> "Body":
        """The body with these (n, 3) markers. Its origin is their centroid, and its axes are those of `positions`."""
        offsets = (positions - positions.mean(axis=0)).round(5).tolist()
        return cls(markers=[Marker(position=p, color=c) for p, c in zip(offsets, colours.tolist(), strict=True)])

    @cached_property
    def model(self) -> Floats:
        """(markers, 3) in metres. Without attitude only the centroid can be located, so that becomes the origin."""
        positions = np.array([marker.position for marker in self.markers])
        return positions if self.shows_attitude else positions - positions.mean(axis=0)

    @cached_property
    def colours(self) -> Ints:
        return np.array([marker.color for marker in self.markers], np.int64)

    @cached_property
    def shows_attitude(self) -> bool:
        """Whether its markers fix all three rotations."""
        positions = np.array([marker.position for marker in self.markers])
        return len(positions) > 2 and bool(np.linalg.svd(positions - positions.mean(axis=0))[1][1] > _MIN_WIDTH)


class BodyFile(Schema, title="body file"):
    format_version: Literal[1] = 1
    bodies: dict[Annotated[str, pydantic.Field(pattern=f"^{NAME}$")], Body] = pydantic.Field({}, max_length=MAX_BODIES)

    @pydantic.model_validator(mode="after")
    def _distinct(self) -> "BodyFile":
        for name, body in self.bodies.items():
            if distance_matrix(body.model)[np.triu_indices(len(body.markers), 1)].min(initial=np.inf) < 2 * _RESOLUTION:
                raise ValueError(f"two markers of '{name}' are less than {2e3 * _RESOLUTION:g} mm apart; remove one")
            # It may look the same upside down, because an aircraft is taken to be upright when it is found.
            turns = (transform for order, transform in _overlays(body, body) if order != sorted(order))
            if body.shows_attitude and any(transform[2, 2] > 0 for transform in turns):
                raise ValueError(f"'{name}' looks the same when it is turned, so its heading is open; move one marker")
        for (name, body), (other_name, other) in permutations(self.bodies.items(), 2):
            if any(True for _ in _overlays(body, other)):
                raise ValueError(f"'{name}' cannot be told from '{other_name}'; move a marker, or change a colour")
        return self


def distance_matrix(points: Floats) -> Floats:
    """(n, n) for (n, 3) points. SciPy has this too, but would add to the start-up time of the positioner's node."""
    return np.linalg.norm(points[:, None] - points, axis=2)


def _overlays(body: Body, other: Body) -> Iterator[tuple[list[int], Floats]]:
    """Each way to lay all of a body's markers on markers of the other: which ones, and the (3, 4) transform."""
    own, others = distance_matrix(body.model), distance_matrix(other.model)
    orders: list[list[int]] = [[]]
    for marker, colour in enumerate(body.colours):
        orders = [
            [*order, onto]
            for order in orders
            for onto in np.flatnonzero(other.colours == colour).tolist()
            if onto not in order and (np.abs(others[onto, order] - own[marker, :marker]) < _RESOLUTION).all()
        ]
    for order in orders:
        transform = align(body.model, other.model[order])
        if np.abs(apply(transform, body.model) - other.model[order]).max() < _RESOLUTION:
            yield order, transform
