"""The part of a rig file that holds the paper's neural network. The code that trains and runs it is in `paper/`."""

from functools import cached_property
from typing import TYPE_CHECKING, Annotated

import pydantic

from robocal_ros.schema import Schema

if TYPE_CHECKING:
    from robocal_ros.stereo.paper.predictor import Predictor

Matrix = tuple[tuple[float, ...], ...]

CUBIC_TERMS = 20  # The number of terms in a cubic polynomial of x, y and z.


class Region(Schema):
    """The space in which a network can be trusted. `paper/region.py` explains the two tests."""

    centre: tuple[float, float, float]
    radius: pydantic.PositiveFloat
    """Metres. The cubic terms are those of (point - centre) / radius."""
    tolerance: pydantic.PositiveFloat
    """Metres: the largest estimated error of an answer that is trusted."""
    leverage: Matrix
    """Multiplies the cubic terms. The result is shorter than 1 for a point among the samples."""
    numerators: Annotated[Matrix, pydantic.Field(min_length=4)]
    depths: Matrix
    """Each pixel coordinate is a cubic polynomial (a row of `numerators`) divided by a linear one (a row of this)."""
    metric: Matrix
    """Multiplies a difference of pixel coordinates. The length of the result is in metres."""

    @pydantic.model_validator(mode="after")
    def _check_shapes(self) -> "Region":
        inputs = len(self.numerators)
        _check_shape("leverage", self.leverage, CUBIC_TERMS, CUBIC_TERMS)
        _check_shape("numerators", self.numerators, inputs, CUBIC_TERMS)
        _check_shape("depths", self.depths, inputs, 4)
        _check_shape("metric", self.metric, inputs, inputs)
        return self


class Network(Schema):
    layers: tuple[Matrix, ...] = pydantic.Field(min_length=2)
    """A row for each node: its weights, then its bias. Pixels go in, metres come out, and hidden nodes apply tanh."""
    region: Region

    @pydantic.model_validator(mode="after")
    def _check_shapes(self) -> "Network":
        *hidden, _ = self.topology[1:]
        if self.inputs % 2 or not all(hidden):
            raise ValueError("a network needs two inputs for each camera and a node in each layer; fit it again")
        for index, (before, nodes) in enumerate(zip((self.inputs, *hidden), (*hidden, 3), strict=True)):
            _check_shape(f"layers.{index}", self.layers[index], nodes, before + 1)
        return self

    @property
    def inputs(self) -> int:
        """Two for each camera."""
        return len(self.region.numerators)

    @property
    def topology(self) -> tuple[int, ...]:
        """The number of nodes in each layer, inputs first."""
        return self.inputs, *map(len, self.layers)

    @cached_property
    def predictor(self) -> "Predictor":
        from robocal_ros.stereo.paper.predictor import Predictor

        return Predictor(self)


def _check_shape(name: str, matrix: Matrix, rows: int, columns: int) -> None:
    if len(matrix) != rows or any(len(row) != columns for row in matrix):
        raise ValueError(f"'{name}' must have {rows} rows of {columns} numbers; fit the network again")
