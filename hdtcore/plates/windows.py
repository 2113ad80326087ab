"""The window in which a plate is composed."""

from typing import Self

from hdtcore.arrays import Floats
from hdtcore.geometry import bounding_box, box_centre, side_lengths
from hdtcore.hdt.windows import Window
from hdtcore.plates.edges import extent_of


def plate_size(corners: Floats) -> float:
    """Return the extent of the plate with these corners."""
    return extent_of(*side_lengths(corners))


class PlateWindow(Window):
    """An upright window, wider than it is high."""

    SHAPE = (64, 96)
    OBJECT_SIZE = 52.0
    ROOT_SIZE = 30.0
    ROOT_MARGIN = 16
    SAME_PLACE = (0.3, 0.15)

    @classmethod
    def around(cls, corners: Floats) -> Self:
        """Return the window centred on a plate."""
        return cls(*box_centre(bounding_box(corners)), plate_size(corners))
