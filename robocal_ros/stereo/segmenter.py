"""Markers in a frame: coloured balls, or bright LEDs. A coarse pass finds them, and each is then measured in full."""

from pathlib import Path
from typing import Literal

import numpy as np

from robocal_ros.arrays import Bytes, Ints, Table
from robocal_ros.errors import RefusedError
from robocal_ros.imaging.decode import to_grey
from robocal_ros.imaging.frame import ENCODINGS, Frame, require_colour
from robocal_ros.imaging.gain import gain_shape
from robocal_ros.imaging.runs import Classifier, SampleGrid, encode_runs, paint_runs, whole_grid
from robocal_ros.imaging.sampling import Raster, raster_of
from robocal_ros.stereo.markers.coarse import LEAST_CONTRAST, VIVID, bright_runs, hue_table
from robocal_ros.stereo.markers.measuring import measure_markers

_STRIDE, _FINE_STRIDE, _SMALL_IMAGE = 3, 2, 600_000
"""Pixels between the coarse pass's samples, so that a ball 5 pixels across always holds one. In an image of fewer
pixels there is time to look for balls of 3."""
_NOTHING_LEARNT = "only the league profile learns a venue; the others need no set-up"


class MarkerSegmenter:
    """It has the shape of the league's segmenter, so that one node serves both, but it learns nothing."""

    venue = None

    def __init__(self, profile: Literal["markers", "leds"], led_threshold: int = 0) -> None:
        """`led_threshold` is a level from 1 to 255; 0 takes it from each frame."""
        self._leds, self._threshold, self._bits = profile == "leds", led_threshold, 10
        self._table, self._gain = hue_table(), np.ones((0, 0), np.float32)
        self.status: dict[str, object] = {}

    def segment(self, frame: Frame) -> Table:
        """SEGMENT rows. LEDs are white."""
        raster, grid, runs, level = self._runs(frame)
        return measure_markers(raster, grid, runs, LEAST_CONTRAST / level)

    def classes(self, frame: Frame, stride: int = 1) -> Bytes:
        """The Colour of the coarse pass's samples, at most every `stride`-th pixel's. Another thread may call this."""
        _, grid, runs, _ = self._runs(frame)
        step = -(-stride // grid.stride)
        return np.ascontiguousarray(paint_runs(runs, grid)[::step, ::step] & (VIVID - 1))

    def forget(self) -> None:
        raise RefusedError(_NOTHING_LEARNT)

    def save(self, path: Path | None) -> None:
        raise RefusedError(_NOTHING_LEARNT)

    def _runs(self, frame: Frame) -> tuple[Raster, SampleGrid, Ints, float]:
        if self._leds:
            grey = to_grey(frame)
            raster, peaks = raster_of(Frame.from_array(grey, "mono8")), grey.max(axis=1)
            return raster, whole_grid(raster, 1), bright_runs(raster, peaks, self._threshold), 1.0
        require_colour(frame, "set 'profile' to leds")
        level = 1.0
        if ENCODINGS[frame.encoding].depth == 2:  # many cameras fill only 10 to 14 of the 16 bits
            self._bits = max(self._bits, int(frame.pixels[::7, ::7].max()).bit_length())
            level = 2.0 ** (16 - self._bits)
        raster, shape = raster_of(frame), gain_shape(frame.width, frame.height)
        gain = self._gain = self._gain if self._gain.shape == shape else np.ones(shape, np.float32)
        grid = whole_grid(raster, _FINE_STRIDE if frame.width * frame.height < _SMALL_IMAGE else _STRIDE)
        return raster, grid, encode_runs(raster, Classifier(gain, np.full(3, level), self._table), grid), level
