"""A soccer field: the sizes in its file, and the markings that they imply.

The origin is the centre spot, x runs along the length, and everything is in metres and radians.
"""

from typing import Annotated, Literal

import numpy as np
import pydantic

from robocal_ros.arrays import Floats
from robocal_ros.schema import Schema

MAX_SIZE = 150.0  # Metres. Above any pitch, and below any field that is typed in millimetres or centimetres.
MOST_EXTRAS = 100  # Further lines, arcs or marks, of each kind. A league's field has a few.

Size = Annotated[float, pydantic.Field(ge=1e-4, le=MAX_SIZE)]
Gap = Annotated[float, pydantic.Field(ge=0, le=MAX_SIZE)]
Coordinate = Annotated[float, pydantic.Field(ge=-MAX_SIZE, le=MAX_SIZE)]
Point = tuple[Coordinate, Coordinate]


class Area(Schema):
    depth: Size
    width: Size


class Margin(Schema):
    """How far the playing surface reaches beyond the outline."""

    touch_line: Gap = 0.5
    goal_line: Gap = 0.5


class Line(Schema):
    start: Point
    end: Point

    @pydantic.model_validator(mode="after")
    def _has_length(self) -> "Line":
        if self.start == self.end:
            raise ValueError("a line must end away from its start; a spot belongs under 'marks'")
        return self


class Arc(Schema):
    """Anticlockwise from `start` to `end`."""

    centre: Point
    radius: Size
    start: float = 0.0
    end: float = 2 * np.pi

    @pydantic.model_validator(mode="after")
    def _in_radians(self) -> "Arc":
        if max(abs(self.start), abs(self.end)) > 4 * np.pi:
            raise ValueError("an arc's 'start' and 'end' are in radians, not degrees")
        return self


class Field(Schema):
    format_version: Literal[1] = 1
    length: Size
    width: Size
    line_width: Size
    border_width: Size | None = None  # The width of the outline, where it differs from the other lines'.
    measured_to: Literal["line_centres", "outer_edges"] = "line_centres"
    centre_circle_radius: Size | None = None
    penalty_area: Area | None = None
    goal_area: Area | None = None
    corner_arc_radius: Size | None = None
    penalty_mark: Size | None = None  # Its distance from the goal line.
    goal: Area | None = None
    margin: Margin = Margin()
    lines: tuple[Line, ...] = pydantic.Field((), max_length=MOST_EXTRAS)
    arcs: tuple[Arc, ...] = pydantic.Field((), max_length=MOST_EXTRAS)
    marks: tuple[Point, ...] = pydantic.Field((), max_length=MOST_EXTRAS)

    @pydantic.model_validator(mode="after")
    def _markings_fit(self) -> "Field":
        for name in ("centre_circle_radius", "corner_arc_radius", "penalty_mark"):
            if (getattr(self, name) or 0) > self.length / 2:
                raise ValueError(f"'{name}' does not fit on the field; sizes are in metres")
        for name, area in (("penalty_area", self.penalty_area), ("goal_area", self.goal_area), ("goal", self.goal)):
            if area and (area.width > self.width or area.depth > self.length / 2):
                raise ValueError(f"'{name}' does not fit on the field; sizes are in metres")
        if max(self.line_width, self.border_width or 0) > min(self.length, self.width) / 10:
            raise ValueError("the lines are too wide for the field; sizes are in metres")
        return self

    def _inset(self, line_width: float) -> float:
        """From where a size is measured to the centre of the line."""
        return line_width / 2 if self.measured_to == "outer_edges" else 0.0

    @property
    def corner(self) -> tuple[float, float]:
        """Where the centres of the goal line and the touch line meet, in the positive quadrant."""
        inset = self._inset(self.border_width or self.line_width)
        return self.length / 2 - inset, self.width / 2 - inset

    def straight_lines(self) -> Floats:
        """(n, 5): x0, y0, x1, y1 of each line's centre, and its width."""
        x, y = self.corner
        border, width = self.border_width or self.line_width, self.line_width
        inset = self._inset(width)
        lines = [(0.0, -y, 0.0, y, width)]
        for side in (-1, 1):
            lines += [(-x, side * y, x, side * y, border), (side * x, -y, side * x, y, border)]
            for area in filter(None, (self.penalty_area, self.goal_area)):
                front, half = side * (self.length / 2 - area.depth + inset), area.width / 2 - inset
                lines.append((front, -half, front, half, width))
                lines += [(front, edge, side * x, edge, width) for edge in (-half, half)]
        return np.array(lines + [(*line.start, *line.end, width) for line in self.lines])

    def circular_lines(self) -> Floats:
        """(n, 6): x, y, radius of each arc's centre line, its start and end angle (end > start), and its width."""
        inset = self._inset(self.line_width)
        arcs = [(*arc.centre, arc.radius - inset, arc.start, arc.end) for arc in self.arcs]
        if self.centre_circle_radius:
            arcs.append((0.0, 0.0, self.centre_circle_radius - inset, 0.0, 2 * np.pi))
        if self.corner_arc_radius:
            for quarter, (x, y) in enumerate(((-1, -1), (1, -1), (1, 1), (-1, 1))):
                angles = quarter * np.pi / 2, (quarter + 1) * np.pi / 2
                arcs.append((x * self.length / 2, y * self.width / 2, self.corner_arc_radius - inset, *angles))
        rows = [(x, y, r, a, a + ((b - a) % (2 * np.pi) or 2 * np.pi), self.line_width) for x, y, r, a, b in arcs]
        return np.array(rows).reshape(-1, 6)

    def spots(self) -> Floats:
        """(n, 2): the penalty marks and any further marks."""
        penalty = [(side * (self.length / 2 - self.penalty_mark), 0.0) for side in (-1, 1) if self.penalty_mark]
        return np.array([*penalty, *self.marks]).reshape(-1, 2)

    def polylines(self, spacing: float) -> list[Floats]:
        """Every line and arc as (n, 2) points along its centre, at most `spacing` apart."""
        curves = []
        for line in self.straight_lines():
            curves.append(np.linspace(line[:2], line[2:4], 2 + int(np.hypot(*(line[2:4] - line[:2])) / spacing)))
        for x, y, radius, start, end, _ in self.circular_lines():
            angles = np.linspace(start, end, 2 + int(radius * (end - start) / spacing))
            curves.append(np.column_stack([x + radius * np.cos(angles), y + radius * np.sin(angles)]))
        return curves

    def grid(self, count: int) -> Floats:
        """(count², 2) points spread evenly within the outline."""
        steps = (2 * np.arange(count) + 1) / count - 1
        return np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2) * self.corner

    def farthest_corner(self, poses: Floats) -> float:
        """Metres to the farthest corner of the field from a (3,) pose, or from the worst of (n, 3) poses."""
        return float(np.linalg.norm(np.abs(poses[..., :2]) + self.corner, axis=-1).max())

    @property
    def surface(self) -> tuple[float, float]:
        """How far the playing surface reaches in x and y, margins included."""
        return self.length / 2 + self.margin.goal_line, self.width / 2 + self.margin.touch_line
