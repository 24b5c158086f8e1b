"""A feed-forward network from pixels to a point, as plain data."""

from functools import cached_property

import numpy as np
import pydantic

from robocal_ros.arrays import Bools, Complexes, Floats
from robocal_ros.errors import SettingError
from robocal_ros.schema import Schema
from robocal_ros.stereo.paper.layers import Topology, outputs
from robocal_ros.stereo.paper.region import Matrix, Packed, Region, check_shape


def coordinates_of(pixels: Complexes) -> Floats:
    """A network's inputs, u1, v1, u2, v2..., from (n, cameras) pixels."""
    return np.ascontiguousarray(pixels, np.complex128).view(np.float64)


class Network(Schema):
    layers: tuple[Matrix, ...] = pydantic.Field(min_length=2)
    """A row for each node: its weights, then its bias. Pixels go in, metres come out, and hidden nodes apply tanh."""
    region: Region

    @pydantic.model_validator(mode="after")
    def _shaped(self) -> "Network":
        *hidden, _ = self.topology[1:]
        if self.inputs % 2 or not all(hidden):
            raise ValueError("a network needs two inputs for each camera and a node in each layer; fit it again")
        for index, (before, nodes) in enumerate(zip((self.inputs, *hidden), (*hidden, 3), strict=True)):
            check_shape(f"layers.{index}", self.layers[index], nodes, before + 1)
        return self

    @property
    def inputs(self) -> int:
        """Two for each camera."""
        return len(self.region.numerators)

    @property
    def topology(self) -> Topology:
        return self.inputs, *map(len, self.layers)

    @cached_property
    def _packed(self) -> Packed:
        return Packed(np.concatenate([np.ravel(layer) for layer in self.layers]), np.array(self.topology))

    def predict(self, pixels: Complexes) -> Floats:
        """(n, 3) metres from (n, cameras) pixels; NaN unless every camera sees the point."""
        weights, sizes = self._packed.arrays
        if pixels.ndim != 2 or 2 * pixels.shape[1] != sizes[0]:
            raise SettingError(f"the network is trained for {self.inputs // 2} cameras; give one pixel for each")
        return outputs(weights, sizes, coordinates_of(pixels))

    def knows(self, pixels: Complexes) -> Bools:
        """(n,): true where the network has seen samples, and so can be believed."""
        return self.region.holds(coordinates_of(pixels), self.predict(pixels))
