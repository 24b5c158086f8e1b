"""Following the light from frame to frame, through a sparse grid of probes."""

import numpy as np

from robocal_ros.arrays import Floats
from robocal_ros.imaging.sampling import Raster, sample_at
from robocal_ros.kernels import kernel

PROBE_ROWS, PROBE_COLUMNS = 8, 12
_PROBE_SIDE = 3

_AGREEMENT = 0.3
"""Share of its brightness by which a probe may differ from the expected and still show the same thing."""
_DARK = 0.05
"""Share of the mean brightness added to each probe, so that noise in black ones does not count as change."""


@kernel
def read_probes(raster: Raster) -> Floats:
    """(probes, 3): the mean colour around each probe."""
    probes = np.zeros((PROBE_ROWS * PROBE_COLUMNS, 3))
    for i in range(len(probes)):
        x = (2 * (i % PROBE_COLUMNS) + 1) * raster.width // (2 * PROBE_COLUMNS)
        y = (2 * (i // PROBE_COLUMNS) + 1) * raster.height // (2 * PROBE_ROWS)
        for row, column in np.ndindex(_PROBE_SIDE, _PROBE_SIDE):
            colour = sample_at(raster, float(x + 2 * column), float(y + 2 * row))
            for channel in range(3):
                probes[i, channel] += colour[channel] / _PROBE_SIDE**2
    return probes


@kernel
def compare_light(reference: Floats, probes: Floats) -> tuple[Floats, float]:
    """The factor by which each channel has brightened since `reference`, and the share of probes that disagree."""
    factor = np.ones(3)
    agreeing = 0
    for attempt in range(3):  # the first takes every probe; the next two drop those that a robot or a person covers
        before, now, agreeing = np.full(3, 1e-3), np.full(3, 1e-3), 0
        dark = _DARK * probes.sum() / len(probes)
        for i in range(len(probes)):
            difference, expected = 0.0, dark
            for channel in range(3):
                difference += abs(probes[i, channel] - factor[channel] * reference[i, channel])
                expected += factor[channel] * reference[i, channel]
            if attempt == 0 or difference <= _AGREEMENT * expected:
                agreeing += 1
                for channel in range(3):
                    before[channel] += reference[i, channel]
                    now[channel] += probes[i, channel]
        for channel in range(3 if 2 * agreeing > len(probes) else 0):
            factor[channel] = now[channel] / before[channel]
    return factor, 1 - agreeing / len(probes)
