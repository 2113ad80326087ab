"""The coarse search: the root's map over a pyramid opens windows in which plates are composed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numba import njit

from hdtcore.arrays import Floats, Image
from hdtcore.features.filterbank import CELL_ORIGIN, FilterBank
from hdtcore.features.pyramid import octaves
from hdtcore.features.warping import cut
from hdtcore.geometry import Box, bounding_box, box_centre, box_corners, side_lengths

ROOT_STRIDE = 8
ROOT_SIZE = 30.0
"""The middle of the octave of plate sizes that the root's filters answer to, in pixels."""

WINDOW_WIDTH, WINDOW_HEIGHT = 96, 64
WINDOW_PLATE_SIZE = 52.0
"""The size that a plate has in its window, in pixels."""

_SMALL_LEVEL, _SMALL_LEVEL_MARGIN = 96, 16


def plate_size(corners: Floats) -> float:
    """Return one length for long and square plates alike: the width, or 1.5 times the height."""
    width, height = side_lengths(corners)
    return max(width, 1.5 * height)


@dataclass(frozen=True, slots=True)
class Window:
    """A place where a plate of about `size` pixels may be centred, and the log-odds of that."""

    x: float
    y: float
    size: float
    score: float = 0.0

    @classmethod
    def around(cls, corners: Floats) -> "Window":
        """Return the window centred on a plate."""
        return cls(*box_centre(bounding_box(corners)), plate_size(corners))

    @property
    def zoom(self) -> float:
        """Frame pixels to one pixel of the window."""
        return self.size / WINDOW_PLATE_SIZE

    @property
    def box(self) -> Box:
        """What the window covers, in the frame."""
        width, height = WINDOW_WIDTH * self.zoom, WINDOW_HEIGHT * self.zoom
        return self.x - width / 2, self.y - height / 2, width, height

    def pixels(self, image: Image) -> Image:
        """Cut the window from the full-size frame."""
        return cut(image, box_corners(self.box), WINDOW_WIDTH, WINDOW_HEIGHT)

    def to_frame(self, points: Floats) -> Floats:
        """Convert (n, 2) points from the window's pixels to the frame's."""
        origin: Floats = np.array(self.box[:2])
        return (points + 0.5) * self.zoom + origin

    def repeats(self, other: "Window") -> bool:
        """Say whether both windows would show the same plate."""
        smaller, larger = sorted((self.size, other.size))
        near = abs(self.x - other.x) < 0.3 * larger and abs(self.y - other.y) < 0.15 * larger
        return near and larger < 1.6 * smaller


def open_windows(
    bank: FilterBank, image: Image, regions: Sequence[Box], *, threshold: float
) -> list[Window]:
    """Return a window at each peak of the root's map above `threshold`, inside the regions."""
    windows = []
    for x, y, width, height in regions:
        left, top = max(0, int(x)), max(0, int(y))
        region = image[top : max(0, math.ceil(y + height)), left : max(0, math.ceil(x + width))]
        for factor, level in octaves(region, smallest=20):
            # The filters need surroundings, even for a plate that fills the picture.
            margin = _SMALL_LEVEL_MARGIN if min(level.shape) < _SMALL_LEVEL else 0
            padded = cv2.copyMakeBorder(level, margin, margin, margin, margin, cv2.BORDER_REPLICATE)
            for column, row, size, score in _peaks(bank(padded[None])[0], threshold):
                across = left + (CELL_ORIGIN + column - margin + 0.5) * factor - 0.5
                down = top + (CELL_ORIGIN + row - margin + 0.5) * factor - 0.5
                windows.append(Window(across, down, size * factor, score))
    return windows


def distinct(windows: Sequence[Window], *, limit: int) -> list[Window]:
    """Return the best `limit` windows that do not repeat a better one."""
    kept: list[Window] = []
    for window in sorted(windows, key=lambda window: -window.score):
        if len(kept) == limit:
            break
        if not any(window.repeats(other) for other in kept):
            kept.append(window)
    return kept


@njit(cache=True)
def _peaks(maps: Floats, threshold: float) -> list[tuple[float, float, float, float]]:
    """Return x, y, size and score at each local maximum of maps of score, dx, dy and log size."""
    peaks = []
    scores = maps[0]
    for row in range(scores.shape[0]):
        for column in range(scores.shape[1]):
            score = np.float64(scores[row, column])
            if score > threshold:
                around = scores[max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2]
                if score >= around.max():
                    x = (column + maps[1, row, column]) * ROOT_STRIDE
                    y = (row + maps[2, row, column]) * ROOT_STRIDE
                    size = ROOT_SIZE * math.exp(min(max(maps[3, row, column], -1.0), 1.0))
                    peaks.append((float(x), float(y), size, float(score)))
    return peaks
