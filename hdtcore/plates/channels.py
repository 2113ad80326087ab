"""What each map of a window holds. The filter bank writes them and the plate's HDT reads them."""

import numpy as np

from hdtcore.arrays import Floats

PART_STRIDE = 4
"""Window pixels to one cell. The maps give lengths in cells and angles in radians."""

LEAVES = (
    "top left", "top right", "bottom right", "bottom left", "top", "right", "bottom", "left",
)  # fmt: skip
"""The corners and the middles of the edges. Map i is the log-odds of leaf i."""

PLATE = 8
"""The log-odds that a whole plate is centred here."""
TWO_ROWS = 9
"""The log-odds that it has two rows."""
OFFSETS = 10
"""dx and dy from the cell to each leaf in turn, then to the plate's centre."""
ROLL, LOG_WIDTH = 28, 29
"""The direction and the length of the plate's top and bottom edges."""
LEAN, LOG_HEIGHT = 30, 31
"""The turn from upright and the length of its left and right edges."""
CHANNELS = 32


def leaf_points(corners: Floats) -> Floats:
    """Return the (8, 2) places of LEAVES on a plate with these corners."""
    return np.concatenate([corners, (corners + corners[[1, 2, 3, 0]]) / 2])
