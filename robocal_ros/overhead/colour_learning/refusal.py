"""A stream whose colours were refused, and when it deserves another survey."""

from robocal_ros.arrays import Floats
from robocal_ros.imaging.light import compare_light, read_probes
from robocal_ros.imaging.sampling import Raster
from robocal_ros.overhead.colour_learning.schedule import has_changed

_FIRST_WAIT = 16
"""Frames until the second survey. Each further refusal makes the wait four times as long."""
_LONGEST_WAIT = 256
"""Frames: some seconds of a camera, of which the surveys then take a few percent."""
_HASTE = 16
"""The wait is this many times shorter once the picture has changed, as it does when its source is mended."""


class Refusal:
    def __init__(self, reason: str, raster: Raster, earlier: "Refusal | None") -> None:
        self.reason = reason
        self._probes: Floats = read_probes(raster)
        self._wait: int = min(4 * earlier._wait, _LONGEST_WAIT) if earlier else _FIRST_WAIT
        self._age = 0

    def stands(self, raster: Raster) -> bool:
        """Call this once for each frame. It is false when the frame should be surveyed."""
        self._age += 1
        changed = has_changed(*compare_light(self._probes, read_probes(raster)))
        return self._age * (_HASTE if changed else 1) < self._wait
