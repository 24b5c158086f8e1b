"""Runs a trained network: from pixels to a point."""

import numpy as np

from robocal_ros.arrays import Bools, Complexes, Floats
from robocal_ros.errors import SettingError
from robocal_ros.stereo.network_file import Network
from robocal_ros.stereo.paper.layers import outputs
from robocal_ros.stereo.paper.region import leverages_and_errors


def coordinates_of(pixels: Complexes) -> Floats:
    """A network's (n, 2 * cameras) inputs u1, v1, u2, v2 and so on, from (n, cameras) pixels."""
    return np.ascontiguousarray(pixels, np.complex128).view(np.float64)


class Predictor:
    def __init__(self, network: Network) -> None:
        self._weights = np.concatenate([np.ravel(layer) for layer in network.layers])
        self._sizes = np.array(network.topology)
        region = network.region
        self._tolerance = region.tolerance
        parts = (*region.centre, region.radius), region.leverage, region.numerators, region.depths, region.metric
        self._region = [np.array(part) for part in parts]

    def predict(self, pixels: Complexes) -> Floats:
        """(n, 3) metres in the samples' frame, from (n, cameras) pixels; NaN unless every camera sees the point."""
        if pixels.ndim != 2 or 2 * pixels.shape[1] != self._sizes[0]:
            raise SettingError(f"the network is trained for {self._sizes[0] // 2} cameras; give one pixel for each")
        return outputs(self._weights, self._sizes, coordinates_of(pixels))

    def knows(self, pixels: Complexes) -> Bools:
        """(n,): true where the network has seen samples, and so can be trusted."""
        leverages, errors = leverages_and_errors(coordinates_of(pixels), self.predict(pixels), *self._region)
        return (leverages <= 1) & (errors <= self._tolerance)
