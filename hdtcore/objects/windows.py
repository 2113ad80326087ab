"""Where an object may be, and the window that shows it upright, unmirrored and at one size."""

import cmath
import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from hdtcore.arrays import Flags, Floats, Image
from hdtcore.features.warping import cut_turned

Shape = tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Place:
    """A window's centre in the frame, the frame's pixels to one of its own, and its turn."""

    x: float
    y: float
    zoom: float
    angle: float = 0.0
    mirrored: bool = False

    def pixels(self, image: Image, shape: Shape, detail: float = 1.0) -> Image:
        """Cut the window of this shape from a frame, with `detail` times its usual pixels."""
        turn = cmath.rect(self.zoom / detail, self.angle)
        size = round(shape[0] * detail), round(shape[1] * detail)
        window = cut_turned(image, complex(self.x, self.y), turn, size)
        return cv2.flip(window, 1) if self.mirrored else window

    def mask(self, mask: Flags, shape: Shape) -> Image:
        """Cut a mask likewise, as 0 to 255 with two pixels a cell. Beyond the frame it is 0."""
        rim = 2 * math.ceil(self.zoom)
        framed = np.pad(mask.view(np.uint8) * np.uint8(255), rim)
        return replace(self, x=self.x + rim, y=self.y + rim).pixels(framed, shape, 2)

    def matrix(self, shape: Shape) -> Floats:
        """Return the 2x3 transform from the pixels of a window of this shape to the frame's."""
        cos, sin = self.zoom * math.cos(self.angle), self.zoom * math.sin(self.angle)
        side = -1 if self.mirrored else 1
        x, y = side * (shape[1] - 1) / 2, (shape[0] - 1) / 2
        return np.array(
            [
                [side * cos, -sin, self.x - cos * x + sin * y],
                [side * sin, cos, self.y - sin * x - cos * y],
            ]
        )

    def to_frame(self, points: Floats, shape: Shape) -> Floats:
        """Convert (n, 2) points from a window's pixels to the frame's."""
        return np.asarray(cv2.transform(points[None], self.matrix(shape))[0])

    def to_window(self, points: Floats, shape: Shape) -> Floats:
        """Undo `to_frame`."""
        inverse = cv2.invertAffineTransform(self.matrix(shape))
        return np.asarray(cv2.transform(points[None], inverse)[0])

    def moved(self, shift: complex) -> "Place":
        """Return the place after a shift as it looks in its own window."""
        shift = -shift.conjugate() if self.mirrored else shift
        centre = complex(self.x, self.y) + shift * cmath.rect(self.zoom, self.angle)
        return replace(self, x=centre.real, y=centre.imag)
