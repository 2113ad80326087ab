"""Rectification: from a plate's corners to the strips that the reader sees, one for each row."""

import numpy as np

from hdtcore.arrays import Floats, Image
from hdtcore.features.warping import cut
from hdtcore.geometry import box_corners, homography, transform

STRIP_WIDTH = 128
STRIP_HEIGHT = 32
COLUMNS = 32
"""Columns of features in a strip."""
ONE_ROW_SPAN = 1.06
"""A one-row plate's strip covers this much of its width and of its height."""

UNIT_SQUARE = box_corners((0, 0, 1, 1))

# In units of the plate. The margins forgive a misplaced corner, and the two rows overlap because
# the line between them is not always in the middle.
_ROW_BOXES = {
    1: [box_corners((-0.03, -0.03, ONE_ROW_SPAN, ONE_ROW_SPAN))],
    2: [box_corners((-0.04, -0.03, 1.08, 0.62)), box_corners((-0.04, 0.39, 1.08, 0.64))],
}


def row_corners(corners: Floats, rows: int) -> list[Floats]:
    """Return the (4, 2) corners of each row's strip, top row first."""
    to_image = homography(UNIT_SQUARE, corners)
    return [transform(to_image, box) for box in _ROW_BOXES[rows]]


def row_of(start: int, stop: int) -> int:
    """Return the row of a character that covers these columns, which are counted through both."""
    return (start + stop) // 2 // COLUMNS


def rectify(image: Image, corners: Floats, rows: int) -> Image:
    """Return (rows, STRIP_HEIGHT, STRIP_WIDTH) grey strips of the plate with these corners."""
    return cut_strips(image, row_corners(corners, rows))


def cut_strips(image: Image, strips: list[Floats]) -> Image:
    """Return the grey strips that have these (4, 2) corners."""
    return np.array([cut(image, strip, STRIP_WIDTH, STRIP_HEIGHT) for strip in strips])
