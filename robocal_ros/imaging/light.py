"""Following the light from frame to frame, through probes: the mean colours at a sparse grid of places."""

import numpy as np

from robocal_ros.arrays import Floats
from robocal_ros.imaging.sampling import Raster, sample_at
from robocal_ros.kernels import kernel

PROBE_ROWS = 8  # With the columns, these are enough probes that robots and people cover only a few.
PROBE_COLUMNS = 12
_PROBE_SIDE = 3  # Samples along each side of a probe, to average out noise.
_MAX_DIFFERENCE = 0.3  # Share of a probe's expected brightness. If it differs by more, it shows something else now.
_DARK_OFFSET = 0.05  # Share of the mean brightness added to each probe, so that noise in black ones is no change.

# What counts as a large change
_MAX_CHANGED_PROBES = 0.2  # Share. Robots and a referee cover fewer; more means another view, or uneven light.
_MAX_BRIGHTENING = 1.4  # Factor, up or down. Beyond it, clipping and noise change the colours.
_MAX_TINT = 1.1  # Factor between two channels, for the same reason.


def light_change(reference: Floats, raster: Raster) -> tuple[Floats, bool]:
    """How much brighter each channel is than at the `reference` probes, as (3,) factors, and whether that is large.

    A small change can be undone by dividing the colours by the factors. After a large one they must be learnt again.
    """
    factors, changed_share = compare_light(reference, read_probes(raster))
    least, _, most = sorted(factors.tolist())
    too_far = max(most, 1 / least) > _MAX_BRIGHTENING or most > _MAX_TINT * least
    return factors, too_far or changed_share > _MAX_CHANGED_PROBES


@kernel
def read_probes(raster: Raster) -> Floats:
    """(probes, 3): the mean colour around each probe."""
    probes = np.zeros((PROBE_ROWS * PROBE_COLUMNS, 3))
    for i in range(len(probes)):
        x = (2 * (i % PROBE_COLUMNS) + 1) * raster.width // (2 * PROBE_COLUMNS)
        y = (2 * (i // PROBE_COLUMNS) + 1) * raster.height // (2 * PROBE_ROWS)
        for row, column in np.ndindex(_PROBE_SIDE, _PROBE_SIDE):
            colour = sample_at(raster, complex(x + 2.0 * column, y + 2.0 * row))
            for channel in range(3):
                probes[i, channel] += colour[channel] / _PROBE_SIDE**2
    return probes


@kernel
def compare_light(reference: Floats, probes: Floats) -> tuple[Floats, float]:
    """The factor by which each channel has brightened since `reference`, and the share of probes that disagree."""
    factor = np.ones(3)
    agreeing = 0
    for attempt in range(3):  # the first takes every probe; the next two drop those that a robot or a person covers
        before, now = np.full(3, 1e-3), np.full(3, 1e-3)
        agreeing = 0
        dark = _DARK_OFFSET * probes.sum() / len(probes)
        for i in range(len(probes)):
            difference, expected = 0.0, dark
            for channel in range(3):
                difference += abs(probes[i, channel] - factor[channel] * reference[i, channel])
                expected += factor[channel] * reference[i, channel]
            if attempt == 0 or difference <= _MAX_DIFFERENCE * expected:
                agreeing += 1
                for channel in range(3):
                    before[channel] += reference[i, channel]
                    now[channel] += probes[i, channel]
        if 2 * agreeing > len(probes):
            factor = now / before
    return factor, 1 - agreeing / len(probes)
