"""Names for the array types in signatures. Docstrings give shapes and units."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Complexes = NDArray[np.complexfloating[Any, Any]]  # Points in a plane: u + iv, or x + iy.
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Bytes = NDArray[np.uint8]
Table = NDArray[np.void]  # A structured array, one row per item. On a topic it is a PointCloud2 with the same fields.
