"""The misses of (n, 5) matches, which are in pixels, in terms of metres on the field."""

import numpy as np

from robocal_ros.arrays import Floats
from robocal_ros.field_lines.matching import BY_X, BY_Y, MARKING


def pixels_per_metre(matches: Floats) -> Floats:
    """(n,), across each point's marking."""
    return np.hypot(matches[:, BY_X], matches[:, BY_Y])


def by_shifts(matches: Floats, markings: int) -> Floats:
    """(n, markings): the derivatives of the misses by the metres of `LineMap.shifted`; 0 for a point unmatched."""
    slopes = np.zeros((len(matches), markings))
    slopes[np.arange(len(matches)), matches[:, MARKING].astype(int)] = -pixels_per_metre(matches)
    return slopes
