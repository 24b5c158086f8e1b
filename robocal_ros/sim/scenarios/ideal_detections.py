"""What a camera above a match would detect, without the cost of drawing."""

import numpy as np

from robocal_ros.arrays import Table
from robocal_ros.geometry.camera import Camera, project
from robocal_ros.overhead.detections import DETECTION


def detect(truth: Table, camera: Camera, noise: float, rng: np.random.Generator) -> Table:
    """DETECTION rows for what is in view, with `noise` metres on each axis and ten times that in radians."""
    detections, pixels = np.zeros(len(truth), DETECTION), project(camera, truth["x"] + 1j * truth["y"], 0.15)
    for name in ("z", "confidence", "kind", "id"):
        detections[name] = truth[name]
    for name, scale in (("x", noise), ("y", noise), ("yaw", 10 * noise)):
        detections[name] = truth[name] + rng.normal(0, scale, len(truth))
    detections["u"], detections["v"] = u, v = pixels.real, pixels.imag
    return detections[(u > 0) & (u < camera.width) & (v > 0) & (v < camera.height)]
