"""The optimised kernels stay inside a frame's buffer. Bounds checks cannot show that, as they prevent vector loads.

Each frame lies next to memory that may not be read. A fault there ends the process, so the frames are read in a child.
"""

import ctypes
import faulthandler
import mmap
import subprocess
import sys

import numpy as np

from robocal_ros.imaging.colour_table import LEVELS
from robocal_ros.imaging.decode import to_bgr, to_grey
from robocal_ros.imaging.frame import ENCODINGS, Frame
from robocal_ros.imaging.gain import gain_shape
from robocal_ros.imaging.runs import Classifier, encode_runs, whole_grid
from robocal_ros.imaging.sampling import PATCH, interpolate, raster_of, sample_patch
from robocal_ros.stereo.segmenter import MarkerSegmenter

NO_ACCESS = 0
SIZES = [(1280, 800), (8, 8), *((width, 14) for width in range(190, 202))]


def guarded(content, at_the_end):
    """A copy of the bytes that starts or ends at a page that may not be read."""
    room = -(-len(content) // mmap.PAGESIZE) * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, room + 2 * mmap.PAGESIZE), np.uint8)
    for offset in (0, mmap.PAGESIZE + room):
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(memory.ctypes.data + offset), mmap.PAGESIZE, NO_ACCESS) == 0
    start = mmap.PAGESIZE + (room - len(content) if at_the_end else 0)
    memory[start : start + len(content)] = np.frombuffer(content, np.uint8)
    return memory[start : start + len(content)]


def read_in_every_way(frame, markers, leds):
    raster, patch = raster_of(frame), np.zeros((PATCH, 3, PATCH), np.float32)
    table = np.zeros((LEVELS, LEVELS, LEVELS), np.uint8)
    classifier = Classifier(np.ones(gain_shape(frame.width, frame.height), np.float32), np.ones(3), table)
    for stride in range(1, 9):
        interpolate(raster, stride)
        encode_runs(raster, classifier, whole_grid(raster, stride))
    for stride in (1, 2, 3):
        right = frame.width - PATCH * stride
        for x0 in (*range(-1, 3), *range(right - 8, right + 3)):
            for y0 in (0, frame.height - 2):
                sample_patch(raster, x0, y0, stride, PATCH, patch)
    to_bgr(frame).max()
    to_grey(frame).max()
    leds.segment(frame)
    if ENCODINGS[frame.encoding].family != "mono":
        markers.segment(frame)


def main():
    faulthandler.enable()
    rng, segmenters = np.random.default_rng(0), (MarkerSegmenter("markers"), MarkerSegmenter("leds"))
    for name, encoding in ENCODINGS.items():
        for width, height in SIZES:
            if width % 2 and encoding.family in ("yuv", "planar"):
                continue
            step = width * encoding.channels * encoding.depth
            content = rng.integers(120, 136, step * encoding.rows(height), np.uint8).tobytes()
            for at_the_end in (False, True):
                print(name, width, height, at_the_end, flush=True)
                read_in_every_way(Frame.view(guarded(content, at_the_end), width, height, step, name), *segmenters)


def test_no_kernel_reads_before_or_after_a_frame():
    done = subprocess.run([sys.executable, __file__], capture_output=True, text=True)
    assert done.returncode == 0, (done.stdout.splitlines()[-1:], done.stderr[:2000])
    assert {line.split()[0] for line in done.stdout.splitlines()} == set(ENCODINGS)


if __name__ == "__main__":
    main()
