"""Rigid bodies: their markers' places and colours, and the file that keeps them."""

from collections.abc import Iterator
from functools import cached_property
from itertools import permutations
from typing import Annotated, Literal

import numpy as np
import pydantic
from scipy.spatial.distance import cdist, pdist

from robocal_ros.arrays import Floats, Ints
from robocal_ros.geometry.rigid import align, apply
from robocal_ros.schema import Schema

MOST_MARKERS, MOST_BODIES = 8, 16
NAME = r"[A-Za-z](_?[A-Za-z0-9]){0,39}"
"""What can be part of a topic's name."""

_ALIKE = 0.005
"""Metres. Cameras cannot tell layouts apart that differ by less."""
_THINNEST = 0.01
"""Metres off a common line from which markers show the roll about that line."""


class Marker(Schema):
    position: tuple[float, float, float]
    color: int = pydantic.Field(ge=0, le=255)


class Body(Schema):
    markers: tuple[Marker, ...] = pydantic.Field(min_length=1, max_length=MOST_MARKERS)

    @classmethod
    def around(cls, positions: Floats, colours: Ints) -> "Body":
        """With its origin at the markers' centroid, and the axes that `positions` have."""
        offsets = (positions - positions.mean(axis=0)).round(5).tolist()
        return cls(markers=[Marker(position=p, color=c) for p, c in zip(offsets, colours.tolist(), strict=True)])

    @cached_property
    def model(self) -> Floats:
        """(markers, 3). Where attitude is open, only the centroid has a known place, so that is the origin."""
        positions = np.array([marker.position for marker in self.markers])
        return positions if self.shows_attitude else positions - positions.mean(axis=0)

    @cached_property
    def colours(self) -> Ints:
        return np.array([marker.color for marker in self.markers], np.int64)

    @cached_property
    def shows_attitude(self) -> bool:
        positions = np.array([marker.position for marker in self.markers])
        return len(positions) > 2 and bool(np.linalg.svd(positions - positions.mean(axis=0))[1][1] > _THINNEST)


class BodyFile(Schema, title="body file"):
    format_version: Literal[1] = 1
    bodies: dict[Annotated[str, pydantic.Field(pattern=f"^{NAME}$")], Body] = pydantic.Field({}, max_length=MOST_BODIES)

    @pydantic.model_validator(mode="after")
    def _distinct(self) -> "BodyFile":
        for name, body in self.bodies.items():
            if pdist(body.model).min(initial=np.inf) < 2 * _ALIKE:
                raise ValueError(f"two markers of '{name}' are less than {2e3 * _ALIKE:g} mm apart; remove one")
            # Turned upside down it may look the same, since an aircraft is found upright.
            turns = (motion for order, motion in _overlays(body, body) if order != sorted(order))
            if body.shows_attitude and any(motion[2, 2] > 0 for motion in turns):
                raise ValueError(f"'{name}' looks the same when it is turned, so its heading is open; move one marker")
        for (name, body), (other_name, other) in permutations(self.bodies.items(), 2):
            if any(True for _ in _overlays(body, other)):
                raise ValueError(f"'{name}' cannot be told from '{other_name}'; move a marker, or change a colour")
        return self


def _overlays(body: Body, other: Body) -> Iterator[tuple[list[int], Floats]]:
    """Each way to lay all of a body's markers on markers of the other: which ones, and the motion."""
    own, others = cdist(body.model, body.model), cdist(other.model, other.model)
    orders: list[list[int]] = [[]]
    for marker, colour in enumerate(body.colours):
        orders = [
            [*order, onto]
            for order in orders
            for onto in np.flatnonzero(other.colours == colour).tolist()
            if onto not in order and (np.abs(others[onto, order] - own[marker, :marker]) < _ALIKE).all()
        ]
    for order in orders:
        motion = align(body.model, other.model[order])
        if np.abs(apply(motion, body.model) - other.model[order]).max() < _ALIKE:
            yield order, motion
