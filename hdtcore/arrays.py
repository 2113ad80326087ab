"""Names for the arrays that pass between modules."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# OpenCV's stubs erase the dtype, so `Image` cannot promise uint8 to the type checker.
Image = NDArray[Any]
"""uint8 pixels: (height, width) grey, or (height, width, 3) BGR where a function says so."""

Floats = NDArray[np.floating[Any]]
Flags = NDArray[np.bool_]
Integers = NDArray[np.integer[Any]]
Complexes = NDArray[np.complex128]
"""Points as x + iy, which makes a similarity one multiplication and one addition."""
