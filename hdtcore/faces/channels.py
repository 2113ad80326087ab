"""What each output of the face's filter banks means."""

import numpy as np

from hdtcore.arrays import Flags, Floats
from hdtcore.faces.markup import CHIN, LANDMARKS, LEFT_EYE, NOSE_TIP, RIGHT_EYE, VIEWS

# The parts' bank. Its maps begin with log-odds for each leaf, the face, and each view.
PART_STRIDE = 4
LEAVES = ("right eye", "left eye", "nose", "mouth", "chin")
FACE = len(LEAVES)
FIRST_VIEW = FACE + 1
OFFSETS = FIRST_VIEW + len(VIEWS)
"""Then dx and dy to each leaf and to the face's centre, in cells."""
ROLL = OFFSETS + 2 * (FACE + 1)
LOG_SIZE = ROLL + 1
PART_CHANNELS = LOG_SIZE + 1

# The landmarks' bank gives 68 maps of scores, 68 of dx and 68 of dy, in cells. One more holds
# numbers about the whole crop, in place of cells.
LANDMARK_STRIDE = 8
FIRST_CELL = 3.5
"""The centre of cell (0, 0) in the crop, on both axes."""
PRESENCE = 0
VIEW_SCORES = slice(1, 1 + len(VIEWS))
ACROSS = slice(VIEW_SCORES.stop, VIEW_SCORES.stop + 3)
BACKWARDS = slice(ACROSS.stop, ACROSS.stop + 3)
"""The head's x and z axes, in the crop's."""
VISIBILITY = slice(BACKWARDS.stop, BACKWARDS.stop + LANDMARKS)

_LEAF_POINTS = (RIGHT_EYE, LEFT_EYE, [NOSE_TIP], slice(60, 68), [CHIN])


def leaf_means(values: Floats | Flags) -> Floats:
    """Return, for each leaf, the mean of these values of its landmarks."""
    return np.array([values[points].mean(0) for points in _LEAF_POINTS])
