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
from robocal_ros.stereo.markers import MIN_CONTRAST, VIVID, bright_runs, hue_table, measure_markers

_STRIDE = 3  # Pixels between the coarse pass's samples, so that a ball 5 pixels across always holds one.
_FINE_STRIDE = 2  # The same for a ball 3 pixels across.
_SMALL_IMAGE = 600_000  # Pixels. In a smaller image there is time for the fine stride.
_NOTHING_LEARNT = "only the league profile learns a venue; the others need no set-up"


class MarkerSegmenter:
    """It has the methods of the overhead Segmenter, so that one node serves both, but it learns nothing."""

    venue = None

    def __init__(self, profile: Literal["markers", "leds"], led_threshold: int = 0) -> None:
        """`led_threshold` is a level from 1 to 255; 0 takes it from each frame."""
        self._leds = profile == "leds"
        self._threshold = led_threshold
        self._used_bits = 10  # Of a 16-bit frame: the most that any pixel has needed so far.
        self._table = hue_table()
        self.status: dict[str, object] = {}

    def segment(self, frame: Frame) -> Table:
        """The markers in this frame as SEGMENT rows, in pixels. LEDs are white."""
        raster, grid, runs, level = self._coarse_pass(frame)
        return measure_markers(raster, grid, runs, MIN_CONTRAST / level)

    def classes(self, frame: Frame, stride: int = 1) -> Bytes:
        """The Colour of the coarse pass's samples, at most every `stride`-th pixel's. Another thread may call this."""
        _, grid, runs, _ = self._coarse_pass(frame)
        step = -(-stride // grid.stride)
        return np.ascontiguousarray(paint_runs(runs, grid)[::step, ::step] & (VIVID - 1))

    def forget(self) -> None:
        raise RefusedError(_NOTHING_LEARNT)

    def save(self, path: Path | None) -> None:
        raise RefusedError(_NOTHING_LEARNT)

    def _coarse_pass(self, frame: Frame) -> tuple[Raster, SampleGrid, Ints, float]:
        """The runs that may be markers, with where they were sampled and the factor that the colours were given."""
        if self._leds:
            grey = to_grey(frame)
            raster = raster_of(Frame.from_array(grey, "mono8"))
            return raster, whole_grid(raster, 1), bright_runs(raster, grey.max(axis=1), self._threshold), 1.0
        require_colour(frame, "set 'profile' to leds")
        level = 1.0
        if ENCODINGS[frame.encoding].depth == 2:  # many cameras fill only 10 to 14 of the 16 bits
            self._used_bits = max(self._used_bits, int(frame.pixels[::7, ::7].max()).bit_length())
            level = 2.0 ** (16 - self._used_bits)
        raster = raster_of(frame)
        gain = np.ones(gain_shape(frame.width, frame.height), np.float32)
        grid = whole_grid(raster, _FINE_STRIDE if frame.width * frame.height < _SMALL_IMAGE else _STRIDE)
        return raster, grid, encode_runs(raster, Classifier(gain, np.full(3, level), self._table), grid), level
