"""The window in which a face is composed, and the upright crop in which it is aligned."""

import cmath
import math
from typing import Self

from hdtcore.geometry import Corners
from hdtcore.hdt.windows import Window


class FaceWindow(Window):
    """A face's size is the side of the square that `markup.framing` puts round its points."""

    SHAPE = (48, 48)
    OBJECT_SIZE = 27.0
    ROOT_SIZE = 21.0
    ROOT_MARGIN = 8
    SAME_PLACE = (0.35, 0.35)

    def touches(self, other: Window) -> bool:
        """Say whether this might be taken for the other's face, if a poor fit to it."""
        smaller, larger = sorted((self.size, other.size))
        return math.hypot(self.x - other.x, self.y - other.y) < 0.55 * larger < 1.2 * smaller

    def explains(self, window: Window) -> bool:
        """Say whether a window was opened by this face, a part of it, or the head round it."""
        distance = math.hypot(self.x - window.x, self.y - window.y)
        if window.size > 2 * self.size:
            return distance < 0.15 * window.size
        on_hair = window.score < 0 and window.size < 0.45 * self.size
        return distance < (0.8 if on_hair else 0.42) * self.size


class FaceCrop(FaceWindow):
    """A closer view, turned with the face."""

    SHAPE = (96, 96)
    OBJECT_SIZE = 72.0

    @classmethod
    def of(cls, square: Corners) -> Self:
        """Return the crop for a face in this square."""
        a, b, c, d = (complex(*corner) for corner in square)
        centre, side = (a + b + c + d) / 4, (b - a + c - d + (d - a + c - b) / 1j) / 4
        return cls(centre.real, centre.imag, max(abs(side), 1.0), cmath.phase(side))
